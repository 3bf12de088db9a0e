#include "server/dispatcher.hpp"

#include <stdexcept>
#include <string>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>
#include <weft/runtime.hpp>

namespace weft::http {

Dispatcher::Dispatcher(io::ServerSocket listener, ServerState& server,
                       std::span<const std::shared_ptr<ServerWorker>> workers)
    : listener_(std::move(listener)),
      server_(server),
      workers_(workers),
      home_(this_loop::index()),
      balancer_(workers.size()),
      accepting_loop_(home_),
      moved_(workers.size()) {
  tasks_.reserve(workers.size());
  for (std::size_t loop = 0; loop < workers.size(); ++loop) {
    tasks_.push_back(spawn_on(loop, {.name = "http standby", .await_stack = true},
                              [this, loop] { accept_when_chosen(loop); }));
  }
  if (workers.size() > 1) observation_.emplace(static_cast<LoadObserver&>(*this));
}

void Dispatcher::hand_over() {
  try {
    listener_.divert_new_clients();
  } catch (const std::system_error&) {
    report_error("http server", std::current_exception());
  }
  stop_accepting();
  for (const Task<>& task : tasks_) task.wait();
  for (io::Accepted& client : listener_.accept_remaining()) admit(std::move(client));
}

void Dispatcher::stop() noexcept {
  stop_accepting();
  listener_.stop_listening();
}

void Dispatcher::stop_accepting() noexcept {
  if (stopped_.exchange(true)) return;
  observation_.reset();
  for (const Task<>& task : tasks_) task.cancel();
}

void Dispatcher::accept_when_chosen(std::size_t loop) {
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
      const tcp::Listener listener = io::share_listener(listener_.fd());
      listener.unref();  // Only the `Server` handle keeps the runtime alive.
      accept_from(listener);
    } catch (const std::exception&) {
      if (stopped_.load()) return;
      problem = std::current_exception();
    }
    // Descriptors or memory have run out, perhaps for this loop's poller. The home loop has a poller already.
    move_to(home_);
    backoff_.pause(problem);
  }
}

void Dispatcher::accept_from(const tcp::Listener& listener) {
  for (;;) {
    while (!server_.connections.has_room()) {
      backoff_.pause(std::make_exception_ptr(std::runtime_error(
          "new clients must wait: max_connections is " + std::to_string(server_.options.max_connections))));
    }
    admit(io::accept_fd(listener));
  }
}

void Dispatcher::admit(io::Accepted client) {
  ServerWorker::Clients clients;
  clients.push_back(std::move(client));
  server_.connections.add(1);
  assign(clients);
}

/// Moves the first of `clients` to the worker that the balancer chooses.
void Dispatcher::assign(ServerWorker::Clients& clients) noexcept {
  if (workers_.size() == 1) return workers_[0]->assign(clients);
  std::unique_lock lock(mutex_);
  ServerWorker& worker = *workers_[balancer_.choose(connections())];
  lock.unlock();
  worker.assign(clients);
}

void Dispatcher::move_to(std::size_t loop) noexcept {
  moved_[accepting_loop_.exchange(loop)].set();
  moved_[loop].set();
}

void Dispatcher::on_load(std::span<const ext::Load> loads, float weight) noexcept {
  std::unique_lock lock(mutex_);
  const std::size_t least_loaded = balancer_.update(loads, weight, connections());
  const bool moves = balancer_.is_far_behind(accepting_loop_.load(), least_loaded);
  lock.unlock();
  if (moves) move_to(least_loaded);
  if (loads[least_loaded].stalled) return;
  for (std::size_t loop = 0; loop < loads.size(); ++loop) {
    if (!loads[loop].stalled) continue;
    for (ServerWorker::Clients clients = workers_[loop]->withdraw(); !clients.empty();) assign(clients);
  }
}

}  // namespace weft::http
