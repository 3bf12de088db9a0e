// Sockets, bytes and codecs. Link `weft::io`.
#pragma once

#include <weft/io/address.hpp>
#include <weft/io/byte_stream.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/crypto.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/gzip.hpp>
#include <weft/io/gzip_flow.hpp>
#include <weft/io/json.hpp>
#include <weft/io/json_lines.hpp>
#include <weft/io/lines.hpp>
#include <weft/io/poller.hpp>
#include <weft/io/process.hpp>
#include <weft/io/regex.hpp>
#include <weft/io/resolve.hpp>
#include <weft/io/signals.hpp>
#include <weft/io/stdio.hpp>
#include <weft/io/tcp.hpp>
#include <weft/io/tls.hpp>
#include <weft/io/udp.hpp>
#include <weft/io/uds.hpp>
#include <weft/io/wait_fd.hpp>
