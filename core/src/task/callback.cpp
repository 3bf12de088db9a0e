#include <weft/detail/callback.hpp>

#include <memory>

namespace weft::detail {

void CountedActivity::finish() noexcept {
  if (!trivial()) {
    const Running running(*this);
    discard();
  }
  unbind();
  release();
}

void Callback::start(ext::Queue queue, const char* operation) {
  std::unique_ptr<Callback> unless_bound(this);
  bind_to_caller(operation);
  ext::schedule(*unless_bound.release(), queue);
}

void Callback::call(ext::Runnable& self) noexcept {
  auto& callback = static_cast<Callback&>(self);
  if (!callback.stopped()) {
    const Running running(callback);
    callback.invoke_reporting();
    callback.discard();
  }
  callback.finish();
}

}  // namespace weft::detail
