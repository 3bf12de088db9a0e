// gRPC servers and clients, on weft's HTTP/2.
#pragma once

#include <weft/grpc/client.hpp>
#include <weft/grpc/health.hpp>
#include <weft/grpc/server.hpp>
