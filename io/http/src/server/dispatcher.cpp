#include "server/dispatcher.hpp"

#include <sys/socket.h>

#include <chrono>
#include <stdexcept>
#include <string>

#include <weft/cancel.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

namespace weft::http {
namespace {

/// No event says that there is room for another client. They wait in the kernel's queue meanwhile.
void back_off() {
  Event over;
  const Timer timer = set_timeout(std::chrono::milliseconds(20), [&] { over.set(); });
  const auto cancel = defer([&] { timer.cancel(); });
  timer.unref();
  over.wait();
}

constexpr std::chrono::seconds between_reports(10);

}  // namespace

Dispatcher::Dispatcher(io::Fd listener, Site& site, std::span<const std::shared_ptr<Shard>> shards)
    : listener_(std::move(listener)),
      site_(site),
      shards_(shards),
      home_(this_loop::index()),
      balancer_(shards.size()),
      accepting_loop_(home_),
      moved_(shards.size()) {
  tasks_.reserve(shards.size());
  for (std::size_t loop = 0; loop < shards.size(); ++loop) {
    tasks_.push_back(
        spawn_on(loop, {.name = "http standby", .await_stack = true}, [this, loop] { stand_by(loop); }));
  }
  if (shards.size() > 1) observation_.emplace(static_cast<LoadObserver&>(*this));
}

void Dispatcher::stop() noexcept {
  if (stopped_.exchange(true)) return;
  observation_.reset();
  for (const Task<>& task : tasks_) task.cancel();
  shutdown(listener_.get(), SHUT_RDWR);
}

void Dispatcher::stand_by(std::size_t loop) {
  const auto await_role = [&](bool accepts) {
    for (Event& moved = moved_[loop]; (accepting_loop_.load() == loop) != accepts; moved.reset())
      moved.wait();
  };
  for (;;) {
    await_role(true);
    const Task<> accepting = spawn({.name = "http accept", .await_stack = true}, [this] { accept_all(); });
    await_role(false);
  }
}

void Dispatcher::accept_all() {
  while (!stopped_.load()) {
    try {
      io::Acceptor* const acceptor = io::Acceptor::share(listener_);
      const tcp::Listener handle(acceptor);
      handle.unref();  // The server's handle decides that.
      accept_from(*acceptor);
    } catch (const std::exception&) {
      if (stopped_.load()) return;
      // Descriptors or memory have run out, perhaps for this loop's poller. Home has one already.
      report(std::current_exception());
      move_to(home_);
    }
    back_off();
  }
}

void Dispatcher::accept_from(io::Acceptor& acceptor) {
  for (;;) {
    while (!site_.connections.has_room()) {
      report(std::make_exception_ptr(std::runtime_error("new clients must wait: max_connections is " +
                                                        std::to_string(site_.options.max_connections))));
      back_off();
    }
    acceptor.call([&] {
      Shard::Clients clients;
      clients.push_back(acceptor.accept());
      site_.connections.add(1);
      assign(clients);
    });
  }
}

void Dispatcher::report(const std::exception_ptr& problem) noexcept {
  if (now() < quiet_until_.load()) return;
  quiet_until_.store(now() + between_reports);
  report_error("http server", problem);
}

/// Gives out the first of `clients`.
void Dispatcher::assign(Shard::Clients& clients) noexcept {
  if (shards_.size() == 1) return shards_[0]->assign(clients);
  std::unique_lock lock(mutex_);
  Shard& shard = *shards_[balancer_.choose(connections())];
  lock.unlock();
  shard.assign(clients);
}

void Dispatcher::move_to(std::size_t loop) noexcept {
  moved_[accepting_loop_.exchange(loop)].set();
  moved_[loop].set();
}

void Dispatcher::on_load(std::span<const ext::Load> loads, float weight) noexcept {
  std::unique_lock lock(mutex_);
  const std::size_t lightest = balancer_.update(loads, weight, connections());
  const bool moves = balancer_.is_far_behind(accepting_loop_.load(), lightest);
  lock.unlock();
  if (moves) move_to(lightest);
  if (loads[lightest].stalled) return;
  for (std::size_t loop = 0; loop < loads.size(); ++loop) {
    if (!loads[loop].stalled) continue;
    for (Shard::Clients clients = shards_[loop]->withdraw(); !clients.empty();) assign(clients);
  }
}

}  // namespace weft::http
