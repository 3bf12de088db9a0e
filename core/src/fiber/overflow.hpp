#pragma once

namespace weft::detail {

/// From now on, a fiber of the calling thread that runs into its guard prints its task's name and aborts. Any
/// other fault goes to the handler that was there before.
void report_overflows();

}  // namespace weft::detail
