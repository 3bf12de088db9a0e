#pragma once

#include <cstddef>
#include <exception>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <weft/detail/generator_core.hpp>
#include <weft/ext/slot.hpp>

namespace weft {

/// What a generator's function is given. Pass it down by reference to yield from any depth.
template <class Out, class In = void>
class Yield {
 public:
  explicit Yield(detail::GeneratorCore& generator) noexcept : generator_(generator) {}
  Yield(const Yield&) = delete;
  Yield& operator=(const Yield&) = delete;

  /// Hands `value` to the consumer, and returns what it passes to the following `next`. Throws what it passes
  /// to `raise`, or `Cancelled` if the generator is being destroyed. Only on the generator's own stack.
  In operator()(Out value) const {
    [[maybe_unused]] void* input = generator_.yield(std::addressof(value));
    if constexpr (!std::is_void_v<In>) return std::move(*static_cast<In*>(input));
  }

 private:
  detail::GeneratorCore& generator_;
};

/// A function that yields `Out`s, is sent `In`s and returns a `Result`. It runs on a stack of its own, in the
/// context that made it, and only during `next` or `raise`: these wait if it waits, and cancelling their
/// caller cancels it for good. Its exception comes out of them.
///
/// Destroying it half-way unwinds it as a cancellation does. It needs no runtime. Once started it must stay
/// on its thread, and keeps its actor there.
template <class Out, class In = void, class Result = void>
class [[nodiscard]] Generator {
 public:
  class Iterator;

  /// `function` takes a `Yield<Out, In>&`. A `stack_size` of zero means that of the runtime's tasks.
  template <class F>
    requires std::is_invocable_r_v<Result, F&, Yield<Out, In>&>
  explicit Generator(F function, std::size_t stack_size = 0)
      : state_(new StateFor<F>(std::move(function), stack_size)) {}

  /// The next value, or nothing at the end. With an `In`, this form only starts the generator.
  std::optional<Out> next() {
    if (!std::is_void_v<In> && state().suspended())
      State::throw_misuse("its yield needs a value: call next(value)");
    return take(state().advance(nullptr));
  }

  /// Makes the suspended yield return `input`, and goes on as `next()`.
  template <class U = In>
    requires std::is_convertible_v<U, In>
  std::optional<Out> next(U&& input) {
    In converted = std::forward<U>(input);
    return take(state().advance(std::addressof(converted)));
  }

  /// Makes the suspended yield throw `error`, an exception or a `std::exception_ptr`, and goes on as
  /// `next()`. If no yield is suspended, the generator ends and this call throws it.
  template <class Error>
  std::optional<Out> raise(Error error) {
    if constexpr (std::is_same_v<Error, std::exception_ptr>) {
      return take(state().raise(std::move(error)));
    } else {
      return raise(std::make_exception_ptr(std::move(error)));
    }
  }

  bool done() const { return state().done(); }

  /// What the function returned. Throws `std::logic_error` if it has not.
  std::add_lvalue_reference_t<Result> result() const {
    state().require_result();
    if constexpr (!std::is_void_v<Result>) return state().result.value();
  }

  /// The values that are left, as an input range. `begin` advances, as `next` does.
  Iterator begin()
    requires std::is_void_v<In>
  {
    return ++Iterator(state());
  }
  std::default_sentinel_t end() const noexcept { return {}; }

 private:
  struct State : detail::GeneratorCore {
    using GeneratorCore::GeneratorCore;
    ext::Slot<Result> result;
  };

  template <class F>
  struct StateFor final : State {
    StateFor(F&& its_function, std::size_t stack_size)
        : State(stack_size), function(std::move(its_function)) {}
    void invoke() override {
      Yield<Out, In> yield(*this);
      this->result.fill([&] { return static_cast<Result>(function(yield)); });
    }
    F function;
  };

  State& state() const {
    if (!state_) [[unlikely]]
      State::throw_misuse("it has been moved from");
    return *state_;
  }

  static std::optional<Out> take(void* output) {
    if (output == nullptr) return std::nullopt;
    return std::optional<Out>(std::in_place, std::move(*static_cast<Out*>(output)));
  }

  std::unique_ptr<State, detail::GeneratorCore::Drop> state_;
};

template <class Out, class In, class Result>
class Generator<Out, In, Result>::Iterator {
 public:
  using value_type = Out;
  using difference_type = std::ptrdiff_t;

  explicit Iterator(detail::GeneratorCore& generator) noexcept : generator_(&generator) {}

  /// The value may be moved from. It lasts until the generator is advanced.
  Out&& operator*() const noexcept { return std::move(*value_); }

  Iterator& operator++() {
    value_ = static_cast<Out*>(generator_->advance(nullptr));
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t) const noexcept { return value_ == nullptr; }

 private:
  detail::GeneratorCore* generator_;
  Out* value_ = nullptr;
};

}  // namespace weft
