// A Redis client in blocking style, on hiredis.
#pragma once

#include <weft/redis/client.hpp>
#include <weft/redis/pipeline.hpp>
#include <weft/redis/reply.hpp>
