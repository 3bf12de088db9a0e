// The HTTP server and client, WebSocket, and the headers of the components below them. Link `weft::http`.
#pragma once

#include <weft/flow.hpp>
#include <weft/http/client.hpp>
#include <weft/http/events.hpp>
#include <weft/http/filters.hpp>
#include <weft/http/inspect.hpp>
#include <weft/http/proxy.hpp>
#include <weft/http/request.hpp>
#include <weft/http/response.hpp>
#include <weft/http/router.hpp>
#include <weft/http/server.hpp>
#include <weft/http/static_files.hpp>
#include <weft/http/test_client.hpp>
#include <weft/http/websocket.hpp>
#include <weft/http/websocket_client.hpp>
#include <weft/io/crypto.hpp>
#include <weft/io/gzip.hpp>
#include <weft/io/gzip_flow.hpp>
#include <weft/io/json.hpp>
#include <weft/io/json_lines.hpp>
#include <weft/io/tls.hpp>
#include <weft/net.hpp>
#include <weft/system.hpp>

// For programs that also link `weft::io` or `weft::weft`.
#if __has_include(<weft/io.hpp>)
#include <weft/io.hpp>
#endif
