#include "simulated/endpoint.hpp"

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <utility>

#include "socket_calls.hpp"

namespace weft::io::simulated {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// Linux's defaults.
constexpr auto handshake_retry = 1s;
constexpr auto handshake_limit = 127s;
constexpr auto shortest_retry = 200ms;
constexpr auto longest_retry = 120s;
constexpr auto retransmission_limit = 924s;
constexpr std::size_t largest_buffer = std::size_t{4} << 20;
constexpr std::size_t ethernet_segment = 1460;
constexpr std::size_t largest_segment = std::size_t{64} << 10;

constexpr auto keep_alive_limit = keep_alive_idle + keep_alive_probes * keep_alive_interval;

/// From 4 to 256 KiB. Like the kernel's, it is larger if the link needs that to stay busy.
std::size_t choose_buffer_size(ext::Simulation& simulation, const testing::LinkOptions& link) {
  const std::size_t chosen = std::size_t{4096} << (simulation.chaos() ? simulation.choose(7) : 6);
  const std::chrono::duration<double> round_trip = 2 * (link.latency.length() + link.jitter.length());
  const double needed = 2 * round_trip.count() * static_cast<double>(link.bandwidth);
  return std::max(chosen, static_cast<std::size_t>(std::min(needed, double{largest_buffer})));
}

/// A millisecond's worth saves events. But a share of packets means packets of the usual size.
std::size_t segment_size(const testing::LinkOptions& link) noexcept {
  if (link.loss > 0 || link.resets > 0) return ethernet_segment;
  return std::clamp<std::uint64_t>(link.bandwidth / 1000, ethernet_segment, largest_segment);
}

}  // namespace

struct Endpoint::Pair {
  Pair(Network& network, const Side& client_side, const Side& server_side)
      : client(network, client_side, server_side, &server),
        server(network, server_side, client_side, &client) {}

  Endpoint client;
  Endpoint server;
};

Endpoint::Endpoint(Network& network, const Side& own, const Side& other, Endpoint* peer)
    : network_(network),
      host_(own.host),
      address_(own.address),
      link_(own.address.path.empty() ? network.link(own.host, other.host) : network.local_link()),
      peer_(peer),
      buffer_size_(choose_buffer_size(network.simulation(), link_.options)) {
  network.observe(*this);
}

std::shared_ptr<Endpoint> Endpoint::connect(Network& network, const Side& client_side,
                                            const Side& server_side, Acceptor acceptor) {
  const auto pair = std::make_shared<Pair>(network, client_side, server_side);
  std::shared_ptr<Endpoint> client(pair, &pair->client);
  client->self_ = client;
  pair->server.self_ = std::shared_ptr<Endpoint>(pair, &pair->server);
  pair->server.acceptor_ = std::move(acceptor);
  client->state_ = State::connecting;
  client->record("opens");
  client->emit(Kind::syn);
  return client;
}

void Endpoint::attach(Readiness& readiness) noexcept {
  readiness_ = &readiness;
  if (input_ended_ || state_ == State::closed) signal(EPOLLRDHUP);
}

int Endpoint::handshake_result() noexcept {
  if (state_ != State::closed) return state_ == State::connecting ? -EALREADY : 0;
  return error_ != 0 ? -std::exchange(error_, 0) : -ECONNABORTED;
}

// A Unix socket has no buffer of its own.
std::size_t Endpoint::send_room() const noexcept {
  return (is_local() ? window_end_ : acknowledged_ + buffer_size_) - written_;
}

ssize_t Endpoint::send(std::span<const iovec> pieces) {
  if (error_ != 0) return -std::exchange(error_, 0);
  if (state_ == State::closed || output_ended_ || (is_local() && peer_->orphaned_)) return -EPIPE;
  std::size_t offered = 0;
  for (const iovec& piece : pieces) offered += piece.iov_len;
  if (offered == 0) return 0;
  awaits_room_ = send_room() == 0;
  if (awaits_room_) return -EAGAIN;
  const std::size_t count = network_.shorten(std::min(offered, send_room()));
  for (std::size_t left = count; const iovec& piece : pieces) {
    const std::size_t part = std::min(left, piece.iov_len);
    peer_->input_.append(static_cast<const char*>(piece.iov_base), part);
    left -= part;
  }
  written_ += count;
  send_written();
  return static_cast<ssize_t>(count);
}

