#include "server/lifecycle.hpp"

#include <optional>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

#include "server/dispatcher.hpp"
#include "server/handler_call.hpp"

namespace weft::http {
namespace {

io::ServerSocket open_listener(const ServerOptions& options) {
  if (options.descriptor) return io::ServerSocket(*options.descriptor);
  if (options.unix_socket.empty()) {
    return {tcp::ListenOptions{.host = options.host, .port = options.port, .backlog = options.backlog},
            options.reuse_port};
  }
  return {uds::ListenOptions{
              .path = options.unix_socket, .mode = options.unix_socket_mode, .backlog = options.backlog},
          options.reuse_port};
}

}  // namespace

/// The state and the tasks of a running server. They start inside `listen`, so that the other loops serve
/// even if the caller never yields its own loop. The destructor cancels the tasks and waits for them.
struct ServerLifecycle::ServerTasks {
  ServerTasks(io::ServerSocket listener, const ServerOptions& options, const Router& routes)
      : server(options, routes, this_loop::count()) {
    const auto home = std::make_shared<ServerWorker>(*ext::current_loop());
    tasks.reserve(this_loop::count());
    for (std::size_t i = 0; i < this_loop::count(); ++i) {
      workers.push_back(i == this_loop::index() ? home
                                                : std::make_shared<ServerWorker>(ext::loop_at(i), home));
      tasks.push_back(spawn_on(i, {.name = "http connections", .await_stack = true},
                               [this, worker = workers.back()] { worker->run(server); }));
    }
    dispatcher.emplace(std::move(listener), server, workers);
  }
  ServerTasks(const ServerTasks&) = delete;
  ServerTasks& operator=(const ServerTasks&) = delete;

  /// Cancels all before any is joined, because a handler may be waiting for one on another loop.
  ~ServerTasks() {
    for (const Task<>& task : tasks) task.cancel();
  }

  ServerState server;
  std::vector<std::shared_ptr<ServerWorker>> workers;  ///< By loop, as are their tasks.
  std::vector<Task<>> tasks;
  std::optional<Dispatcher> dispatcher;
};

ServerLifecycle::ServerLifecycle(const Address& address)
    : Alarm([](Alarm& self) noexcept { static_cast<ServerLifecycle&>(self).task_.cancel(); }),
      address_(address) {}

std::shared_ptr<ServerLifecycle> ServerLifecycle::start(const ServerOptions& options, const Router& routes) {
  io::ServerSocket listener = open_listener(options);
  auto self = std::make_shared<ServerLifecycle>(io::local_address(listener.fd()));
  auto serving = std::make_unique<ServerTasks>(std::move(listener), options, routes);
  self->server_ = &serving->server;
  // Not `spawn`, which would tie the server to the caller's actor or request.
  self->task_ = spawn_on(this_loop::index(), {.name = "http server", .await_stack = true},
                         [self, serving = std::move(serving)]() mutable { self->run(std::move(serving)); })
                    .detach();
  return self;
}

void ServerLifecycle::run(std::unique_ptr<ServerTasks> serving) {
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
      serving->dispatcher->stop();
    });
    stop_.future().wait();
    if (serving->server.may_have_successor()) serving->dispatcher->hand_over();
  }
  for (std::size_t i = 0; i < serving->workers.size(); ++i) {
    ext::post(ext::loop_at(i), [worker = serving->workers[i]] { worker->drain(); });
  }
  for (const Task<>& task : serving->tasks) task.wait();
}

void ServerLifecycle::set_referenced(bool referenced) {
  referenced_.store(referenced, std::memory_order_relaxed);
  runtime_->post(home_, [self = shared_from_this()] { self->update_reference(); });
}

void ServerLifecycle::update_reference() noexcept {
  const bool needed = listening_ && referenced_.load(std::memory_order_relaxed);
  if (std::exchange(holds_reference_, needed) != needed)
    needed ? ext::add_reference() : ext::drop_reference();
}

void ServerLifecycle::shut_down(Delay grace) {
  was_shut_down_.store(true, std::memory_order_relaxed);
  runtime_->post(home_, [self = shared_from_this(), end = grace.from_now()] {
    if (self->ended_ || self->task_.done()) return;
    self->stop_.set_value();
    if (!self->armed() || end < self->deadline()) self->arm(end);
  });
}

bool ServerLifecycle::is_own_handler() const noexcept {
  return !task_.done() && HandlerCall::is_inside(server_);
}

}  // namespace weft::http
