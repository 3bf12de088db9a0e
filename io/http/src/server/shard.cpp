#include "server/shard.hpp"

#include <exception>

#include <weft/cancel.hpp>
#include <weft/io/poller.hpp>

#include "h1/connection.hpp"

namespace weft::http {
namespace {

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

Shard::Shard(ext::Loop& loop, std::shared_ptr<Shard> fallback)
    : Runnable([](Runnable& self) noexcept {
        auto& shard = static_cast<Shard&>(self);
        std::unique_lock lock(shard.mutex_);
        const std::shared_ptr<Shard> alive = std::move(shard.posted_);
        lock.unlock();
        shard.open_assigned();
      }),
      loop_(loop),
      fallback_(std::move(fallback)) {}

void Shard::run(Site& site) {
  site_ = &site;
  open_assigned();
  try {
    drained_.future().wait();
  } catch (...) {
    draining_ = true;
    for (Member& member : members_) member.abort();
    check_drained();
    shield([&] { drained_.future().wait(); });
    throw;
  }
}

void Shard::assign(Clients& clients) noexcept {
  std::unique_lock lock(mutex_);
  assigned_.splice(assigned_.end(), clients, clients.begin());
  size_.fetch_add(1, std::memory_order_relaxed);
  if (posted_) return;
  posted_ = shared_from_this();
  lock.unlock();
  ext::post(loop_, *this);
}

Shard::Clients Shard::withdraw() noexcept {
  const std::lock_guard lock(mutex_);
  size_.fetch_sub(assigned_.size(), std::memory_order_relaxed);
  return std::exchange(assigned_, {});
}

void Shard::open_assigned() noexcept {
  if (site_ == nullptr && !draining_) return;  // `run` will.
  std::unique_lock lock(mutex_);
  Clients clients = std::exchange(assigned_, {});
  lock.unlock();
  if (draining_) return;  // The site may have gone, and nothing counts any more.
  if (!clients.empty() && fallback_ && !has_poller()) {
    size_.fetch_sub(clients.size(), std::memory_order_relaxed);
    while (!clients.empty()) fallback_->assign(clients);
  }
  for (auto& [fd, peer] : clients) open(std::move(fd), peer);
}

void Shard::adopt(io::Fd fd, const Address& peer) noexcept {
  if (site_ == nullptr || draining_) return;
  size_.fetch_add(1, std::memory_order_relaxed);
  site_->connections.add(1);
  open(std::move(fd), peer);
}

void Shard::open(io::Fd fd, const Address& peer) noexcept {
  try {
    h1::Connection::open(*this, std::move(fd), peer);
  } catch (...) {
    count_closed();
    report_error("http connection from " + peer.text(), std::current_exception());
  }
}

void Shard::count_closed() noexcept {
  size_.fetch_sub(1, std::memory_order_relaxed);
  site_->connections.add(-1);
}

void Shard::drain() noexcept {
  draining_ = true;
  for (Member& member : members_) member.drain();
  check_drained();
}

void Shard::remove(Member& member) noexcept {
  if (member.unlink()) count_closed();
  check_drained();
}

void Shard::check_drained() noexcept {
  if (draining_ && members_.empty()) drained_.set_value();
}

}  // namespace weft::http
