#include "server/worker.hpp"

#include <exception>

#include <weft/cancel.hpp>
#include <weft/io/poller.hpp>

#include "h1/connection.hpp"

namespace weft::http {
namespace {

/// HTTP/1.1 cannot warn an idle client, and a request that crosses the close is lost. So while a successor
/// takes over, a busy client gets this long to send one more request, whose response then ends the
/// connection.
constexpr std::chrono::seconds last_request_timeout(2);

/// A loop's first connection needs descriptors for a poller.
bool has_poller() noexcept {
  try {
    this_loop::poller();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

ServerWorker::ServerWorker(ext::Loop& loop, std::shared_ptr<ServerWorker> fallback)
    : Runnable([](Runnable& self) noexcept {
        auto& worker = static_cast<ServerWorker&>(self);
        std::unique_lock lock(worker.mutex_);
        const std::shared_ptr<ServerWorker> alive = std::move(worker.posted_);
        lock.unlock();
        worker.open_assigned();
      }),
      loop_(loop),
      fallback_(std::move(fallback)) {}

void ServerWorker::run(ServerState& server) {
  server_ = &server;
  idle_timeout_ = server.options.idle_timeout;
  open_assigned();
  try {
    drained_.future().wait();
  } catch (...) {
    draining_ = true;
    for (TrackedConnection& connection : connections_) connection.abort();
    check_drained();
    shield([&] { drained_.future().wait(); });
    throw;
  }
}

void ServerWorker::assign(Clients& clients) noexcept {
  std::unique_lock lock(mutex_);
  assigned_.splice(assigned_.end(), clients, clients.begin());
  size_.fetch_add(1, std::memory_order_relaxed);
  if (posted_) return;
  posted_ = shared_from_this();
  lock.unlock();
  ext::post(loop_, *this);
}

ServerWorker::Clients ServerWorker::withdraw() noexcept {
  const std::lock_guard lock(mutex_);
  size_.fetch_sub(assigned_.size(), std::memory_order_relaxed);
  return std::exchange(assigned_, {});
}

void ServerWorker::open_assigned() noexcept {
  if (server_ == nullptr && !draining_) return;  // `run` will open them.
  std::unique_lock lock(mutex_);
  Clients clients = std::exchange(assigned_, {});
  lock.unlock();
  if (draining_) return;  // The server's state may have gone, so nothing is counted.
  if (!clients.empty() && fallback_ && !has_poller()) {
    size_.fetch_sub(clients.size(), std::memory_order_relaxed);
    while (!clients.empty()) fallback_->assign(clients);
  }
  for (auto& [fd, peer] : clients) open(std::move(fd), peer);
}

void ServerWorker::adopt(io::Fd fd, const Address& peer) noexcept {
  if (server_ == nullptr || draining_) return;
  size_.fetch_add(1, std::memory_order_relaxed);
  server_->connections.add(1);
  open(std::move(fd), peer);
}

void ServerWorker::open(io::Fd fd, const Address& peer) noexcept {
  try {
    h1::Http1Connection::open(*this, std::move(fd), peer);
  } catch (...) {
    count_closed();
    report_error("http connection from " + peer.text(), std::current_exception());
  }
}

void ServerWorker::count_closed() noexcept {
  size_.fetch_sub(1, std::memory_order_relaxed);
  server_->connections.add(-1);
}

void ServerWorker::drain() noexcept {
  open_assigned();
  idle_timeout_ = std::min<std::chrono::nanoseconds>(idle_timeout_.length(), last_request_timeout);
  draining_ = true;
  for (TrackedConnection& connection : connections_) connection.drain();
  check_drained();
}

void ServerWorker::remove(TrackedConnection& connection) noexcept {
  if (connection.unlink()) count_closed();
  check_drained();
}

void ServerWorker::check_drained() noexcept {
  if (draining_ && connections_.empty()) drained_.set_value();
}

}  // namespace weft::http
