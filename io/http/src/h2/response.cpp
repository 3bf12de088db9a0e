// How a handler's response gets into a stream's frames.
#include <algorithm>

#include "h2/exchange.hpp"
#include "inspect/metrics.hpp"
#include "message/grpc.hpp"
#include "message/status.hpp"
#include "message/streamed_body.hpp"

namespace weft::http::h2 {

void Http2Exchange::send_whole(const Response& response) {
  if (closed_) return count_response(response.status());
  if (response.status() == 101) return reset(NGHTTP2_HTTP_1_1_REQUIRED);
  count_response(response.status());
  if (response.status() != 200) [[unlikely]] {
    if (const std::optional<Response> refusal = as_grpc_refusal(request_, response))
      return submit(*refusal, false);
  }
  if (sends_body(request_.method(), response)) unsent_.share(response.body());
  body_end_ = BodyEnd::complete;
  if (is_output_full()) {
    piece_size_ = unsent_.size();
    interleave();
  }
  submit(response, !unsent_.empty());
}

void Http2Exchange::send_interim(int status, Headers headers) {
  if (closed_) return;
  submit_interim(session_.nghttp2(), stream_, status, headers);
  session_.schedule_processing();
}

void Http2Exchange::send_head(const Response& response) {
  // The flow may read the request's body, which the client might not send without "100 Continue".
  send_continue();
  if (closed_) return;
  long_lived_ = StreamedBody::of(response)->long_lived;
  count_response(response.status());
  submit(response, true);
}

/// Makes a long response alternate with others, frame by frame. By default nghttp2 sends a whole body before
/// it starts the next, which suits only a client that states its priorities.
void Http2Exchange::interleave() {
  if (request_.header("priority")) return;
  const nghttp2_extpri incremental{.urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY, .inc = 1};
  check(nghttp2_session_change_extpri_stream_priority(session_.nghttp2(), stream_, &incremental, 0));
}

void Http2Exchange::submit(const Response& response, bool with_body) {
  const nghttp2_data_provider body{
      .source = {.ptr = this},
      .read_callback = [](nghttp2_session*, std::int32_t, std::uint8_t*, std::size_t most,
                          std::uint32_t* flags, nghttp2_data_source* source, void*) noexcept {
        return static_cast<Http2Exchange*>(source->ptr)->measure_data(most, *flags);
      }};
  owes_continue_ = false;
  submit_response(session_.nghttp2(), stream_, response, with_body ? &body : nullptr);
  deferred_ = !with_body;
  last_progress_ = now();
  if (response.header("Connection")) session_.drain();
  session_.schedule_processing();
}

void Http2Exchange::send_piece(const Bytes& piece) {
  if (closed_) return;
  const std::uint64_t earlier = unsent_.consumed() + unsent_.size();
  if (earlier < ServerTransport::high_water && earlier + piece.size() >= ServerTransport::high_water)
    interleave();
  unsent_.share(piece);
  piece_size_ = piece.size();
  if (piece.size() <= MemoryBudget::small) {
    set_backlog(backlog_ + piece.size());
    session_.charge_large_backlog();
  }
  offer_data();
}

bool Http2Exchange::has_room() noexcept {
  return unsent_.empty() || (!is_output_full() && !session_.is_short_of_memory());
}

void Http2Exchange::send_trailers(const Bytes& lines) {
  trailers_ = lines;
  send_end(true);
}

void Http2Exchange::send_end(bool complete) {
  body_end_ = complete ? BodyEnd::complete : BodyEnd::failed;
  if (!closed_) offer_data();
}

void Http2Exchange::offer_data() {
  if (std::exchange(deferred_, false)) {
    last_progress_ = now();
    nghttp2_session_resume_data(session_.nghttp2(), stream_);
  }
  session_.schedule_processing();
}

ssize_t Http2Exchange::measure_data(std::size_t most, std::uint32_t& flags) noexcept {
  if (unsent_.empty() && body_end_ != BodyEnd::complete) {
    deferred_ = true;
    // TEMPORAL_CALLBACK_FAILURE resets the stream.
    return body_end_ == BodyEnd::unknown ? NGHTTP2_ERR_DEFERRED : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (unsent_.size() <= most && body_end_ == BodyEnd::complete) {
    flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!trailers_.empty()) {
      flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      if (submit_trailers(session_.nghttp2(), stream_, Headers(std::exchange(trailers_, {}))) != 0)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
  }
  return static_cast<ssize_t>(std::min(most, unsent_.size()));
}

void Http2Exchange::pass_data(io::OutputQueue& output, std::size_t size) {
  unsent_.pass_front(output, size);
  last_progress_ = session_.event_time();
  if (call_ == nullptr) return;
  set_backlog(std::min(backlog_, unsent_.size()));
  if (has_room()) call_->resume();
}

void Http2Exchange::reset(nghttp2_error_code reason) {
  deferred_ = true;
  check(nghttp2_submit_rst_stream(session_.nghttp2(), NGHTTP2_FLAG_NONE, stream_, reason));
  session_.schedule_processing();
}

}  // namespace weft::http::h2
