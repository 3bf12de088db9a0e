#include <weft/cluster/exposure.hpp>

#include <weft/ext/at_exit.hpp>

#include "provider.hpp"

namespace weft::cluster {
namespace detail {
namespace {

void retire(Provider& provider) noexcept {
  const Hub::Lock lock(*provider.hub);
  provider.hub->detach(provider);
  provider.abandon();
}

void serve(Provider& provider) {
  const ext::AtExit retiring([&] { retire(provider); });
  try {
    provider.run();
  } catch (const Closed&) {  // NOLINT(bugprone-empty-catch): it ends with its node
  }
}

}  // namespace
}  // namespace detail

Exposure::Exposure(std::shared_ptr<detail::Provider> provider) {
  const std::size_t loop = ext::index_of(ext::require_loop("cluster::Node::expose, publish or consume"));
  ext::require_stack();
  // From here on there is something to undo, which a destructor does.
  Exposure made;
  made.provider_ = std::move(provider);
  detail::Provider& started = *made.provider_;
  {
    const detail::Hub::Lock lock(*started.hub);
    started.hub->attach(started);
    started.open();
  }
  {
    const Context none;
    const ContextGuard guard(none);
    made.task_ = spawn_on(loop, {.name = "cluster " + started.name, .await_stack = true},
                          [&started] { detail::serve(started); });
  }
  started.hub->flush();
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
      shield([&] { with_timeout(provider_->hub->beats(2 * detail::beats_in_lease), [&] { close(); }); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): what is left is accounted for below
    }
  }
  task_ = {};
  detail::retire(*provider_);
}

void Exposure::close() const {
  if (!provider_) return;
  {
    const detail::Hub::Lock lock(*provider_->hub);
    provider_->withdraw();
  }
  join();
}

void Exposure::join() const {
  if (task_.valid()) task_.wait();
}

}  // namespace weft::cluster
