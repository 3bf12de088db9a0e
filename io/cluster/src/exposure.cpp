#include <weft/cluster/exposure.hpp>

#include "provider.hpp"

namespace weft::cluster {

Exposure::Exposure(std::shared_ptr<detail::Provider> provider) {
  const std::size_t loop = ext::index_of(ext::require_loop("cluster::Node::expose, publish or consume"));
  ext::require_stack();
  // If a later step throws, the destructor of `made` undoes the earlier ones.
  Exposure made;
  made.provider_ = std::move(provider);
  detail::Provider& started = *made.provider_;
  started.start();
  {
    const Context none;
    const ContextGuard guard(none);
    made.task_ = spawn_on(loop, {.name = "cluster " + started.name, .await_stack = true},
                          [&started] { started.serve(); });
  }
  started.transport->flush();
  *this = std::move(made);
}

Exposure& Exposure::operator=(Exposure other) noexcept {
  std::swap(provider_, other.provider_);
  std::swap(task_, other.task_);
  return *this;
}

Exposure::~Exposure() {
  if (!provider_) return;
  if (task_.valid() && !task_.done()) {
    try {
      shield([&] {
        with_timeout(provider_->transport->heartbeats(2 * detail::heartbeats_per_lease), [&] { close(); });
      });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): what is left is accounted for below
    }
  }
  task_ = {};
  provider_->retire();
}

void Exposure::close() const {
  if (!provider_) return;
  {
    const detail::NodeTransport::Lock lock(*provider_->transport);
    provider_->withdraw();
  }
  join();
}

void Exposure::join() const {
  if (task_.valid()) task_.wait();
}

}  // namespace weft::cluster