ssize_t Endpoint::receive(std::span<char> room) {
  if (unread() == 0) {
    if (input_ended_) return 0;
    return state_ == State::closed ? -std::exchange(error_, 0) : -EAGAIN;
  }
  const std::size_t count = network_.shorten(std::min(unread(), room.size()));
  input_start_ += input_.copy(room.data(), count, input_start_);
  read_ += count;
  if (2 * input_start_ >= input_.size()) input_.erase(0, std::exchange(input_start_, 0));
  // A read that is cut short must look as if the rest had come just after it.
  if (unread() > 0 && count < room.size()) signal(EPOLLIN);
  if (state_ == State::open && !input_ended_ && read_ + buffer_size_ / 2 >= advertised_) emit(Kind::data);
  return static_cast<ssize_t>(count);
}

int Endpoint::end_output() {
  if (state_ != State::open) return is_local() ? 0 : -ENOTCONN;
  if (!output_ended_) record(orphaned_ ? "closes" : "half-closes");
  if (!std::exchange(output_ended_, true)) ++written_;
  send_written();
  return 0;
}

void Endpoint::close(bool resets) {
  readiness_ = nullptr;
  orphaned_ = true;
  if (state_ == State::connecting) {
    record("gives up");
    fail(0);
  } else if (state_ == State::open && ((resets && !is_local()) || unread() > 0)) {
    abort();
  } else if (state_ == State::open) {
    end_output();
  }
}

void Endpoint::set_timer(TimePoint Endpoint::* due, TimePoint when, void (Endpoint::*action)()) {
  if (when >= this->*due) return;
  this->*due = when;
  network_.at(when, [self = self_.lock(), due, when, action] {
    if ((*self).*due != when) return;
    (*self).*due = never;
    ((*self).*action)();
  });
}

void Endpoint::emit(Kind kind, std::size_t size) {
  sent_ += size;
  advertised_ = read_ + buffer_size_;
  in_flight_.push_back({.kind = kind,
                        .fin = output_ended_ && sent_ == written_,
                        .end = sent_,
                        .acknowledged = received_,
                        .window_end = advertised_,
                        .trip = network_.transmit(link_, size)});
  set_timer(&Endpoint::delivery_due_, in_flight_.front().trip.arrival, &Endpoint::deliver);
}

void Endpoint::send_written() {
  // A FIN needs no room at the peer.
  const std::uint64_t end = std::min(written_, window_end_ + (output_ended_ && written_ - 1 <= window_end_));
  while (sent_ < end) emit(Kind::data, std::min<std::uint64_t>(end - sent_, segment_size(link_.options)));
}

void Endpoint::deliver() {
  while (!in_flight_.empty()) {
    const Segment segment = in_flight_.front();
    if (segment.trip.arrival > now())
      return set_timer(&Endpoint::delivery_due_, segment.trip.arrival, &Endpoint::deliver);
    if (!network_.arrives(link_, peer_->host_)) return retransmit();
    if (state_ == State::open && !is_finished() && network_.draw(link_.options.resets)) {
      record("sees the network reset");
      for (Endpoint* end : {this, peer_}) {
        end->in_flight_.clear();
        end->on_reset();
      }
      return;
    }
    if (!peer_->on_segment(segment)) return retransmit();
    in_flight_.pop_front();
    losses_ = 0;
  }
}

void Endpoint::retransmit() {
  if (state_ == State::closed) {
    in_flight_.clear();
    return peer_->watch_peer();
  }
  const bool shakes_hands = state_ != State::open;
  if (shakes_hands && now() >= heard_ + handshake_limit) return time_out();
  if (losses_ == 0) record("loses a packet of");
  const nanoseconds round_trip = link_.options.latency.length() + peer_->link_.options.latency.length();
  nanoseconds pause = shakes_hands ? handshake_retry : shortest_retry + round_trip;
  pause = std::min<nanoseconds>(pause * (1 << std::min(losses_, 10)), longest_retry);
  // The acknowledgements of three later segments tell of the loss sooner.
  if (losses_++ == 0 && in_flight_.size() > 3 && link_.works() && peer_->host_.up) pause = round_trip;
  TimePoint& arrival = in_flight_.front().trip.arrival;
  arrival = now() + pause;
  set_timer(&Endpoint::delivery_due_, arrival, &Endpoint::deliver);
  watch_peer();
}

// It leaves the sender's queue alone.
bool Endpoint::on_segment(const Segment& segment) {
  heard_ = now();
  if (segment.kind == Kind::syn) {
    window_end_ = segment.window_end;
    return on_syn();
  }
  if (segment.kind == Kind::reset) {
    on_reset();
  } else if (state_ == State::closed) {
    if (in_flight_.empty()) emit(Kind::reset);
  } else if (segment.kind == Kind::syn_ack) {
    state_ = State::open;
    window_end_ = segment.window_end;
    emit(Kind::data);
    signal(EPOLLOUT);
  } else if (std::exchange(state_, State::open) == State::accepting && !enqueue_(self_.lock())) {
    abort();
  } else {
    on_data(segment);
  }
  return true;
}

