#pragma once

#include <csignal>
#include <memory>
#include <optional>
#include <vector>

#include <weft/ext/function_ref.hpp>

namespace weft {

namespace io {
class SignalQueue;
}

/// Catches signals for as long as it lives, whichever thread they are delivered to, and keeps each until it
/// is taken. Every `Signals` that names a signal gets it, and when the last of them goes the former
/// disposition comes back. Copies share one queue. Any thread, with or without a runtime.
class Signals {
 public:
  /// Also unblocks them in the calling thread. Never waits. Throws `std::invalid_argument` for an empty list,
  /// or for a number that cannot be waited for: `SIGKILL`, `SIGSTOP` and faults such as `SIGSEGV`.
  explicit Signals(const std::vector<int>& numbers);
  Signals(std::initializer_list<int> numbers) : Signals(std::vector<int>(numbers)) {}

  /// Waits for a signal, and returns its number. Cancelling loses none. It does not keep the runtime alive,
  /// so a detached task may wait for ever.
  int wait() const;

  /// A signal that has come, if there is one. Never waits.
  std::optional<int> try_wait() const;

 private:
  std::shared_ptr<io::SignalQueue> queue_;
};

/// Calls `function`, and cancels it if one of the signals comes. Returns that signal once `function` has
/// ended, or nothing if none came. The signals are caught only up to the first, so a second Ctrl-C ends a
/// program whose cleanup hangs. Loops only.
std::optional<int> cancel_on_signal(const std::vector<int>& numbers, ext::FunctionRef<void()> function);

}  // namespace weft
