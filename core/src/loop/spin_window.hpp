// When a loop that has just exchanged work with another thread spins for the answer, and when it sleeps at
// once.
//
// An answer from another loop often comes within microseconds. One from a disk, a long job or another process
// does not, and a spin for it only takes a core from whoever is working on it. So after each spin in a row
// that has found nothing, the loop passes over more of its chances to spin.
#pragma once

#include <algorithm>

#include <weft/detail/tuning.hpp>
#include <weft/time.hpp>

namespace weft::detail {

/// One for each loop, which alone may use it.
class SpinWindow {
 public:
  bool is_open() const noexcept { return until_ != TimePoint{}; }

  /// The loop has exchanged work with another thread.
  void offer() noexcept {
    if (is_open()) {
      note_answer();
    } else if (skips_ > 0) {
      --skips_;
      return;
    }
    until_ = now() + tuning::longest_spin;
  }

  void note_answer() noexcept { misses_ = skips_ = 0; }

  /// Closes the window if its time is up, and tells whether it is open.
  bool goes_on() noexcept {
    if (!is_open()) return false;
    if (now() < until_) return true;
    until_ = {};
    misses_ = std::min(misses_ + 1, most_misses);
    skips_ = (1 << misses_) / 4;
    return false;
  }

 private:
  /// The loop then spins once in 17 chances, which costs it 3 µs for each.
  static constexpr int most_misses = 6;

  TimePoint until_;
  int misses_ = 0;
  int skips_ = 0;
};

}  // namespace weft::detail