bool Endpoint::on_syn() {
  const Admission admission = acceptor_(enqueue_);
  if (admission == Admission::accepted) {
    state_ = State::accepting;
    error_ = 0;
    emit(Kind::syn_ack);
  } else if (admission == Admission::refused) {
    record("has no listener for");
    emit(Kind::reset);
  }
  return admission != Admission::dropped;
}

void Endpoint::on_data(const Segment& segment) {
  assert(segment.end >= received_ && segment.acknowledged <= sent_);
  acknowledged_ = segment.acknowledged;
  window_end_ = segment.window_end;
  if (segment.end > received_) {
    received_ = segment.end;
    input_ended_ = segment.fin;
    assert(unread() <= buffer_size_);
    if (orphaned_ && unread() > 0) return abort();
    emit(Kind::data);
    signal(input_ended_ ? EPOLLIN | EPOLLRDHUP : EPOLLIN);
  }
  send_written();
  if (awaits_room_ && send_room() >= std::min(buffer_size_, peer_->buffer_size_) / 3) {
    awaits_room_ = false;
    signal(EPOLLOUT);
  }
}

void Endpoint::on_reset() {
  if (state_ == State::connecting) {
    fail(ECONNREFUSED);
  } else if (state_ != State::closed) {
    fail(input_ended_ ? EPIPE : ECONNRESET);
  }
}

bool Endpoint::is_finished() const noexcept {
  return unacknowledged() == 0 && (orphaned_ || (output_ended_ && input_ended_));
}

// Keep-alive probes are simulated only from the moment when one might fail. All earlier ones were answered.
void Endpoint::watch_peer() {
  if (state_ == State::connecting)
    set_timer(&Endpoint::probe_due_, std::min(now() + handshake_retry, heard_ + handshake_limit),
              &Endpoint::repeat_syn);
  if (state_ != State::open || is_local() || is_finished() || probe_due_ != never) return;
  heard_ = now() - (now() - heard_) % keep_alive_idle;
  set_timer(&Endpoint::probe_due_, heard_ + keep_alive_idle, &Endpoint::probe_peer);
}

void Endpoint::probe_peer() {
  if (state_ != State::open || is_finished()) return;
  const bool is_answered = link_.works() && peer_->link_.works() && peer_->host_.up;
  if (is_answered && peer_->state_ != State::closed) return;
  const TimePoint limit = heard_ + (unacknowledged() > 0 ? retransmission_limit : keep_alive_limit);
  if (is_answered && peer_->in_flight_.empty()) {
    peer_->emit(Kind::reset);
  } else if (now() >= limit) {
    return time_out();
  }
  set_timer(&Endpoint::probe_due_, now() + keep_alive_interval, &Endpoint::probe_peer);
}

// The SYN has arrived, but its answer may have been lost for good.
void Endpoint::repeat_syn() {
  if (state_ != State::connecting) return watch_peer();
  if (!in_flight_.empty() || peer_->state_ != State::closed || !peer_->in_flight_.empty()) return;
  now() >= heard_ + handshake_limit ? time_out() : emit(Kind::syn);
}

void Endpoint::time_out() {
  record("times out on");
  fail(ETIMEDOUT);
  peer_->watch_peer();
}

void Endpoint::on_crash(const Host& host) {
  if (&host == &peer_->host_) watch_peer();
  if (&host == &host_ && state_ != State::closed) fail(ECONNABORTED);
}

void Endpoint::abort() {
  record("resets");
  fail(0);
  emit(Kind::reset);
}

void Endpoint::fail(int error) {
  state_ = State::closed;
  error_ = error;
  // Segments that are on the wire still arrive, unless they are behind a lost one.
  if (std::exchange(losses_, 0) > 0) in_flight_.clear();
  while (!in_flight_.empty() && in_flight_.back().trip.departure > now()) in_flight_.pop_back();
  signal(EPOLLHUP);
}

void Endpoint::signal(std::uint32_t events) noexcept {
  if (readiness_ != nullptr) readiness_->signal(events);
}

void Endpoint::record(const char* what) const {
  const Endpoint& server = acceptor_ ? *this : *peer_;
  const auto name = [](const Endpoint& end) {
    return end.host_.name + ':' + std::to_string(end.address_.port);
  };
  const std::string connection =
      is_local() ? "at " + address_.path_text() : name(*server.peer_) + " -> " + name(server);
  network_.simulation().record(host_, what + (" the connection " + connection));
}

}  // namespace weft::io::simulated
