#include "client/origin.hpp"

#include <weft/ext/loop.hpp>

#include "client/connection_pool.hpp"

namespace weft::http::client {

Origin::Origin(ConnectionPool& pool, std::shared_ptr<const Dialer> dialer) noexcept
    : pool_(pool), dialer_(std::move(dialer)), expects_http2_(dialer_->offers_http2()) {}

void Origin::submit(Transfer& transfer, bool again) noexcept {
  again ? queue_.push_front(transfer) : queue_.push_back(transfer);
  dispatch();
}

void Origin::withdraw(Transfer& transfer) noexcept {
  transfer.unlink();
  if (!std::exchange(transfer.dialing, false)) return;
  --dials_;
  transfer.dial.future().cancel();
  dispatch();
}

void Origin::add(ClientConnection& connection) noexcept {
  connections_.push_back(connection);
  ++count_;
}

void Origin::offer(ClientConnection& connection) noexcept {
  with_room_.push_front(connection);
  dispatch();
}

void Origin::remove(ClientConnection& connection) noexcept {
  connection.ext::Link<InOrigin>::unlink();
  --count_;
  dispatch();
}

void Origin::close_idle() noexcept {
  for (auto rest = with_room_.begin(); rest != with_room_.end();) {
    ClientConnection& connection = *rest;
    ++rest;
    if (connection.is_unused()) connection.shut_unused();
  }
}

void Origin::close(const TransferFailure& failure) noexcept {
  while (!queue_.empty()) queue_.front().fail(failure);
  while (!connections_.empty()) connections_.front().shut(failure, Loss::final);
}

void Origin::dispatch() noexcept {
  // Starting a transfer may change the connections and the queue, which leads back here.
  if (queue_.empty() || std::exchange(dispatching_, true)) return;
  while (!queue_.empty()) {
    if (ClientConnection* connection = connection_for(queue_.front())) {
      queue_.pop_front()->start(*connection);
    } else if (may_dial()) {
      start_dial(*queue_.pop_front());
    } else {
      break;
    }
  }
  dispatching_ = false;
}

ClientConnection* Origin::connection_for(const Transfer& transfer) noexcept {
  constexpr std::chrono::milliseconds moment(1);
  while (!with_room_.empty()) {
    ClientConnection& connection = with_room_.front();
    // A busy loop may not have seen the server close. That is worth a system call if there is no second try.
    const bool doubtful =
        !transfer.is_repeatable() && connection.is_unused() && now() - connection.unused_since() > moment;
    if (!doubtful || !connection.peer_has_closed()) return &connection;
    connection.shut_unused();
  }
  return nullptr;
}

bool Origin::may_dial() const noexcept {
  return count_ + dials_ < pool_.options().max_connections_per_host && (dials_ == 0 || !expects_http2_);
}

void Origin::start_dial(Transfer& transfer) noexcept {
  // The transfer outlives its task. This origin does for as long as the transfer is `dialing`.
  auto run = [this, &transfer, dialer = dialer_] {
    try {
      Dialed dialed = dialer->dial();
      if (transfer.dialing) on_dialed(transfer, std::move(dialed));
    } catch (const DialError& error) {
      if (transfer.dialing) on_dial_failed(transfer, {error.cause, error.what()});
    } catch (const std::exception& error) {
      if (transfer.dialing) on_dial_failed(transfer, {Cause::connect, error.what()});
    } catch (const Cancelled&) {
      if (transfer.dialing) on_dial_failed(transfer, {Cause::connect, "the runtime is stopping"});
    }
  };
  try {
    transfer.dial = spawn_on(ext::index_of(*ext::current_loop()),
                             {.name = "http connect", .await_stack = true}, std::move(run));
    transfer.dialing = true;
    ++dials_;
  } catch (const std::exception& error) {
    transfer.fail({Cause::connect, error.what()});
  }
}

void Origin::on_dialed(Transfer& transfer, Dialed dialed) {
  ClientConnection& connection =
      (dialed.http2 ? make_http2_connection : make_http1_connection)(*this, std::move(dialed.stream));
  expects_http2_ = dialed.http2;
  transfer.dialing = false;
  --dials_;
  transfer.start(connection);
  connection.begin();
  dispatch();
}

void Origin::on_dial_failed(Transfer& transfer, const TransferFailure& failure) noexcept {
  transfer.dialing = false;
  --dials_;
  transfer.fail(failure);
  // These were waiting for the same connection.
  while (expects_http2_ && count_ == 0 && !queue_.empty()) queue_.front().fail(failure);
  dispatch();
}

}  // namespace weft::http::client
