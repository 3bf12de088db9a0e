// How a stream's request gets to its handler.
#include "http/h2/exchange.hpp"

#include <algorithm>

#include "http/message/limits.hpp"

namespace weft::http::h2 {

Exchange::Exchange(Session& session, std::int32_t stream) noexcept
    : Runnable([](Runnable& self) noexcept { static_cast<Exchange&>(self).work(); }),
      session_(session),
      stream_(stream),
      head_(session.site().options.max_header_size),
      request_(session.wire().peer()),
      last_moved_(session.present()) {}

void Exchange::on_head(bool is_last) {
  request_ended_ = is_last;
  last_moved_ = session_.present();
  try {
    head_.finish(request_);
    route(is_last);
  } catch (const Error& error) {
    refuse(error);
  }
}

void Exchange::route(bool is_last) {
  Site& site = session_.site();
  request_.set_secure(session_.wire().secure());
  endpoint_ = &site.admit(request_, head_.length().value_or(0));
  owes_invitation_ = head_.expects_continue();
  if (is_last || site.refuses_unread(*endpoint_, owes_invitation_)) return start();
  if (endpoint_->route.options.stream_body) {
    inflow_ = Inflow::open(*this, site.options.stall_timeout);
    request_.set_inflow(*inflow_);
    return start();
  }
  phase_ = Phase::body;
  ticket_ = Ticket(site);
  invite_body();
}

void Exchange::invite_body() {
  if (!std::exchange(owes_invitation_, false) || request_ended_ || closed_) return;
  submit_continue(session_.library(), stream_);
  session_.wake();
}

void Exchange::on_data(std::string_view data) {
  if (inflow_) {
    received_.append(data);
    return inflow_->notify();
  }
  check(nghttp2_session_consume_stream(session_.library(), stream_, data.size()));
  if (phase_ != Phase::body) return;
  last_moved_ = session_.present();
  const std::size_t limit = session_.site().options.max_body_size;
  if (data.size() > limit - received_.size()) return refuse(body_too_large(limit));
  received_.append(data);
  expect_rest(received_, head_.length().value_or(0));
}

void Exchange::on_body_end() {
  request_ended_ = true;
  if (inflow_) return inflow_->notify();
  if (phase_ != Phase::body) return;
  request_.set_body(received_.take(received_.size()));
  start();
}

std::optional<Bytes> Exchange::take() {
  invite_body();
  Bytes piece = received_.take(received_.size());
  if (piece.empty()) {
    if (request_ended_) return std::nullopt;
    if (closed_) throw cut_short();
  } else if (!request_ended_ && !closed_) {
    check(nghttp2_session_consume_stream(session_.library(), stream_, piece.size()));
    session_.wake();
  }
  return piece;
}

void Exchange::refuse(const Error& error) {
  phase_ = Phase::done;
  ticket_ = {};
  received_.clear();
  send_whole(error.response());
}

void Exchange::start() noexcept {
  phase_ = Phase::queued;
  ext::schedule(*this, ext::Queue::io);
}

void Exchange::work() noexcept {
  if (!closed_) {
    phase_ = Phase::running;
    Site& site = session_.site();
    // Requests that were read together were all routed before any of them could count as in flight.
    const bool refused = !ticket_ && site.is_full();
    Call call(site, refused ? site.routes.overloaded() : *endpoint_, std::move(ticket_));
    call_ = &call;
    notice();
    try {
      call.run(request_, *this);
    } catch (...) {
      session_.fail(std::current_exception());
    }
    call_ = nullptr;
  }
  phase_ = Phase::done;
  if (inflow_) std::exchange(inflow_, {})->detach();
  session_.wake();
  if (closed_) return session_.forget(*this);
  // The connection goes on taking requests, so nothing else would bound what a client leaves unread.
  if (!has_room()) ticket_ = Ticket(session_.site());
  // A client may not look at the response until it has sent what nobody will read.
  if (!request_ended_) nghttp2_session_consume_stream(session_.library(), stream_, received_.size());
  received_.clear();
}

void Exchange::notice() noexcept {
  if (call_ == nullptr) return;
  if (closed_) call_->client_lost();
  if (session_.wire().shard().draining()) call_->drain();
}

void Exchange::abort() noexcept {
  closed_ = true;
  if (call_ != nullptr) call_->cancel();
}

void Exchange::on_stream_closed() noexcept {
  closed_ = true;
  if (phase_ != Phase::queued && phase_ != Phase::running) return session_.forget(*this);
  unsent_.clear();
  notice();
  if (call_ != nullptr) call_->resume();
  if (inflow_) inflow_->notify();
}

TimePoint Exchange::deadline() const noexcept {
  const ServerOptions& options = session_.site().options;
  if (phase_ == Phase::head) return options.header_timeout.after(last_moved_);
  if (phase_ == Phase::body) return options.stall_timeout.after(last_moved_);
  if (closed_ || starved_) return never;
  // With its own window open it waits behind other streams, or for the socket, which has its own limit.
  nghttp2_session* const library = session_.library();
  if (nghttp2_session_get_stream_remote_window_size(library, stream_) <= 0) {
    return options.stall_timeout.after(last_moved_);
  }
  if (nghttp2_session_get_remote_window_size(library) > 0) return never;
  return options.stall_timeout.after(std::max(last_moved_, session_.last_sent()));
}

void Exchange::time_out() { phase_ == Phase::body ? refuse(body_stalled()) : reset(NGHTTP2_CANCEL); }

}  // namespace weft::http::h2
