#pragma once

#include <weft/ext/function_ref.hpp>

namespace weft::detail {

/// From now on, a fiber of the calling thread that runs into its guard prints its task's name and aborts. Any
/// other fault goes to the handler that was there before.
void report_overflows();

/// Calls `read`, and returns false if that touches memory which is not there. Its frames are then abandoned,
/// so they must own nothing. Not on a fiber that could be switched meanwhile.
bool survive_faults(ext::FunctionRef<void()> read) noexcept;

}  // namespace weft::detail
