// Byte streams, TCP, UDP, Unix sockets and name resolution. Link `weft::net`.
#pragma once

#include <weft/io/address.hpp>
#include <weft/io/byte_stream.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/lines.hpp>
#include <weft/io/poller.hpp>
#include <weft/io/resolve.hpp>
#include <weft/io/systemd.hpp>
#include <weft/io/tcp.hpp>
#include <weft/io/udp.hpp>
#include <weft/io/uds.hpp>
