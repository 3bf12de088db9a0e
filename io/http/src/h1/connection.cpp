// A connection's events, time limits and end.
#include "h1/connection.hpp"

#include <weft/errors.hpp>

#include "h1/exchange.hpp"

namespace weft::http::h1 {
namespace {

/// How many pipelined requests are served before other connections and timers have their turn.
constexpr int requests_per_turn = 64;

/// Many clients read nothing until they have sent everything, so a client that goes on sending after the last
/// response gets more time: two minutes in all, by default.
constexpr int linger_renewals = 23;

}  // namespace

Http1Connection::Http1Connection(ServerWorker& worker, io::Fd fd, const Address& peer) noexcept
    : ServerTransport(worker, std::move(fd), peer),
      Runnable([](Runnable& self) noexcept { static_cast<Http1Connection&>(self).process(); }),
      Alarm([](Alarm& self) noexcept { static_cast<Http1Connection&>(self).check_time(); }) {
  set_referenced(false);
  awaits_tls_ = options().tls.has_value();
}

Http1Connection::~Http1Connection() {
  protocol_.reset();
  worker().remove(*this);
}

void Http1Connection::open(ServerWorker& worker, io::Fd fd, const Address& peer) {
  std::unique_ptr<Http1Connection> unattached(new Http1Connection(worker, std::move(fd), peer));
  unattached->attach();
  Http1Connection& connection = *unattached.release();
  worker.add(connection);
  connection.set_read_timeout(ReadTimeout::head);
  connection.go_idle();
}

void Http1Connection::schedule_processing() noexcept {
  if (processing_) return;
  processing_ = true;
  ext::schedule(*this, ext::Queue::io);
}

void Http1Connection::process() noexcept {
  try {
    for (int served = 1; serve_one(); ++served) {
      if (input().empty() && !input_ended()) break;
      if (served == requests_per_turn || !ext::spend_budget()) return ext::schedule(*this, ext::Queue::io);
    }
  } catch (...) {
    report_error("http connection from " + peer().text(), std::current_exception());
    close();
  }
  processing_ = false;
  if (phase_ == ConnectionPhase::upgrading) [[unlikely]] {
    start_protocol();
  } else if (transport_closed_) {
    delete this;
  } else {
    go_idle();
  }
}

/// No request can be served now. Decides what to wait for, or ends the connection.
void Http1Connection::go_idle() noexcept {
  if (closing()) return;
  if (aborted_ || input_error() != 0) return close();
  if (phase_ == ConnectionPhase::serving && is_between_requests() &&
      (input_ended() || (worker().draining() && !worker().server().may_have_successor()))) {
    phase_ = ConnectionPhase::finishing;
    client_done_ = output().empty() && !unread_body_;
  }
  if (phase_ != ConnectionPhase::serving) return finish();
  receive_up_to(input_needed());
  if (!output().empty()) {
    set_read_timeout(ReadTimeout::none);  // The stall limit applies instead.
  } else if (timeout_ != ReadTimeout::head) {
    set_read_timeout(input().empty() ? ReadTimeout::idle : ReadTimeout::head);
  }
}

void Http1Connection::finish() noexcept {
  if (!input().empty()) client_done_ = false;
  input().clear();
  receive_up_to(high_water);
  if (!output().empty()) return set_read_timeout(ReadTimeout::none);
  if (client_done_ || input_ended()) return close();
  set_read_timeout(ReadTimeout::none);
  linger({.timeout = worker().server().linger_time(), .renewals = worker().draining() ? 0 : linger_renewals});
}

void Http1Connection::set_read_timeout(ReadTimeout timeout) noexcept {
  if (std::exchange(timeout_, timeout) == timeout) return;
  switch (timeout) {
    case ReadTimeout::none: return;
    case ReadTimeout::idle: deadline_ = worker().idle_timeout().from_now(); break;
    case ReadTimeout::head: deadline_ = options().header_timeout.from_now(); break;
  }
  if (!armed() || deadline_ < deadline()) arm(deadline_);
}

void Http1Connection::check_time() noexcept {
  if (timeout_ == ReadTimeout::none || closing()) return;
  if (now() < deadline_) return arm(deadline_);
  // If the loop was held up, what the client sent in time may be unread, so `process` decides after a poll.
  expired_ = true;
  schedule_processing();
}

void Http1Connection::switch_protocol(std::unique_ptr<Protocol> protocol) noexcept {
  protocol_ = std::move(protocol);
  phase_ = ConnectionPhase::upgrading;
  timeout_ = ReadTimeout::none;
  disarm();
}

void Http1Connection::start_protocol() noexcept {
  phase_ = ConnectionPhase::upgraded;
  protocol_->start();
  if (worker().draining()) protocol_->drain();
  if (aborted_) protocol_->abort();
  if (transport_closed_) protocol_->on_closed();
}

void Http1Connection::on_input() noexcept {
  if (phase_ == ConnectionPhase::upgraded) return protocol_->on_input();
  if (exchange_ != nullptr) return exchange_->forward_events();
  schedule_processing();
}

void Http1Connection::on_output() noexcept {
  if (phase_ == ConnectionPhase::upgraded) return protocol_->on_output();
  if (output_error() != 0) close();
  if (exchange_ != nullptr) return exchange_->forward_events();
  if (closing()) return;
  if (!input().empty() || input_ended()) {
    schedule_processing();
  } else if (!processing_) {
    go_idle();
  }
}

void Http1Connection::on_closed() noexcept {
  if (phase_ == ConnectionPhase::upgraded) return protocol_->on_closed();
  if (processing_) {
    transport_closed_ = true;
  } else {
    delete this;
  }
}

void Http1Connection::drain() noexcept {
  if (phase_ == ConnectionPhase::upgraded) return protocol_->drain();
  if (timeout_ == ReadTimeout::idle) timeout_ = ReadTimeout::none;  // It starts again, and is shorter.
  exchange_ != nullptr ? exchange_->forward_events() : schedule_processing();
}

void Http1Connection::abort() noexcept {
  if (phase_ == ConnectionPhase::upgraded) return protocol_->abort();
  aborted_ = true;
  exchange_ != nullptr ? exchange_->call().cancel() : close();
}

}  // namespace weft::http::h1
