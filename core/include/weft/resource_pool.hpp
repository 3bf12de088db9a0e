#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/detail/pool_core.hpp>

namespace weft {

template <class T>
class Pool;

/// The sole use of one resource, which goes back to its pool when the lease ends. It may outlive the pool's
/// handles, and any thread may own it. Using an empty lease throws `std::logic_error`.
template <class T>
class [[nodiscard]] Lease {
 public:
  Lease() = default;
  Lease(Lease&& other) noexcept
      : pool_(std::move(other.pool_)), resource_(std::exchange(other.resource_, nullptr)) {}
  Lease& operator=(Lease other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(resource_, other.resource_);
    return *this;
  }
  ~Lease() { release(); }

  explicit operator bool() const noexcept { return resource_ != nullptr; }

  T& operator*() const {
    if (resource_ == nullptr) [[unlikely]]
      detail::throw_misuse("use of an empty Lease");
    return static_cast<detail::ResourceOf<T>*>(resource_)->value;
  }
  T* operator->() const { return std::addressof(**this); }

  /// Gives the resource back now, and leaves this empty. Never waits.
  void release() noexcept { end(&detail::PoolCore::give_back); }

  /// Destroys a broken resource, so that the pool can make another, and leaves this empty. It waits only if
  /// the resource's destructor does.
  void discard() noexcept { end(&detail::PoolCore::discard); }

 private:
  friend class Pool<T>;

  Lease(ext::Ref<detail::PoolCore> pool, detail::Resource& resource) noexcept
      : pool_(std::move(pool)), resource_(&resource) {}

  void end(void (detail::PoolCore::*how)(detail::Resource&) noexcept) noexcept {
    const ext::Ref<detail::PoolCore> pool = std::move(pool_);
    if (detail::Resource* resource = std::exchange(resource_, nullptr)) (*pool.*how)(*resource);
  }

  ext::Ref<detail::PoolCore> pool_;
  detail::Resource* resource_ = nullptr;
};

/// Resources, such as connections, that are made on demand and then reused, the latest first. Waiters are
/// served in order. Copies of the handle share the pool, and the last handle or lease to go destroys what is
/// idle.
///
/// Any thread may use it, so resources pass between threads. Keep those that must not in a
/// `LoopLocal<Pool<T>>`.
template <class T>
class Pool {
 public:
  /// No more than `limit` resources exist at a time; less than one throws `std::invalid_argument`.
  /// `factory()` returns a `T`, which need not be movable. It is called as const, by callers of `acquire`,
  /// several at once. It may wait.
  template <class F>
    requires std::is_invocable_v<const F&>
  Pool(std::ptrdiff_t limit, F factory)
      : core_(ext::Ref<detail::PoolCore>::adopt(new detail::PoolOf<T, F>(limit, std::move(factory)))) {}
  Pool(const Pool&) = default;
  Pool& operator=(const Pool&) = default;

  /// Takes an idle resource, or makes one, or waits if the limit is reached. If it is cancelled or the
  /// factory throws, the caller gets the exception and the next in line tries.
  Lease<T> acquire() const {
    ext::Ref<detail::PoolCore> pool = core_;
    detail::Resource& resource = pool->acquire();
    return {std::move(pool), resource};
  }

  /// An idle resource, or an empty lease. It makes none, and never waits.
  Lease<T> try_acquire() const {
    detail::Resource* resource = core_->try_acquire();
    return resource != nullptr ? Lease<T>(core_, *resource) : Lease<T>();
  }

  /// How many resources are waiting to be used.
  std::size_t idle() const noexcept { return core_->idle(); }

 private:
  ext::Ref<detail::PoolCore> core_;
};

template <class F>
Pool(std::ptrdiff_t, F) -> Pool<std::invoke_result_t<const F&>>;

}  // namespace weft
