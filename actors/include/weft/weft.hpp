// The core and the actors. I/O is in <weft/io.hpp>, and the server in <weft/http.hpp>.
#pragma once

#include <weft/actor.hpp>
#include <weft/core.hpp>
