// Cryptography on OpenSSL, with hex and base64 to write its results down.
#pragma once

#include <weft/io/aead.hpp>
#include <weft/io/digest.hpp>
#include <weft/io/ed25519.hpp>
#include <weft/io/encoding.hpp>
#include <weft/io/password.hpp>
#include <weft/io/secret.hpp>
