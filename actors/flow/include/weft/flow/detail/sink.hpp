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

/// Whether `Sink::pass_all` takes such items. They are destroyed together, so they must own nothing.
template <class T>
inline constexpr bool passes_in_runs = std::is_trivially_destructible_v<T>;

/// A non-owning reference to any sink of `T`, with that sink's hooks.
template <class T>
class Sink : public SinkHooks {
 public:
  template <class F>
    requires(!std::is_same_v<std::remove_cvref_t<F>, Sink>)
  Sink(F&& sink) noexcept  // NOLINT(google-explicit-constructor)
      : target_(const_cast<void*>(reinterpret_cast<const void*>(&sink))),
        pass_(&pass_to<std::remove_reference_t<F>>) {
    if constexpr (passes_in_runs<T>) pass_all_ = &pass_all_to<std::remove_reference_t<F>>;
    if constexpr (std::is_base_of_v<SinkHooks, std::remove_cvref_t<F>>) SinkHooks::operator=(sink);
  }

  bool operator()(T&& item) const { return pass_(target_, std::move(item)); }

  /// Passes items for as long as they are wanted, at the cost of one indirect call.
  bool pass_all(T* first, T* end) const {
    static_assert(passes_in_runs<T>);
    return pass_all_(target_, first, end);
  }

 private:
  template <class F>
  static bool pass_to(void* target, T&& item) {
    return static_cast<bool>((*reinterpret_cast<F*>(target))(std::move(item)));
  }

  template <class F>
  static bool pass_all_to(void* target, T* first, T* end) {
    for (; first != end; ++first) {
      if (!pass_to<F>(target, std::move(*first))) return false;
    }
    return true;
  }

  void* target_;
  bool (*pass_)(void* target, T&& item);
  bool (*pass_all_)(void* target, T* first, T* end) = nullptr;
};

}  // namespace weft::flow::detail
