// What a body (see body.hpp) gives its items to.
#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include <weft/ext/function_ref.hpp>

namespace weft::flow::detail {

/// A subscriber's demand, for a source that must not take an item that nobody has asked for, such as a
/// channel. Only the run's loop may use it.
class DemandGate {
 public:
  /// Waits for demand, or until `ended` holds.
  virtual void wait(ext::FunctionRef<bool()> ended) = 0;
  /// Makes a `wait` test its `ended` again.
  virtual void notify() noexcept = 0;

 protected:
  ~DemandGate() = default;
};

/// What a sink can pass upstream, besides taking items. The hooks travel through fused operators, and stop at
/// the first operator that reads ahead.
struct SinkHooks {
  DemandGate* gate = nullptr;
  /// Where `group_by` stores the failure with which its groups are about to end, so that `flat_map` can tell
  /// it from an inner flow's own failure.
  std::exception_ptr* failure_of_groups = nullptr;
};

template <class F>
struct SinkWithHooks : F, SinkHooks {};

/// Makes `function` a sink that has the hooks of `down`, if `down` has any.
template <class Down, class F>
auto with_hooks_of(const Down& down, F function) {
  if constexpr (std::is_base_of_v<SinkHooks, Down>) {
    return SinkWithHooks<F>{std::move(function), static_cast<const SinkHooks&>(down)};
  } else {
    return function;
  }
}

/// A non-owning reference to any sink of `T`, with that sink's hooks.
template <class T>
struct Sink : ext::FunctionRef<bool(T&&)>, SinkHooks {
  template <class F>
    requires(!std::is_same_v<std::remove_cvref_t<F>, Sink>)
  Sink(F&& sink) noexcept  // NOLINT(google-explicit-constructor)
      : ext::FunctionRef<bool(T&&)>(sink) {
    if constexpr (std::is_base_of_v<SinkHooks, std::remove_cvref_t<F>>) SinkHooks::operator=(sink);
  }
};

}  // namespace weft::flow::detail
