#pragma once

#include <utility>

#include <weft/detail/future_state.hpp>

namespace weft::ext {

/// Tells another event loop that a future has settled, with no thread in between. The function is called on
/// the thread that settles the future and under the future's lock, so it may only queue work: it must not
/// wait, throw or use the future. Once the listener is destroyed, that call is over or will never come.
template <class F>
class FutureListener : detail::Listener {
 public:
  /// `handle` is a `Future` or a `Task`.
  template <class Handle>
  FutureListener(const Handle& handle, F function)
      : Listener([](Listener& self) noexcept { static_cast<FutureListener&>(self).function_(); }),
        future_(Ref<detail::FutureCore>::share(&handle.shared_state())),
        function_(std::move(function)) {}
  ~FutureListener() { future_->unlisten(*this); }

  /// Once. False, with no call to come, if the future has settled already.
  [[nodiscard]] bool start() noexcept { return future_->listen(*this); }

 private:
  Ref<detail::FutureCore> future_;
  F function_;
};

}  // namespace weft::ext
