// How a stream's request gets to its handler.
#include "h2/exchange.hpp"

#include <algorithm>
#include <new>

#include "message/limits.hpp"

namespace weft::http::h2 {

Http2Exchange::Http2Exchange(Http2Session& session, std::int32_t stream) noexcept
    : Runnable([](Runnable& self) noexcept { static_cast<Http2Exchange&>(self).process(); }),
      session_(session),
      stream_(stream),
      head_(session.server().options.max_header_size),
      request_(session.transport().peer()),
      charge_(*session.server().budget),
      last_progress_(session.event_time()) {}

void Http2Exchange::on_head(bool is_last) {
  request_ended_ = is_last;
  last_progress_ = session_.event_time();
  try {
    head_.finish(request_);
    if (session_.has_withheld(stream_))
      throw Error(431, "the headers, or one of them, are too long for HTTP/2");
    session_.transport().describe_security(request_);
    endpoint_ = &session_.server().admit(request_, head_.length().value_or(0));
  } catch (const Error& error) {
    phase_ = ExchangePhase::done;
    send_whole(error.response());
    return request_.release();
  }
  owes_continue_ = head_.expects_continue();
  phase_ = ExchangePhase::queued;
  ext::schedule(*this, ext::Queue::io);
}

void Http2Exchange::send_continue() {
  if (!std::exchange(owes_continue_, false) || request_ended_ || closed_) return;
  send_interim(100, {});
}

void Http2Exchange::on_data(std::string_view data) {
  arrived_ += data.size();
  if (collecting_ && arrived_ <= charge_.amount()) [[likely]] {
    // The body has been charged in full. So it needs no more checks, and its reader sleeps until its end.
    received_.append(data);
    return check(nghttp2_session_consume_stream(session_.nghttp2(), stream_, data.size()));
  }
  if (phase_ == ExchangePhase::done || refusal_) return reopen_window(data.size());
  if (admit_data(data.size())) received_.append(data);
  if (collecting_ || refusal_) reopen_window(data.size());
  if (body_reader_) body_reader_->notify();
}

/// Makes room for `count` more bytes of the body, or refuses the body and returns false.
bool Http2Exchange::admit_data(std::size_t count) {
  const bool is_wanted = collecting_ || !endpoint_->ignores_body;
  const std::size_t buffered = received_.size() + count;
  // A message that its reader has been given room for must not be refused for its own bytes.
  const std::size_t size = buffered - std::min(buffered, body_reader_ ? body_reader_->reserved() : 0);
  const std::size_t expected =
      is_wanted && !request_.is_streamed() ? std::max<std::size_t>(head_.length().value_or(0), size) : size;
  if (is_wanted && arrived_ > request_.body_limit()) {
    refuse_body(body_too_large(request_.body_limit()));
  } else if (expected > MemoryBudget::small && size > charge_.amount() &&
             !charge_.try_admit(size, expected)) {
    refuse_body(no_memory());
  } else {
    reserve_whole(received_, size, expected);
  }
  return !refusal_;
}

void Http2Exchange::on_trailer(Header field) {
  if (phase_ == ExchangePhase::done || refusal_) return;
  try {
    head_.add_trailer(field);
  } catch (const Error& error) {
    refuse_body(error);
  }
}

void Http2Exchange::on_body_end() noexcept {
  request_ended_ = true;
  if (body_reader_) body_reader_->notify();
}

void Http2Exchange::reopen_window(std::size_t size) noexcept {
  if (size == 0 || request_ended_ || closed_) return;
  if (nghttp2_session_consume_stream(session_.nghttp2(), stream_, size) != 0)
    session_.fail(std::make_exception_ptr(std::bad_alloc()));
  session_.schedule_processing();
}

void Http2Exchange::refuse_body(const Error& error) {
  refusal_ = std::make_exception_ptr(error);
  drop_received();
}

/// Also reopens the window, because some clients do not read the response until they have sent the whole
/// body.
void Http2Exchange::drop_received() noexcept {
  if (!collecting_) reopen_window(received_.size());
  received_.clear();
  charge_.resize(0);
}

std::optional<Bytes> Http2Exchange::take() {
  if (refusal_) std::rethrow_exception(refusal_);
  send_continue();
  Bytes piece = received_.take(received_.size());
  charge_.resize(0);
  reopen_window(piece.size());
  if (piece.empty()) {
    if (request_ended_) return std::nullopt;
    if (closed_) throw cut_short();
  }
  return piece;
}

std::optional<Bytes> Http2Exchange::collect() {
  if (refusal_) std::rethrow_exception(refusal_);
  const std::size_t expected = std::max<std::size_t>(head_.length().value_or(0), received_.size());
  if (expected > request_.body_limit()) throw body_too_large(request_.body_limit());
  if (request_ended_) return received_.take(received_.size());
  if (closed_) throw cut_short();
  if (!charge_.try_admit(received_.size(), expected)) throw no_memory();
  if (!std::exchange(collecting_, true)) reopen_window(received_.size());
  send_continue();
  return std::nullopt;
}

/// A body that is complete goes straight into the request. Any other gets a reader.
void Http2Exchange::offer_body() {
  if (request_ended_ && !refusal_ && (received_.empty() || !request_.is_streamed())) {
    if (head_.has_trailers()) [[unlikely]]
      request_.set_trailers(take_trailers());
    return request_.set_body(received_.take(received_.size()));
  }
  body_reader_ = BodyReader::open(*this, session_.server().options.stall_timeout);
  request_.set_body_reader(*body_reader_);
}

/// Checks for overload again, because requests that arrived together were all admitted before any of them
/// counted.
const RouteEndpoint& Http2Exchange::destination() const noexcept {
  const ServerState& server = session_.server();
  if (server.is_full()) return server.routes.overloaded();
  return session_.is_short_of_memory() ? server.routes.short_of_memory() : *endpoint_;
}

void Http2Exchange::process() noexcept {
  if (!closed_) run();
  phase_ = ExchangePhase::done;
  drop_received();
  request_.release();
  if (body_reader_) std::exchange(body_reader_, {})->detach();
  session_.schedule_processing();
  if (closed_) return session_.destroy(*this);
  // The connection goes on taking requests, so nothing else would bound what a client leaves unread.
  if (unsent_.size() <= MemoryBudget::small) set_backlog(unsent_.size());
  if (is_output_full()) in_flight_.take(session_.server().in_flight);
}

void Http2Exchange::run() noexcept {
  phase_ = ExchangePhase::running;
  HandlerCall call(session_.server(), destination(), request_);
  call_ = &call;
  forward_events();
  try {
    offer_body();
    call.run(*this);
  } catch (...) {
    session_.fail(std::current_exception());
  }
  call_ = nullptr;
}

void Http2Exchange::forward_events() noexcept {
  if (call_ == nullptr) return;
  if (closed_) call_->on_client_gone();
  if (session_.transport().worker().draining()) call_->drain();
}

void Http2Exchange::abort() noexcept {
  closed_ = true;
  if (call_ != nullptr) call_->cancel();
}

void Http2Exchange::on_stream_closed() noexcept {
  closed_ = true;
  if (phase_ != ExchangePhase::queued && phase_ != ExchangePhase::running) return session_.destroy(*this);
  unsent_.clear();
  set_backlog(0);
  forward_events();
  if (call_ != nullptr) call_->resume();
  if (body_reader_) body_reader_->notify();
}

TimePoint Http2Exchange::deadline() const noexcept {
  const ServerOptions& options = session_.server().options;
  if (phase_ == ExchangePhase::head) return options.header_timeout.after(last_progress_);
  if (lingering_) return session_.server().linger_time().after(last_progress_);
  if (closed_ || deferred_ || long_lived_) return never;
  // If the stream's own window is open, it waits behind other streams, or for the socket, which has its own
  // timeout.
  nghttp2_session* const nghttp2 = session_.nghttp2();
  if (nghttp2_session_get_stream_remote_window_size(nghttp2, stream_) <= 0) {
    return options.stall_timeout.after(last_progress_);
  }
  if (nghttp2_session_get_remote_window_size(nghttp2) > 0) return never;
  return options.stall_timeout.after(std::max(last_progress_, session_.last_sent()));
}

void Http2Exchange::time_out() {
  reset(std::exchange(lingering_, false) ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
}

void Http2Exchange::linger() noexcept {
  lingering_ = true;
  last_progress_ = session_.event_time();
}

}  // namespace weft::http::h2
