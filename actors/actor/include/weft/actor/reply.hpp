#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include <weft/actor/detail/ask.hpp>
#include <weft/future.hpp>

namespace weft {

/// The right to answer one ask, for a handler declared as `void handle(Message, Reply<T>)`. Keep it to answer
/// later, or pass it on with `ActorRef::forward`. If it is dropped unanswered the asker gets `BrokenPromise`,
/// or `ActorStopped` if it goes with its actor. Any thread; nothing here waits.
template <class T = void>
class Reply {
 public:
  /// One that nobody waits for, as a handler gets when its message came by `send`.
  Reply() = default;
  explicit Reply(actor_detail::AskRef ask) noexcept : ask_(std::move(ask)) {}
  Reply(Reply&& other) noexcept : ask_(std::move(other.ask_)) {
    if (ask_) ask_->mark_kept();
  }
  Reply& operator=(Reply other) noexcept {
    std::swap(ask_, other.ask_);
    return *this;
  }

  /// False if nobody waits for the answer any more.
  template <class U = T>
    requires std::is_convertible_v<U, T>
  bool set_value(U&& value) {
    return settle([&]() -> T { return std::forward<U>(value); });
  }

  bool set_value()
    requires std::is_void_v<T>
  {
    return settle([] {});
  }

  /// Takes a `std::exception_ptr` or the exception itself. False as for `set_value`.
  template <class Error>
  bool set_exception(Error error) {
    return settle([&]() -> T { detail::raise(error); });
  }

  /// For `forward`.
  actor_detail::AskRef release() && noexcept { return std::move(ask_); }

 private:
  template <class F>
  bool settle(F&& function) {
    actor_detail::AskRef ask = std::move(ask_);
    if (!ask) return false;
    std::exception_ptr error;
    try {
      static_cast<actor_detail::AskFor<T>&>(*ask).slot.fill(function);
    } catch (...) {
      error = std::current_exception();
    }
    return ask.release()->answer(std::move(error));
  }

  actor_detail::AskRef ask_;
};

}  // namespace weft
