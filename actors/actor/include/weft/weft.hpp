// The core, actors and streams. I/O is in <weft/io.hpp>, and the server in <weft/http.hpp>.
#pragma once

#include <weft/actor.hpp>
#include <weft/core.hpp>
#include <weft/flow.hpp>
