#pragma once

#include <type_traits>
#include <utility>

namespace weft::ext {

template <class Signature>
class FunctionRef;

/// A borrowed callable: it erases the type and allocates nothing. The callable must outlive it.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F>
    requires(!std::is_same_v<std::remove_cvref_t<F>, FunctionRef> &&
             std::is_invocable_r_v<Result, F&, Args...>)
  FunctionRef(F&& function) noexcept  // NOLINT(google-explicit-constructor)
      : target_(const_cast<void*>(reinterpret_cast<const void*>(&function))),
        call_([](void* target, Args... args) -> Result {
          return static_cast<Result>(
              (*reinterpret_cast<std::remove_reference_t<F>*>(target))(std::forward<Args>(args)...));
        }) {}

  Result operator()(Args... args) const { return call_(target_, std::forward<Args>(args)...); }

 private:
  void* target_;
  Result (*call_)(void*, Args...);
};

}  // namespace weft::ext
