// What a body (see body.hpp) gives its items to.
#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include <weft/ext/function_ref.hpp>

namespace weft::flow::detail {

/// A subscriber's demand, for a source that must not take an item that nobody has asked for. The run's loop
/// only.
class Gate {
 public:
  /// Waits for demand, or until `ended` holds.
  virtual void wait(ext::FunctionRef<bool()> ended) = 0;
  /// `ended` may have become true.
  virtual void look_again() noexcept = 0;

 protected:
  ~Gate() = default;
};

/// What a sink may offer to the stages above it, as far up as they read nothing ahead.
struct Downstream {
  Gate* gate = nullptr;
  /// Where `group_by` announces the failure with which its groups are about to end.
  std::exception_ptr* failure_of_groups = nullptr;
};

template <class F>
struct Offering : F, Downstream {};

/// `function` as a sink that offers whatever `down` does.
template <class Down, class F>
auto relay(const Down& down, F function) {
  if constexpr (std::is_base_of_v<Downstream, Down>) {
    return Offering<F>{std::move(function), static_cast<const Downstream&>(down)};
  } else {
    return function;
  }
}

/// Refers to any sink of `T`.
template <class T>
struct Sink : ext::FunctionRef<bool(T&&)>, Downstream {
  template <class F>
    requires(!std::is_same_v<std::remove_cvref_t<F>, Sink>)
  Sink(F&& sink) noexcept  // NOLINT(google-explicit-constructor)
      : ext::FunctionRef<bool(T&&)>(sink) {
    if constexpr (std::is_base_of_v<Downstream, std::remove_cvref_t<F>>) Downstream::operator=(sink);
  }
};

}  // namespace weft::flow::detail
