#include "server/dispatcher.hpp"

#include <sys/socket.h>

#include <stdexcept>
#include <string>

#include <weft/cancel.hpp>
#include <weft/runtime.hpp>

namespace weft::http {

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
    std::exception_ptr problem;
    try {
      const tcp::Listener listener = io::share_listener(listener_);
      listener.unref();  // The server's handle decides that.
      accept_from(listener);
    } catch (const std::exception&) {
      if (stopped_.load()) return;
      problem = std::current_exception();
    }
    // Descriptors or memory have run out, perhaps for this loop's poller. Home has one already.
    move_to(home_);
    backoff_.pause(problem);
  }
}

void Dispatcher::accept_from(const tcp::Listener& listener) {
  for (;;) {
    while (!site_.connections.has_room()) {
      backoff_.pause(std::make_exception_ptr(std::runtime_error(
          "new clients must wait: max_connections is " + std::to_string(site_.options.max_connections))));
    }
    Shard::Clients clients;
    clients.push_back(io::accept_fd(listener));
    site_.connections.add(1);
    assign(clients);
  }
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
