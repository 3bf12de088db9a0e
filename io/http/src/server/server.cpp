#include <weft/http/server.hpp>

#include <stdexcept>

#include <weft/cancel.hpp>

#include "server/supervisor.hpp"

namespace weft::http {

Server::~Server() {
  if (!supervisor_) return;
  if (!supervisor_->was_shut_down()) shutdown(std::chrono::seconds(0));
  if (!supervisor_->is_own_handler()) shield([&] { supervisor_->task().wait(); });
}

Supervisor& Server::supervisor() const {
  if (!supervisor_) throw std::logic_error("the server handle is empty");
  return *supervisor_;
}

Address Server::address() const { return supervisor().address(); }
void Server::shutdown(Delay grace) const { supervisor().shut_down(grace); }
void Server::unref() const { supervisor().set_referenced(false); }
void Server::ref() const { supervisor().set_referenced(true); }

void Server::join() const {
  if (supervisor().is_own_handler()) throw std::logic_error("a handler cannot join its own server");
  const Future<> task = supervisor().task();
  task.wait();
  if (task.state() != FutureState::cancelled) task.get();
}

Server listen(const ServerOptions& options, const Router& routes) {
  return Server(Supervisor::start(options, routes));
}

void serve(const ServerOptions& options, const Router& routes) { listen(options, routes).join(); }

}  // namespace weft::http
