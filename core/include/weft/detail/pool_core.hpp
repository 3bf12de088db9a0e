#pragma once

#include <cstddef>
#include <utility>

#include <weft/detail/wait_queue.hpp>
#include <weft/ext/ref.hpp>
#include <weft/semaphore.hpp>

namespace weft::detail {

struct Resource {
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;

  Resource* next_idle = nullptr;
};

template <class T>
struct ResourceOf final : Resource {
  template <class F>
  explicit ResourceOf(const F& factory) : value(factory()) {}

  T value;
};

/// All of a pool that does not depend on its type. Any thread.
///
/// A resource is idle, or with the holder of a permit, from before it is made until after it is destroyed. A
/// holder makes one only if none is idle, so there are never more resources than permits.
class PoolCore : public ext::Counted {
 public:
  explicit PoolCore(std::ptrdiff_t limit);

  Resource& acquire();
  Resource* try_acquire();
  void give_back(Resource& resource) noexcept;
  void discard(Resource& resource) noexcept;
  std::size_t idle() const noexcept;

 protected:
  void destroy_idle() noexcept;

 private:
  virtual Resource& make() const = 0;
  Resource* take_idle() noexcept;

  Semaphore permits_;
  mutable BiasedLock lock_;  ///< Guards the rest.
  Resource* idle_ = nullptr;
  std::size_t idle_count_ = 0;
};

template <class T, class F>
class PoolOf final : public PoolCore {
 public:
  PoolOf(std::ptrdiff_t limit, F&& factory) : PoolCore(limit), factory_(std::move(factory)) {}

  /// Resources go first, because they may refer to what the factory has captured.
  ~PoolOf() override { destroy_idle(); }

 private:
  Resource& make() const override { return *new ResourceOf<T>(factory_); }

  F factory_;
};

}  // namespace weft::detail
