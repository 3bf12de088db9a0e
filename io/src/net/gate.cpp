#include "net/gate.hpp"

#include <weft/ext/service.hpp>

namespace weft::io {
namespace {

struct Keeper : ext::Service {
  /// True the first time, so that the runtime runs what has just been let in.
  bool stop(bool /*orderly*/) noexcept override { return gate->shut(); }

  const std::shared_ptr<Gate> gate = std::make_shared<Gate>();
};

}  // namespace

const std::shared_ptr<Gate>& Gate::of(ext::Loop& loop) { return ext::service<Keeper>(loop).gate; }

bool Gate::inside() const {
  ext::Loop* loop = ext::current_loop();
  return loop != nullptr && of(*loop).get() == this;
}

bool Gate::pass(ext::Loop& loop, ext::Runnable& work) {
  std::unique_lock lock(mutex_, std::defer_lock);
  if (!inside()) {
    lock.lock();
    if (!open()) return false;
  }
  ext::post(loop, work);
  return true;
}

bool Gate::shut() noexcept {
  const std::lock_guard lock(mutex_);
  return open_.exchange(false, std::memory_order_relaxed);
}

}  // namespace weft::io
