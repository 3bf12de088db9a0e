#pragma once

#include <cstddef>
#include <utility>

#include <weft/detail/permits.hpp>

namespace weft {

class Permit;

/// A count of permits. Waiters are served in order, so one that wants many is not starved by those that want
/// few. Any thread. A negative count throws `std::invalid_argument`.
class Semaphore {
 public:
  explicit Semaphore(std::ptrdiff_t count) : permits_(checked(count)) {}

  /// Waits until it can take all `count` permits at once. If it throws `Cancelled`, it has taken none.
  void acquire(std::ptrdiff_t count = 1) { permits_.acquire(checked(count)); }

  /// False if too few are available, or anyone is waiting. Never waits.
  [[nodiscard]] bool try_acquire(std::ptrdiff_t count = 1) { return permits_.try_acquire(checked(count)); }

  /// Adds permits, which need not have been acquired. Throws `std::logic_error` if the count would overflow.
  /// Never waits.
  void release(std::ptrdiff_t count = 1) {
    if (!permits_.release(count, 0, detail::Permits::most - checked(count))) [[unlikely]] {
      detail::throw_misuse("release would overflow the count of a Semaphore");
    }
  }

  /// `acquire`, with a guard that releases.
  Permit permit(std::ptrdiff_t count = 1);

  /// `try_acquire`, with a guard that is empty if it failed.
  Permit try_permit(std::ptrdiff_t count = 1);

  std::ptrdiff_t available() const noexcept { return permits_.available(); }

 private:
  static std::ptrdiff_t checked(std::ptrdiff_t count) {
    if (count < 0) [[unlikely]]
      throw_negative(count);
    return count;
  }
  [[noreturn]] static void throw_negative(std::ptrdiff_t count);

  detail::Permits permits_;
};

/// Holds permits until it is released or destroyed. The semaphore must outlive it. Any thread may own it, and
/// nothing here waits.
class [[nodiscard]] Permit {
 public:
  Permit() = default;
  Permit(Permit&& other) noexcept : source_(std::exchange(other.source_, nullptr)), count_(other.count_) {}
  Permit& operator=(Permit other) noexcept {
    std::swap(source_, other.source_);
    std::swap(count_, other.count_);
    return *this;
  }
  ~Permit() { release(); }

  explicit operator bool() const noexcept { return source_ != nullptr; }

  /// Gives the permits back now, and leaves this empty.
  void release() {
    if (source_ != nullptr) std::exchange(source_, nullptr)->release(count_);
  }

 private:
  friend class Semaphore;

  Permit(Semaphore& source, std::ptrdiff_t count) noexcept : source_(&source), count_(count) {}

  Semaphore* source_ = nullptr;
  std::ptrdiff_t count_ = 0;
};

inline Permit Semaphore::permit(std::ptrdiff_t count) {
  acquire(count);
  return {*this, count};
}

inline Permit Semaphore::try_permit(std::ptrdiff_t count) {
  return try_acquire(count) ? Permit(*this, count) : Permit();
}

}  // namespace weft
