// Reactive streams: flows and their operators, hot sources, and the Reactive Streams protocol.
#pragma once

#include <weft/flow/actors.hpp>
#include <weft/flow/flow.hpp>
#include <weft/flow/hot.hpp>
#include <weft/flow/protocol.hpp>
#include <weft/flow/sources.hpp>
