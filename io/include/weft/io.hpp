// Sockets, TLS, files, processes and codecs. Link `weft::io`.
#pragma once

#include <weft/io/crypto.hpp>
#include <weft/io/gzip.hpp>
#include <weft/io/gzip_flow.hpp>
#include <weft/io/json.hpp>
#include <weft/io/json_lines.hpp>
#include <weft/io/regex.hpp>
#include <weft/io/tls.hpp>
#include <weft/net.hpp>
#include <weft/system.hpp>
