#pragma once

#include <atomic>

namespace weft::ext {

/// A value that one thread at a time writes, as its owner or under a lock, and that any thread may read. Such
/// a reading publishes nothing, and may be out of date. It costs what a plain variable does.
template <class T>
class Relaxed {
 public:
  constexpr Relaxed(T value = {}) noexcept : value_(value) {}  // NOLINT(google-explicit-constructor)
  Relaxed(const Relaxed&) = delete;
  Relaxed& operator=(const Relaxed&) = delete;

  T get() const noexcept { return value_.load(std::memory_order_relaxed); }
  operator T() const noexcept { return get(); }  // NOLINT(google-explicit-constructor)

  Relaxed& operator=(T value) noexcept {
    value_.store(value, std::memory_order_relaxed);
    return *this;
  }
  void operator+=(T change) noexcept { *this = static_cast<T>(get() + change); }
  void operator-=(T change) noexcept { *this = static_cast<T>(get() - change); }

 private:
  std::atomic<T> value_;
};

/// The same for a pointer, whose writer releases what it points to, and whose readers acquire that.
template <class T>
class Published {
 public:
  T* get() const noexcept { return target_.load(std::memory_order_acquire); }
  operator T*() const noexcept { return get(); }  // NOLINT(google-explicit-constructor)
  T* operator->() const noexcept { return get(); }

  Published& operator=(T* target) noexcept {
    target_.store(target, std::memory_order_release);
    return *this;
  }

 private:
  std::atomic<T*> target_{nullptr};
};

}  // namespace weft::ext
