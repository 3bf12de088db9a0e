#pragma once

#include <weft/timer.hpp>

namespace weft::detail {

/// Keeps the calling code's owner on this loop, for state that must not change thread between two runs of
/// that owner. It does not keep the runtime alive.
class Pin {
 public:
  Pin() = default;
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin() { release(); }

  /// Does nothing if it is held already, or if the code belongs to no owner.
  void hold();
  void release() noexcept { child_.cancel(); }

 private:
  Timer child_;
};

}  // namespace weft::detail
