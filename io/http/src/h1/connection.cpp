// A connection's events, time limits and end.
#include "h1/connection.hpp"

#include <weft/errors.hpp>

#include "h1/exchange.hpp"

namespace weft::http::h1 {
namespace {

/// How many pipelined requests are served before other connections and timers have their turn.
constexpr int requests_in_turn = 64;

/// Many clients read nothing until they have sent everything, so a client that goes on sending after the last
/// response gets more time: two minutes in all, by default.
constexpr int linger_renewals = 23;

}  // namespace

Connection::Connection(Shard& shard, io::Fd fd, const Address& peer) noexcept
    : Wire(shard, std::move(fd), peer),
      Runnable([](Runnable& self) noexcept { static_cast<Connection&>(self).work(); }),
      Alarm([](Alarm& self) noexcept { static_cast<Connection&>(self).check_time(); }) {
  set_referenced(false);
  awaits_tls_ = options().tls.has_value();
}

Connection::~Connection() {
  protocol_.reset();
  shard().remove(*this);
}

void Connection::open(Shard& shard, io::Fd fd, const Address& peer) {
  std::unique_ptr<Connection> unattached(new Connection(shard, std::move(fd), peer));
  unattached->attach();
  Connection& connection = *unattached.release();
  shard.add(connection);
  connection.await_client(Awaited::head);
  connection.rest();
}

void Connection::wake() noexcept {
  if (working_) return;
  working_ = true;
  ext::schedule(*this, ext::Queue::io);
}

void Connection::work() noexcept {
  try {
    for (int served = 1; serve_one(); ++served) {
      if (input().empty() && !input_ended()) break;
      if (served == requests_in_turn || !ext::spend_budget()) return ext::schedule(*this, ext::Queue::io);
    }
  } catch (...) {
    report_error("http connection from " + peer().text(), std::current_exception());
    close();
  }
  working_ = false;
  if (phase_ == Phase::leaving) [[unlikely]] {
    start_protocol();
  } else if (released_) {
    delete this;
  } else {
    rest();
  }
}

/// Nothing can be served now: decides what to wait for.
void Connection::rest() noexcept {
  if (closing()) return;
  if (aborted_ || input_error() != 0) return close();
  if (phase_ == Phase::serving && is_between_requests() && (input_ended() || shard().draining())) {
    phase_ = Phase::finishing;
    client_done_ = output().empty() && !leftover_;
  }
  if (phase_ != Phase::serving) return finish();
  receive_up_to(input_needed());
  if (!output().empty()) {
    await_client(Awaited::nothing);  // The stall limit applies instead.
  } else if (awaited_ != Awaited::head) {
    await_client(input().empty() ? Awaited::request : Awaited::head);
  }
}

void Connection::finish() noexcept {
  if (!input().empty()) client_done_ = false;
  input().clear();
  receive_up_to(high_water);
  if (!output().empty()) return await_client(Awaited::nothing);
  if (client_done_ || input_ended()) return close();
  await_client(Awaited::nothing);
  linger({.timeout = shard().site().linger_time(), .renewals = shard().draining() ? 0 : linger_renewals});
}

void Connection::await_client(Awaited awaited) noexcept {
  if (std::exchange(awaited_, awaited) == awaited) return;
  switch (awaited) {
    case Awaited::nothing: return;
    case Awaited::request: deadline_ = options().idle_timeout.from_now(); break;
    case Awaited::head: deadline_ = options().header_timeout.from_now(); break;
  }
  if (!armed() || deadline_ < deadline()) arm(deadline_);
}

void Connection::check_time() noexcept {
  if (awaited_ == Awaited::nothing || closing()) return;
  if (now() < deadline_) return arm(deadline_);
  // If the loop was held up, what the client sent in time may be unread, so `work` decides after a poll.
  expired_ = true;
  wake();
}

void Connection::hand_over(std::unique_ptr<Protocol> protocol) noexcept {
  protocol_ = std::move(protocol);
  phase_ = Phase::leaving;
  awaited_ = Awaited::nothing;
  disarm();
}

void Connection::start_protocol() noexcept {
  phase_ = Phase::left;
  protocol_->start();
  if (shard().draining()) protocol_->drain();
  if (aborted_) protocol_->abort();
  if (released_) protocol_->on_closed();
}

void Connection::on_input() noexcept {
  if (phase_ == Phase::left) return protocol_->on_input();
  if (exchange_ != nullptr) return exchange_->notice();
  wake();
}

void Connection::on_output() noexcept {
  if (phase_ == Phase::left) return protocol_->on_output();
  if (output_error() != 0) close();
  if (exchange_ != nullptr) return exchange_->notice();
  if (closing()) return;
  if (!input().empty() || input_ended()) {
    wake();
  } else if (!working_) {
    rest();
  }
}

void Connection::on_closed() noexcept {
  if (phase_ == Phase::left) return protocol_->on_closed();
  if (working_) {
    released_ = true;
  } else {
    delete this;
  }
}

void Connection::drain() noexcept {
  if (phase_ == Phase::left) return protocol_->drain();
  exchange_ != nullptr ? exchange_->notice() : wake();
}

void Connection::abort() noexcept {
  if (phase_ == Phase::left) return protocol_->abort();
  aborted_ = true;
  exchange_ != nullptr ? exchange_->call().cancel() : close();
}

}  // namespace weft::http::h1
