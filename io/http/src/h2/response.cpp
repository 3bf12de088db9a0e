// How a handler's response gets into a stream's frames.
#include <algorithm>

#include "h2/exchange.hpp"
#include "inspect/tally.hpp"
#include "message/status.hpp"

namespace weft::http::h2 {

void Exchange::send_whole(const Response& response) {
  if (closed_) return count_response(response.status());
  if (response.status() == 101) return reset(NGHTTP2_HTTP_1_1_REQUIRED);
  if (has_body(response.status()) && request_.method() != "HEAD") unsent_.share(response.body());
  outcome_ = Outcome::complete;
  if (is_output_full()) take_turns();
  submit(response, !unsent_.empty());
}

void Exchange::send_head(const Response& response) {
  // Until it is told to go on, the client might never send what the flow may be about to read.
  invite_body();
  if (closed_) return;
  take_turns();
  submit(response, true);
}

/// nghttp2 would send a long body to its end, if it has one, before any of a later response. Only a client
/// that states its priorities has asked for that.
void Exchange::take_turns() {
  if (request_.header("priority")) return;
  const nghttp2_extpri incremental{.urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY, .inc = 1};
  check(nghttp2_session_change_extpri_stream_priority(session_.library(), stream_, &incremental, 0));
}

void Exchange::submit(const Response& response, bool with_body) {
  const nghttp2_data_provider body{
      .source = {.ptr = this},
      .read_callback = [](nghttp2_session*, std::int32_t, std::uint8_t*, std::size_t most,
                          std::uint32_t* flags, nghttp2_data_source* source, void*) noexcept {
        return static_cast<Exchange*>(source->ptr)->measure_data(most, *flags);
      }};
  owes_invitation_ = false;
  submit_response(session_.library(), stream_, response, with_body ? &body : nullptr);
  starved_ = !with_body;
  last_moved_ = now();
  if (response.header("Connection")) session_.drain();
  session_.wake();
}

void Exchange::send_piece(const Bytes& piece) {
  if (closed_) return;
  unsent_.share(piece);
  if (piece.size() <= Budget::small) {
    set_backlog(backlog_ + piece.size());
    session_.charge_large_backlog();
  }
  offer_data();
}

bool Exchange::has_room() noexcept {
  return unsent_.empty() || (!is_output_full() && !session_.is_short_of_memory());
}

void Exchange::send_end(bool complete) {
  outcome_ = complete ? Outcome::complete : Outcome::failed;
  if (!closed_) offer_data();
}

void Exchange::offer_data() {
  if (std::exchange(starved_, false)) {
    last_moved_ = now();
    nghttp2_session_resume_data(session_.library(), stream_);
  }
  session_.wake();
}

ssize_t Exchange::measure_data(std::size_t most, std::uint32_t& flags) noexcept {
  if (unsent_.empty() && outcome_ != Outcome::complete) {
    starved_ = true;
    // The second of these resets the stream.
    return outcome_ == Outcome::unknown ? NGHTTP2_ERR_DEFERRED : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (unsent_.size() <= most && outcome_ == Outcome::complete) flags |= NGHTTP2_DATA_FLAG_EOF;
  return static_cast<ssize_t>(std::min(most, unsent_.size()));
}

void Exchange::pass_data(io::OutputQueue& output, std::size_t size) {
  unsent_.pass_front(output, size);
  last_moved_ = session_.present();
  if (call_ == nullptr) return;
  set_backlog(std::min(backlog_, unsent_.size()));
  if (has_room()) call_->resume();
}

void Exchange::reset(nghttp2_error_code reason) {
  starved_ = true;
  check(nghttp2_submit_rst_stream(session_.library(), NGHTTP2_FLAG_NONE, stream_, reason));
  session_.wake();
}

}  // namespace weft::http::h2
