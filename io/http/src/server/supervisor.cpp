#include "server/supervisor.hpp"

#include <optional>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

#include "server/call.hpp"
#include "server/dispatcher.hpp"

namespace weft::http {

/// All that serves. It starts in `listen`, so that the other loops serve even if the caller never yields its
/// own. Destroying it cancels its tasks and waits for them.
struct Supervisor::Workers {
  Workers(io::Fd listener, const ServerOptions& options, const Router& routes)
      : site(options, routes, this_loop::count()) {
    const auto home = std::make_shared<Shard>(*ext::current_loop());
    tasks.reserve(this_loop::count());
    for (std::size_t i = 0; i < this_loop::count(); ++i) {
      shards.push_back(i == this_loop::index() ? home : std::make_shared<Shard>(ext::loop_at(i), home));
      tasks.push_back(spawn_on(i, {.name = "http connections", .await_stack = true},
                               [this, shard = shards.back()] { shard->run(site); }));
    }
    dispatcher.emplace(std::move(listener), site, shards);
  }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  /// All at once, because a handler may be waiting for one on another loop.
  ~Workers() {
    for (const Task<>& task : tasks) task.cancel();
  }

  Site site;
  std::vector<std::shared_ptr<Shard>> shards;  ///< By loop, as are their tasks.
  std::vector<Task<>> tasks;
  std::optional<Dispatcher> dispatcher;
};

Supervisor::Supervisor(const Address& address)
    : Alarm([](Alarm& self) noexcept { static_cast<Supervisor&>(self).task_.cancel(); }), address_(address) {}

std::shared_ptr<Supervisor> Supervisor::start(const ServerOptions& options, const Router& routes) {
  io::Fd listener = io::listen_on({.host = options.host, .port = options.port, .backlog = options.backlog});
  auto self = std::make_shared<Supervisor>(io::local_address(listener));
  auto workers = std::make_unique<Workers>(std::move(listener), options, routes);
  self->site_ = &workers->site;
  // Not `spawn`, which would tie the server to the caller's actor or request.
  self->task_ = spawn_on(this_loop::index(), {.name = "http server", .await_stack = true},
                         [self, workers = std::move(workers)]() mutable { self->run(std::move(workers)); })
                    .detach();
  return self;
}

void Supervisor::run(std::unique_ptr<Workers> workers) {
  const auto end = defer([&] {
    ended_ = true;
    disarm();
  });
  {
    listening_ = true;
    update_reference();
    const auto stop = defer([&] {
      listening_ = false;
      update_reference();
      workers->dispatcher->stop();
    });
    stop_.future().wait();
  }
  for (std::size_t i = 0; i < workers->shards.size(); ++i) {
    ext::post(ext::loop_at(i), [shard = workers->shards[i]] { shard->drain(); });
  }
  for (const Task<>& task : workers->tasks) task.wait();
}

void Supervisor::set_referenced(bool referenced) {
  referenced_.store(referenced, std::memory_order_relaxed);
  runtime_->post(home_, [self = shared_from_this()] { self->update_reference(); });
}

void Supervisor::update_reference() noexcept {
  const bool needed = listening_ && referenced_.load(std::memory_order_relaxed);
  if (std::exchange(holds_reference_, needed) != needed)
    needed ? ext::add_reference() : ext::drop_reference();
}

void Supervisor::shut_down(Delay grace) {
  was_shut_down_.store(true, std::memory_order_relaxed);
  runtime_->post(home_, [self = shared_from_this(), end = grace.from_now()] {
    if (self->ended_ || self->task_.done()) return;
    self->stop_.set_value();
    if (!self->armed() || end < self->deadline()) self->arm(end);
  });
}

bool Supervisor::is_own_handler() const noexcept { return !task_.done() && Call::is_inside(site_); }

}  // namespace weft::http
