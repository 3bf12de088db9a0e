#pragma once

#include <memory>
#include <source_location>
#include <utility>

#include <weft/callbacks.hpp>
#include <weft/future.hpp>

namespace weft::io {

class LoopBound;

/// What all sockets have in common. A handle is move-only, and dropping it closes the socket without waiting.
///
/// Any thread may use or drop a handle, and several may use it at once. The socket is bound to the first loop
/// that calls a waiting function on it, and calls from other threads are forwarded to that loop. Once the
/// runtime has stopped, waiting functions throw `RuntimeStopped`. An empty handle, one that is
/// default-constructed or moved from, throws `std::logic_error`.
class Handle {
 public:
  /// Waiting on this socket no longer keeps the runtime alive. What has been written still does. Never waits.
  void unref() const;

  /// Undoes `unref`.
  void ref() const;

  /// Finishes when the descriptor has been closed, by `close`, by dropping the handle or with the runtime.
  Future<> closed() const;

  /// Calls `function` in a close phase of the calling loop once the descriptor has been closed. It does not
  /// keep the runtime alive. Never waits. Loops only.
  template <class F>
  void on_close(F function, std::source_location origin = std::source_location::current()) const {
    closed().on_done(
        [call = std::move(function), origin]() mutable { queue_close_callback(std::move(call), origin); },
        origin);
  }

  bool valid() const noexcept { return object_ != nullptr; }

 protected:
  Handle() = default;
  explicit Handle(LoopBound* object) noexcept : object_(object) {}

  LoopBound& object() const;

 private:
  struct Drop {
    void operator()(LoopBound* object) const noexcept;
  };

  std::unique_ptr<LoopBound, Drop> object_;
};

}  // namespace weft::io
