#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <weft/detail/loop_values.hpp>

namespace weft {

/// One `T` for each loop of each runtime, which that loop uses without locks. Copies of the handle share the
/// values.
///
/// A value is made when its loop first asks for it. It is destroyed on that loop, and its destructor may
/// wait: when the runtime ends, after the tasks and actors and newest first, or else when the last handle
/// goes, which waits for that, shielded. Any thread may own a handle.
template <class T>
class LoopLocal {
 public:
  /// Each value is `T()`.
  LoopLocal() : LoopLocal([] { return T(); }) {}

  /// Each value is `factory()`, which need not be movable. The factory is called as const, on several loops
  /// at once, and must not wait. Tasks and timers that it starts belong to the loop, not to the caller's
  /// actor or request.
  template <class F>
    requires std::is_invocable_v<const F&> && (!std::is_same_v<F, LoopLocal>)
  explicit LoopLocal(F factory)
      : values_(ext::Ref<detail::LoopValues>::adopt(new detail::LoopValuesOf<T, F>(std::move(factory)))) {}
  LoopLocal(const LoopLocal&) = default;
  LoopLocal& operator=(const LoopLocal&) = default;

  /// The calling loop's value. If the factory throws, so does this, and the next call tries again. Never
  /// waits. Loops only. An actor may move between two messages, so it asks again in each.
  T& get() const { return static_cast<detail::Padded<T>*>(values_->get())->value; }
  T& operator*() const { return get(); }
  T* operator->() const { return std::addressof(get()); }

 private:
  ext::Ref<detail::LoopValues> values_;
};

template <class F>
LoopLocal(F) -> LoopLocal<std::invoke_result_t<const F&>>;

}  // namespace weft
