#pragma once

#include <memory>
#include <string>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/offload.hpp>

namespace weft {

/// A thread for a library that must always be called on the same one. It belongs to no runtime, and any
/// thread may use it.
class DedicatedThread {
 public:
  /// The first 15 bytes of `name` are the thread's name. Throws `std::system_error`.
  explicit DedicatedThread(std::string name = "weft-dedicated");
  DedicatedThread(const DedicatedThread&) = delete;
  DedicatedThread& operator=(const DedicatedThread&) = delete;

  /// Waits, shielded, until the calls that have been made are done and the thread has ended. Not in a call.
  ~DedicatedThread();

  /// As `blocking`, with its rules for cancellation, context and `errno`, but on this thread. Calls run one
  /// at a time and in order, even if one waits. A call from within a call runs in place.
  template <class F>
  decltype(auto) call(F&& function) const {
    ext::Slot<decltype(blocking(function))> result;
    run([&] { result.fill([&]() -> decltype(auto) { return blocking(function); }); });
    return result.take();
  }

 private:
  class State;

  void run(ext::FunctionRef<void()> function) const;

  std::unique_ptr<State> state_;
};

}  // namespace weft
