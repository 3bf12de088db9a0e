// How a stream's request gets to its handler.
#include "h2/exchange.hpp"

#include <algorithm>
#include <new>

#include "message/limits.hpp"

namespace weft::http::h2 {

Exchange::Exchange(Session& session, std::int32_t stream) noexcept
    : Runnable([](Runnable& self) noexcept { static_cast<Exchange&>(self).work(); }),
      session_(session),
      stream_(stream),
      head_(session.site().options.max_header_size),
      request_(session.wire().peer()),
      charge_(*session.site().budget),
      last_moved_(session.present()) {}

void Exchange::on_head(bool is_last) {
  request_ended_ = is_last;
  last_moved_ = session_.present();
  try {
    head_.finish(request_);
    if (session_.has_withheld(stream_))
      throw Error(431, "the headers, or one of them, are too long for HTTP/2");
    request_.set_secure(session_.wire().secure());
    endpoint_ = &session_.site().admit(request_, head_.length().value_or(0));
  } catch (const Error& error) {
    phase_ = Phase::done;
    send_whole(error.response());
    return request_.release();
  }
  owes_invitation_ = head_.expects_continue();
  phase_ = Phase::queued;
  ext::schedule(*this, ext::Queue::io);
}

void Exchange::invite_body() {
  if (!std::exchange(owes_invitation_, false) || request_ended_ || closed_) return;
  submit_continue(session_.library(), stream_);
  session_.wake();
}

void Exchange::on_data(std::string_view data) {
  arrived_ += data.size();
  if (gathering_ && arrived_ <= charge_.amount()) [[likely]] {
    // The body has been charged in full. So it needs no more checks, and its reader sleeps until its end.
    received_.append(data);
    return check(nghttp2_session_consume_stream(session_.library(), stream_, data.size()));
  }
  if (phase_ == Phase::done || refusal_) return reopen_window(data.size());
  if (admit_data(data.size())) received_.append(data);
  if (gathering_ || refusal_) reopen_window(data.size());
  if (inflow_) inflow_->notify();
}

/// Makes room for `count` more bytes of the body, or refuses the body and returns false.
bool Exchange::admit_data(std::size_t count) {
  const bool is_wanted = gathering_ || !endpoint_->refuses;
  const std::size_t size = received_.size() + count;
  const std::size_t expected =
      is_wanted && !request_.is_streamed() ? std::max<std::size_t>(head_.length().value_or(0), size) : size;
  if (is_wanted && arrived_ > request_.body_limit()) {
    refuse_body(body_too_large(request_.body_limit()));
  } else if (expected > Budget::small && size > charge_.amount() && !charge_.cover(size, expected)) {
    refuse_body(no_memory());
  } else {
    reserve_whole(received_, size, expected);
  }
  return !refusal_;
}

void Exchange::on_body_end() noexcept {
  request_ended_ = true;
  if (inflow_) inflow_->notify();
}

void Exchange::reopen_window(std::size_t size) noexcept {
  if (size == 0 || request_ended_ || closed_) return;
  if (nghttp2_session_consume_stream(session_.library(), stream_, size) != 0)
    session_.fail(std::make_exception_ptr(std::bad_alloc()));
  session_.wake();
}

void Exchange::refuse_body(const Error& error) {
  refusal_ = std::make_exception_ptr(error);
  drop_received();
}

/// A client may not look at the response until it has sent what nobody will read.
void Exchange::drop_received() noexcept {
  if (!gathering_) reopen_window(received_.size());
  received_.clear();
  charge_.resize(0);
}

std::optional<Bytes> Exchange::take() {
  if (refusal_) std::rethrow_exception(refusal_);
  invite_body();
  Bytes piece = received_.take(received_.size());
  charge_.resize(0);
  reopen_window(piece.size());
  if (piece.empty()) {
    if (request_ended_) return std::nullopt;
    if (closed_) throw cut_short();
  }
  return piece;
}

std::optional<Bytes> Exchange::gather() {
  if (refusal_) std::rethrow_exception(refusal_);
  const std::size_t expected = std::max<std::size_t>(head_.length().value_or(0), received_.size());
  if (expected > request_.body_limit()) throw body_too_large(request_.body_limit());
  if (request_ended_) return received_.take(received_.size());
  if (closed_) throw cut_short();
  if (!charge_.cover(received_.size(), expected)) throw no_memory();
  if (!std::exchange(gathering_, true)) reopen_window(received_.size());
  invite_body();
  return std::nullopt;
}

/// What has arrived with the head needs no waiting for.
void Exchange::offer_body() {
  if (request_ended_ && !refusal_ && (received_.empty() || !request_.is_streamed()))
    return request_.set_body(received_.take(received_.size()));
  inflow_ = Inflow::open(*this, session_.site().options.stall_timeout);
  request_.set_inflow(*inflow_);
}

/// Requests that were read together were all routed before any of them could count.
const Endpoint& Exchange::destination() const noexcept {
  const Site& site = session_.site();
  if (site.is_full()) return site.routes.overloaded();
  return session_.is_short_of_memory() ? site.routes.short_of_memory() : *endpoint_;
}

void Exchange::work() noexcept {
  if (!closed_) run();
  phase_ = Phase::done;
  drop_received();
  request_.release();
  if (inflow_) std::exchange(inflow_, {})->detach();
  session_.wake();
  if (closed_) return session_.forget(*this);
  // The connection goes on taking requests, so nothing else would bound what a client leaves unread.
  if (unsent_.size() <= Budget::small) set_backlog(unsent_.size());
  if (is_output_full()) in_flight_.take(session_.site().in_flight);
}

void Exchange::run() noexcept {
  phase_ = Phase::running;
  Call call(session_.site(), destination(), request_);
  call_ = &call;
  notice();
  try {
    offer_body();
    call.run(*this);
  } catch (...) {
    session_.fail(std::current_exception());
  }
  call_ = nullptr;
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
  set_backlog(0);
  notice();
  if (call_ != nullptr) call_->resume();
  if (inflow_) inflow_->notify();
}

TimePoint Exchange::deadline() const noexcept {
  const ServerOptions& options = session_.site().options;
  if (phase_ == Phase::head) return options.header_timeout.after(last_moved_);
  if (lingering_) return session_.site().linger_time().after(last_moved_);
  if (closed_ || starved_) return never;
  // With its own window open it waits behind other streams, or for the socket, which has its own limit.
  nghttp2_session* const library = session_.library();
  if (nghttp2_session_get_stream_remote_window_size(library, stream_) <= 0) {
    return options.stall_timeout.after(last_moved_);
  }
  if (nghttp2_session_get_remote_window_size(library) > 0) return never;
  return options.stall_timeout.after(std::max(last_moved_, session_.last_sent()));
}

void Exchange::time_out() { reset(std::exchange(lingering_, false) ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL); }

void Exchange::linger() noexcept {
  lingering_ = true;
  last_moved_ = session_.present();
}

}  // namespace weft::http::h2
