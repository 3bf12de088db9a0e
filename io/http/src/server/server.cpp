#include <weft/http/server.hpp>

#include <stdexcept>

#include <weft/cancel.hpp>

#include "server/lifecycle.hpp"

namespace weft::http {

Server::~Server() {
  if (!lifecycle_) return;
  if (!lifecycle_->was_shut_down()) shutdown(std::chrono::seconds(0));
  if (!lifecycle_->is_own_handler()) shield([&] { lifecycle_->task().wait(); });
}

ServerLifecycle& Server::lifecycle() const {
  if (!lifecycle_) throw std::logic_error("the server handle is empty");
  return *lifecycle_;
}

Address Server::address() const { return lifecycle().address(); }
void Server::shutdown(Delay grace) const { lifecycle().shut_down(grace); }
void Server::unref() const { lifecycle().set_referenced(false); }
void Server::ref() const { lifecycle().set_referenced(true); }

void Server::join() const {
  if (lifecycle().is_own_handler()) throw std::logic_error("a handler cannot join its own server");
  const Future<> task = lifecycle().task();
  task.wait();
  if (task.state() != FutureState::cancelled) task.get();
}

Server listen(const ServerOptions& options, const Router& routes) {
  return Server(ServerLifecycle::start(options, routes));
}

void serve(const ServerOptions& options, const Router& routes) { listen(options, routes).join(); }

}  // namespace weft::http
