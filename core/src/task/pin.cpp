#include <chrono>

#include <weft/detail/pin.hpp>
#include <weft/ext/strand.hpp>

namespace weft::detail {

// An owner stays on its loop while it has a child, and a timer that never fires is the cheapest child.
void Pin::hold() {
  const ext::Strand* strand = ext::Strand::current();
  if (strand == nullptr || strand->owner() == nullptr || child_.active()) return;
  child_ = set_timeout(std::chrono::nanoseconds::max(), [] {});
  child_.unref();
}

}  // namespace weft::detail
