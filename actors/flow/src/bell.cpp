#include <weft/flow/detail/bell.hpp>

namespace weft::flow::detail {

bool Bell::wait(ext::FunctionRef<bool()> condition, TimePoint deadline, ext::KnownWait* known) {
  checkpoint();
  const auto withdraw = [this] { return waiter_.exchange(nullptr) != nullptr; };
  while (!condition()) {
    Waiter waiter({"another stage of a stream"});
    waiter_.store(&waiter);
    if (condition()) {
      if (!withdraw()) waiter.park_shielded();
    } else if (known != nullptr && deadline == never) {
      known->park(waiter, withdraw);
    } else if (!waiter.park_until(deadline, withdraw)) {
      return condition();
    }
  }
  return true;
}

void Bell::wake() noexcept {
  if (Waiter* waiter = waiter_.exchange(nullptr)) waiter->wake();
}

}  // namespace weft::flow::detail
