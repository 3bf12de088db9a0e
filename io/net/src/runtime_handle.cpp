#include <weft/io/ext/runtime_handle.hpp>

#include <weft/errors.hpp>
#include <weft/ext/service.hpp>

namespace weft::io {
namespace {

struct HandleService : ext::Service {
  /// True the first time, so that the runtime runs the work that other threads have just sent.
  bool stop(bool /*orderly*/) noexcept override { return handle->close(); }

  const std::shared_ptr<RuntimeHandle> handle = std::make_shared<RuntimeHandle>();
};

}  // namespace

const std::shared_ptr<RuntimeHandle>& RuntimeHandle::of(ext::Loop& loop) {
  return ext::service<HandleService>(loop).handle;
}

bool RuntimeHandle::is_current() const {
  ext::Loop* loop = ext::current_loop();
  return loop != nullptr && of(*loop).get() == this;
}

bool RuntimeHandle::keep_open(std::unique_lock<std::mutex>& lock) const {
  if (is_current()) return true;
  lock.lock();
  return is_open();
}

bool RuntimeHandle::call(ext::Loop& loop, ext::FunctionRef<void()> operation) {
  std::unique_lock lock(mutex_, std::defer_lock);
  if (!keep_open(lock)) throw RuntimeStopped();
  return ext::call_on(loop, operation, [&] {
    if (lock) lock.unlock();
  });
}

bool RuntimeHandle::close() noexcept {
  const std::lock_guard lock(mutex_);
  return open_.exchange(false, std::memory_order_relaxed);
}

}  // namespace weft::io
