// The HTTP server and client, WebSocket, and all of <weft/io.hpp>. Link `weft::http`.
#pragma once

#include <weft/flow.hpp>
#include <weft/http/client.hpp>
#include <weft/http/events.hpp>
#include <weft/http/filters.hpp>
#include <weft/http/inspect.hpp>
#include <weft/http/request.hpp>
#include <weft/http/response.hpp>
#include <weft/http/router.hpp>
#include <weft/http/server.hpp>
#include <weft/http/static_files.hpp>
#include <weft/http/test_client.hpp>
#include <weft/http/websocket.hpp>
#include <weft/io.hpp>
