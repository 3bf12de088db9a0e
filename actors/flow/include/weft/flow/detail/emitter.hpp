// `create`. The producer runs on the reader's stack, and `emit` calls the sink. What a stack of its own would
// keep from the later stages is kept from them all the same: the producer's time limits and context are set
// aside for the call, and the sink's exception goes round the producer, which only sees `Cancelled`.
#pragma once

#include <cstddef>
#include <exception>
#include <utility>

#include <weft/cancel.hpp>
#include <weft/ext/coroutine.hpp>
#include <weft/flow/detail/body.hpp>

namespace weft::flow {

namespace detail {

/// One run of a producer. Only its task may use it.
class Production {
 public:
  /// Calls `producer`, and returns as a body does.
  bool run(ext::FunctionRef<void()> producer);

  /// Whether the sink may be called with nothing set aside.
  bool is_direct() const noexcept { return boundary_.is_clear() && !stopped_; }

  /// Calls `deliver`, which returns as a sink does. Throws `Cancelled` unless more items are wanted.
  void pass(auto&& deliver) {
    try {
      if (deliver()) [[likely]] {
        if (++passed_ % checkpoint_interval == 0) checkpoint();
        return;
      }
    } catch (...) {
      sink_error_ = std::current_exception();
    }
    stop();
  }
  void pass_indirectly(ext::FunctionRef<bool()> deliver);

 private:
  [[noreturn]] void stop();

  CancelScope scope_;  ///< Around the producer.
  const ext::Coroutine::Boundary boundary_{scope_};
  bool stopped_ = false;
  std::size_t passed_ = 0;
  std::exception_ptr sink_error_;
};

}  // namespace detail

/// `emit(item)` hands the item to the next stage, and waits until that can take another. Once the reader
/// wants no more, it throws `Cancelled`, as does every other wait of the producer. Only the producer's own
/// task may call it.
template <class T>
class Emitter {
 public:
  Emitter(detail::Production& production, detail::Sink<T> sink) noexcept
      : production_(production), sink_(sink) {}
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;

  [[gnu::always_inline]] void operator()(T item) const {
    if (production_.is_direct()) [[likely]]
      return production_.pass([&] { return sink_(std::move(item)); });
    production_.pass_indirectly([&] { return sink_(std::move(item)); });
  }

 private:
  detail::Production& production_;
  const detail::Sink<T> sink_;
};

}  // namespace weft::flow
