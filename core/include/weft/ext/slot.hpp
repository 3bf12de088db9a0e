#pragma once

#include <new>
#include <type_traits>
#include <utility>

namespace weft::ext {

/// Room for the result of a call, with no special case for `void` or a reference in the code that uses it.
template <class T>
class Slot {
 public:
  Slot() noexcept {}  // NOLINT(modernize-use-equals-default): the union forbids it
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() { clear(); }

  /// Stores what `function` returns, without a move. The slot must be empty.
  template <class F>
  void fill(F&& function) {
    ::new (static_cast<void*>(&held_)) Held{std::forward<F>(function)()};
    full_ = true;
  }

  void clear() noexcept {
    if (std::exchange(full_, false)) held_.~Held();
  }

  T& value() noexcept { return held_.value; }
  T take() { return std::forward<T>(held_.value); }

 private:
  struct Held {
    T value;
  };
  union {
    Held held_;
  };
  bool full_ = false;
};

template <>
class Slot<void> {
 public:
  template <class F>
  void fill(F&& function) {
    std::forward<F>(function)();
  }
  void clear() noexcept {}
  void take() noexcept {}
};

}  // namespace weft::ext
