// Reactive streams: flows and their operators, hot sources, and the Reactive Streams protocol.
#pragma once

#include <weft/flow/flow.hpp>
#include <weft/flow/hot.hpp>
#include <weft/flow/protocol.hpp>
#include <weft/flow/sources.hpp>

// For programs that also link `weft::actors`: flows to and from a mailbox.
#if __has_include(<weft/flow/actors.hpp>)
#include <weft/flow/actors.hpp>
#endif
