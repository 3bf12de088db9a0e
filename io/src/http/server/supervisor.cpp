#include "http/server/supervisor.hpp"

#include <chrono>
#include <system_error>

#include <weft/runtime.hpp>
#include <weft/task.hpp>

#include "http/server/call.hpp"
#include "poll/reactor.hpp"

namespace weft::http {

Supervisor::Supervisor(const ServerOptions& options)
    : Alarm([](Alarm& self) noexcept { static_cast<Supervisor&>(self).task_.cancel(); }),
      acceptor_(
          io::Acceptor::listen({.host = options.host, .port = options.port, .backlog = options.backlog})),
      listener_(acceptor_),
      shards_(this_loop::count()) {}

std::shared_ptr<Supervisor> Supervisor::start(const ServerOptions& options, const Router& routes) {
  auto self = std::make_shared<Supervisor>(options);
  auto site = std::make_unique<Site>(options, routes);
  self->site_ = site.get();
  // Not `spawn`, which would tie the server to the caller's actor or request.
  self->task_ = spawn_on(this_loop::index(), {.name = "http server", .await_stack = true},
                         [self, site = std::move(site)] { self->run(*site); })
                    .detach();
  return self;
}

void Supervisor::run(Site& site) {
  const auto end = defer([&] {
    ended_ = true;
    disarm();
    listener_.close();
  });
  std::vector<Task<>> shards;
  // All at once, because a handler may be waiting for one on another loop.
  const auto cancel = defer([&] {
    for (const Task<>& shard : shards) shard.cancel();
  });
  for (std::size_t i = 0; i < shards_.size(); ++i) {
    shards.push_back(
        spawn_on(i, {.name = "http connections", .await_stack = true}, [&, i] { shards_[i].run(site); }));
  }
  {
    const Task<> accepting = spawn({.name = "http accept", .await_stack = true}, [&] { accept_all(); });
    stop_.future().wait();
  }
  listener_.close();
  for (std::size_t i = 0; i < shards_.size(); ++i) {
    io::post(ext::loop_at(i), [self = shared_from_this(), i] { self->shards_[i].drain(); });
  }
  for (const Task<>& shard : shards) shard.wait();
}

void Supervisor::accept_all() {
  constexpr std::chrono::milliseconds pause(20);
  constexpr std::chrono::seconds between_reports(10);
  TimePoint quiet_until;
  for (std::size_t next = 0;;) {
    try {
      acceptor_->call([&] { deal(next, acceptor_->accept()); });
      next = (next + 1) % shards_.size();
      continue;
    } catch (const std::exception&) {
      // Descriptors or memory have run out. Clients wait in the kernel's queue until some are back.
      if (now() >= quiet_until) {
        report_error("http server", std::current_exception());
        quiet_until = now() + between_reports;
      }
    }
    sleep_for(pause);
  }
}

void Supervisor::deal(std::size_t index, io::Acceptor::Accepted client) {
  io::post(ext::loop_at(index), [self = shared_from_this(), index, client = std::move(client)]() mutable {
    try {
      io::Reactor::current();
    } catch (const std::system_error&) {
      // A loop's first connection needs descriptors for a poller. The listener's loop has one already.
      return self->deal(ext::index_of(self->home_), std::move(client));
    }
    self->shards_[index].adopt(std::move(client.fd), client.peer);
  });
}

void Supervisor::shut_down(Delay grace) {
  was_shut_down_.store(true, std::memory_order_relaxed);
  gate_->post(home_, [self = shared_from_this(), end = grace.from_now()] {
    if (self->ended_ || self->task_.done()) return;
    self->stop_.set_value();
    if (!self->armed() || end < self->deadline()) self->arm(end);
  });
}

bool Supervisor::is_own_handler() const noexcept { return !task_.done() && Call::is_inside(site_); }

}  // namespace weft::http
