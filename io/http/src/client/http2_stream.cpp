#include <algorithm>
#include <charconv>
#include <vector>

#include "client/http2_connection.hpp"
#include "h2/head.hpp"

namespace weft::http::client {

using h2::check;
using h2::field_of;

Http2ClientStream::Http2ClientStream(Http2ClientConnection& connection, Transfer& transfer)
    : connection_(connection), transfer_(&transfer) {
  constexpr std::uint8_t static_name = NGHTTP2_NV_FLAG_NO_COPY_NAME;
  // Nothing here waits, so one list serves the whole loop.
  thread_local std::vector<nghttp2_nv> fields;
  const Attempt& attempt = transfer.attempt();
  fields.assign({field_of(":method", attempt.method(), static_name),
                 field_of(":scheme", attempt.url().secure() ? "https" : "http", static_name),
                 field_of(":authority", attempt.authority(), static_name),
                 field_of(":path", attempt.target(), static_name)});
  const auto add = [](Header header) {
    const bool allowed = !h2::is_about_connection(header.name) ||
                         (equal_ignoring_case(header.name, "te") && header.value == "trailers");
    if (allowed) fields.push_back(field_of(header.name, header.value));
  };
  attempt.for_each_header(add);
  if (attempt.forwarding() != nullptr) {
    for (const Header header : attempt.forwarding()->headers) add(header);
  }
  const Payload* const body = attempt.body();
  const Digits length(body != nullptr ? body->size().value_or(0) : 0);
  if (body != nullptr && body->size())
    fields.push_back(field_of("content-length", length.text(), static_name));

  const nghttp2_data_provider source{
      .source = {.ptr = this},
      .read_callback = [](nghttp2_session*, std::int32_t, std::uint8_t*, std::size_t most,
                          std::uint32_t* flags, nghttp2_data_source* from, void*) noexcept -> ssize_t {
        return static_cast<Http2ClientStream*>(from->ptr)->measure_data(most, *flags);
      }};
  const bool has_data = body != nullptr && (body->size() != 0 || attempt.streams() || attempt.has_trailers());
  id_ = nghttp2_submit_request(connection.nghttp2(), nullptr, fields.data(), fields.size(),
                               has_data ? &source : nullptr, this);
  check(id_);
}

void Http2ClientStream::write(const Bytes& piece) { unsent_.share(piece); }

void Http2ClientStream::end(std::string_view trailer_lines) {
  trailers_ = trailer_lines;
  request_ended_ = true;
}

void Http2ClientStream::flush() noexcept {
  if (std::exchange(deferred_, false)) nghttp2_session_resume_data(connection_.nghttp2(), id_);
  connection_.flush();
}

ssize_t Http2ClientStream::measure_data(std::size_t most, std::uint32_t& flags) noexcept {
  if (unsent_.empty() && !request_ended_) {
    deferred_ = true;
    return NGHTTP2_ERR_DEFERRED;
  }
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (unsent_.size() <= most && request_ended_) {
    flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!trailers_.empty()) {
      flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      if (h2::submit_trailers(connection_.nghttp2(), id_, Headers(trailers_)) != 0)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
  }
  return static_cast<ssize_t>(std::min(most, unsent_.size()));
}

void Http2ClientStream::pass_data(io::OutputQueue& output, std::size_t size) {
  unsent_.pass_front(output, size);
  if (transfer_ == nullptr) return;
  transfer_->note_progress(now());
  transfer_->notify();
}

void Http2ClientStream::on_field(Header field) {
  constexpr std::size_t usual_size = 256;
  fields_size_ += field.name.size() + field.value.size() + std::string_view(": \r\n").size();
  const std::size_t limit = connection_.options().max_header_size;
  if (fields_size_ > limit) throw BadResponse::too_large(limit);
  // nghttp2 has checked the names, the values and their order.
  if (field.name == ":status") {
    std::from_chars(field.value.begin(), field.value.end(), head_.status);
    head_.lines.reserve(usual_size);
    return;
  }
  if (field.name == "content-length")
    std::from_chars(field.value.begin(), field.value.end(), head_.length.emplace());
  if (field.name == "content-encoding") head_.is_encoded = true;
  head_.lines.append(field.name).append(": ").append(field.value).append("\r\n");
}

void Http2ClientStream::on_fields_end() noexcept {
  if (answered_ || transfer_ == nullptr) return;  // Trailers wait in `head_` for the end of the stream.
  ResponseHead head = std::exchange(head_, {});
  if (head.status < 200) {
    Forwarding* const forwarding = transfer_->attempt().forwarding();
    if (forwarding != nullptr) forwarding->on_interim(head.status, Headers(head.lines));
    return;
  }
  answered_ = true;
  fields_size_ = 0;
  head.version = 2;
  if (!head.has_body(transfer_->method())) head.length = 0;
  transfer_->on_head(std::move(head));
}

void Http2ClientStream::on_data(std::string_view data) {
  if (transfer_ == nullptr) return;
  transfer_->add_body(data);
  transfer_->note_progress(connection_.event_time());
  transfer_->notify();
  unconsumed_ += data.size();
  reopen_window();
}

void Http2ClientStream::on_frame(bool last) {
  if (transfer_ == nullptr) return;
  transfer_->note_progress(connection_.event_time());
  if (last) transfer_->on_response_end(std::move(head_.lines));
  if (!last || transfer_->wants_upload()) return transfer_->notify();
  // Servers count resets against a client, so a stream that is closing by itself gets none.
  if (nghttp2_session_get_stream_local_close(connection_.nghttp2(), id_) == 0) reset();
  detach()->on_stream_end();
}

void Http2ClientStream::reopen_window() noexcept {
  // A caller that collects a whole body has asked for more than the stream's window.
  const std::size_t buffered = transfer_->buffered();
  const bool collects = transfer_->window() > Transfer::usual_window && buffered < transfer_->window();
  const std::size_t held = collects ? 0 : std::min(unconsumed_, buffered);
  if (held < unconsumed_ &&
      nghttp2_session_consume_stream(connection_.nghttp2(), id_, unconsumed_ - held) == 0)
    unconsumed_ = held;
}

void Http2ClientStream::resume() noexcept {
  reopen_window();
  if (nghttp2_session_want_write(connection_.nghttp2()) != 0) connection_.flush();
}

void Http2ClientStream::reset() noexcept {
  if (nghttp2_submit_rst_stream(connection_.nghttp2(), NGHTTP2_FLAG_NONE, id_, NGHTTP2_CANCEL) != 0)
    connection_.retire();
}

void Http2ClientStream::abandon(bool stalled) noexcept {
  detach();
  reset();
  // Callers with short time limits never see a stall, and TCP takes many minutes to give a server up.
  if (stalled || connection_.is_silent()) connection_.retire();
  connection_.flush();
}

Transfer* Http2ClientStream::detach() noexcept {
  connection_.on_transfer_gone();
  return std::exchange(transfer_, nullptr);
}

void Http2ClientStream::lose(const TransferFailure& failure, Loss loss) noexcept {
  if (transfer_ != nullptr) detach()->on_stream_lost(failure, loss);
}

void Http2ClientStream::on_close(std::uint32_t error) noexcept {
  if (transfer_ == nullptr) return;
  if (transfer_->has_whole_response()) return detach()->on_stream_end();
  const Cause cause = error == NGHTTP2_PROTOCOL_ERROR ? Cause::protocol : Cause::closed;
  lose({cause, std::string("the stream was reset with ") + nghttp2_http2_strerror(error), error},
       error == NGHTTP2_REFUSED_STREAM && !is_answered() ? Loss::refused : Loss::final);
}

}  // namespace weft::http::client
