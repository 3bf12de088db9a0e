#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include <weft/ext/pool.hpp>

namespace weft::ext {

/// A count of references that any thread may change.
class RefCount {
 public:
  explicit RefCount(std::uint32_t references = 1) noexcept : count_(references) {}

  void add() noexcept { count_.fetch_add(1, std::memory_order_relaxed); }

  /// True for the last reference. Each drop releases its holder's writes, and the last acquires them all.
  bool drop() noexcept { return unique() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  bool unique() const noexcept { return count_.load(std::memory_order_acquire) == 1; }

 private:
  std::atomic<std::uint32_t> count_;
};

/// A base for pooled objects that `Ref` keeps alive.
class Counted : public Pooled {
 public:
  explicit Counted(std::uint32_t references = 1) noexcept : references_(references) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted() = default;

  void retain() noexcept { references_.add(); }
  void release() noexcept {
    if (references_.drop()) delete this;
  }
  bool unique() const noexcept { return references_.unique(); }

 protected:
  /// As `release`, but leaves the deletion to the caller. True for the last reference.
  bool drop() noexcept { return references_.drop(); }

 private:
  RefCount references_;
};

/// A pointer that calls `retain` and `release` on its target. If `T` has a member `is_searched_for`, a
/// pointer that is destroyed leaves no address behind in memory.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) noexcept : Ref(share(other.target_)) {}
  Ref(Ref&& other) noexcept : target_(std::exchange(other.target_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(target_, other.target_);
    return *this;
  }
  ~Ref() {
    if (target_ != nullptr) target_->release();
    if constexpr (requires { T::is_searched_for; }) *const_cast<T* volatile*>(&target_) = nullptr;
  }

  /// Takes over a reference that the caller holds.
  static Ref adopt(T* target) noexcept {
    Ref ref;
    ref.target_ = target;
    return ref;
  }

  /// Makes a new reference.
  static Ref share(T* target) noexcept {
    if (target != nullptr) target->retain();
    return adopt(target);
  }

  T* get() const noexcept { return target_; }
  T* operator->() const noexcept { return target_; }
  T& operator*() const noexcept { return *target_; }
  explicit operator bool() const noexcept { return target_ != nullptr; }
  bool operator==(const Ref&) const = default;

 private:
  T* target_ = nullptr;
};

}  // namespace weft::ext
