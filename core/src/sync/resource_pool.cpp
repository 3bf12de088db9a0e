#include <weft/detail/pool_core.hpp>

#include <stdexcept>
#include <string>

namespace weft::detail {

namespace {

std::ptrdiff_t checked(std::ptrdiff_t limit) {
  if (limit < 1)
    throw std::invalid_argument("a Pool needs a limit of at least 1, not " + std::to_string(limit));
  return limit;
}

}  // namespace

PoolCore::PoolCore(std::ptrdiff_t limit) : permits_(checked(limit)) {}

Resource& PoolCore::acquire() {
  permits_.acquire();
  if (Resource* resource = take_idle()) return *resource;
  try {
    return make();
  } catch (...) {
    permits_.release();
    throw;
  }
}

Resource* PoolCore::try_acquire() {
  if (!permits_.try_acquire()) return nullptr;
  Resource* resource = take_idle();
  if (resource == nullptr) permits_.release();
  return resource;
}

void PoolCore::give_back(Resource& resource) noexcept {
  {
    const Guard guard(lock_);
    resource.next_idle = std::exchange(idle_, &resource);
    ++idle_count_;
  }
  permits_.release();
}

void PoolCore::discard(Resource& resource) noexcept {
  delete &resource;
  permits_.release();
}

std::size_t PoolCore::idle() const noexcept {
  const Guard guard(lock_);
  return idle_count_;
}

void PoolCore::destroy_idle() noexcept {
  while (const Resource* resource = take_idle()) delete resource;
}

Resource* PoolCore::take_idle() noexcept {
  const Guard guard(lock_);
  if (idle_ == nullptr) return nullptr;
  --idle_count_;
  return std::exchange(idle_, idle_->next_idle);
}

}  // namespace weft::detail
