#include <chrono>

#include <weft/detail/pin.hpp>
#include <weft/ext/run_context.hpp>

namespace weft::detail {

// An owner stays on its loop while it has a child, and a timer that never fires is the cheapest child.
void Pin::hold() {
  const ext::RunContext* run_context = ext::RunContext::current();
  if (run_context == nullptr || run_context->owner() == nullptr || child_.active()) return;
  child_ = set_timeout(std::chrono::nanoseconds::max(), [] {});
  child_.unref();
}

}  // namespace weft::detail
