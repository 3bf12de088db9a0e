#include "h1/exchange.hpp"

#include <algorithm>

#include "message/limits.hpp"

namespace weft::http::h1 {

void Http1Connection::Http1Exchange::forward_events() noexcept {
  if (connection_.input_error() != 0 || connection_.closing()) {
    call_.on_client_gone();
  } else if (connection_.input_ended()) {
    call_.on_input_ended();
  }
  if (connection_.worker().draining()) call_.drain();
  if (has_room()) call_.resume();
  if (body_reader_ && (!connection_.input().empty() || is_cut_off())) body_reader_->notify();
}

void Http1Connection::Http1Exchange::send_whole(const Response& response) {
  // A large rest is not worth waiting for, and the response can still say so.
  const bool body_left = in_body_ && !skip_body(request_.is_streamed() ? 0 : high_water);
  if (body_left) request_.keep_alive = false;
  connection_.respond(request_, response);
  if (body_left) connection_.client_done_ = false;
}

void Http1Connection::Http1Exchange::send_interim(int status, Headers headers) {
  if (request_.is_http10() || connection_.closing()) return;
  // Beast has no name for 103.
  const std::string reason(status == 103 ? "Early Hints" : reason_phrase(status));
  connection_.output().copy("HTTP/1.1 " + std::to_string(status) + ' ' + reason + "\r\n" +
                            std::string(headers.text()) + "\r\n");
  connection_.send_output();
}

void Http1Connection::Http1Exchange::send_head(const Response& response) {
  // The flow may read the request's body, which the client might not send without "100 Continue".
  if (in_body_) connection_.send_continue(request_);
  framing_ = framing_of(request_, response);
  connection_.respond(request_, response);
}

void Http1Connection::Http1Exchange::send_piece(const Bytes& piece) {
  if (connection_.closing()) return call_.on_client_gone();
  framing_ == Framing::chunks ? write_chunk(connection_.output(), piece) : connection_.output().share(piece);
  connection_.send_output();
}

void Http1Connection::Http1Exchange::send_trailers(const Bytes& lines) {
  if (framing_ == Framing::chunks) {
    framing_ = Framing::length;  // So the last chunk goes out as it is here, and `send_end` adds none.
    send_piece(Bytes("0\r\n" + std::string(lines) + "\r\n"));
  }
  send_end(true);
}

void Http1Connection::Http1Exchange::send_end(bool complete) {
  if (!complete || (in_body_ && !skip_body(most_skipped()))) {
    connection_.phase_ = ConnectionPhase::finishing;
    connection_.client_done_ = false;
  }
  if (complete && framing_ == Framing::chunks) send_piece({});
  if (!complete && framing_ == Framing::close) connection_.reset();
}

void Http1Connection::Http1Exchange::expect_body() {
  const ServerOptions& options = connection_.options();
  in_body_ = true;
  if (!connection_.input().empty()) request_.expects_continue = false;  // The client has not waited.
  if (request_.chunked) {
    chunks_ = std::make_unique<ChunkReader>(request_.body_limit(), options.max_header_size);
    if (std::optional<Bytes> all = request_.is_streamed() ? std::nullopt : collect_chunks()) {
      request_.set_trailers(take_trailers());
      return request_.set_body(std::move(*all));
    }
  }
  body_reader_ = BodyReader::open(*this, options.stall_timeout);
  request_.set_body_reader(*body_reader_);
}

std::optional<Bytes> Http1Connection::Http1Exchange::collect() {
  was_collected_ = true;
  if (std::optional<Bytes> all = chunks_ ? collect_chunks() : collect_length()) {
    connection_.receive_up_to(high_water);
    return all;
  }
  if (is_cut_off()) throw cut_short();
  const std::size_t arrived = chunks_ ? chunks_->buffered() : connection_.input().size();
  if (!charge_.try_admit(arrived, chunks_ ? arrived : request_.length)) throw no_memory();
  // Leave room for the start of the next request, which would otherwise force a copy of the whole body.
  reserve_whole(connection_.input(), arrived, request_.length, std::min(request_.length, high_water));
  connection_.send_continue(request_);
  // Receive somewhat more than is charged, so that receiving does not keep stopping and starting.
  const std::size_t allowed = std::min(request_.length, charge_.amount() + 8 * high_water);
  connection_.receive_up_to(std::max(connection_.input_needed(), allowed));
  return std::nullopt;
}

std::optional<Bytes> Http1Connection::Http1Exchange::collect_chunks() {
  io::Buffer& input = connection_.input();
  const std::size_t before = input.size();
  in_body_ = !chunks_->read(input);
  consumed_ += before - input.size();
  if (in_body_) return std::nullopt;
  charge_whole(chunks_->buffered());
  return chunks_->take_body();
}

std::optional<Bytes> Http1Connection::Http1Exchange::collect_length() {
  if (request_.length > request_.body_limit()) throw body_too_large(request_.body_limit());
  if (connection_.input().size() < request_.length) return std::nullopt;
  charge_whole(request_.length);
  in_body_ = false;
  return connection_.input().take_large(request_.length);
}

std::optional<Bytes> Http1Connection::Http1Exchange::take() {
  if (!in_body_) return std::nullopt;
  connection_.send_continue(request_);
  Bytes piece = take_arrived();
  if (!piece.empty()) return piece;
  if (!in_body_) return std::nullopt;
  if (is_cut_off()) throw cut_short();
  return piece;
}

Bytes Http1Connection::Http1Exchange::take_arrived() {
  io::Buffer& input = connection_.input();
  Bytes piece;
  if (chunks_) {
    in_body_ = !chunks_->read(input);
    piece = chunks_->take_body();
  } else {
    piece = input.take(std::min<std::uint64_t>(request_.length, input.size()));
    request_.length -= piece.size();
    in_body_ = request_.length > 0;
  }
  connection_.receive_up_to(connection_.input_needed());
  return piece;
}

/// Once a response has begun without "Connection: close", the client may send its next request, and loses it
/// if the connection ends. So then the server skips as much as it would accept for any body.
std::uint64_t Http1Connection::Http1Exchange::most_skipped() const noexcept {
  return std::max(high_water, connection_.options().max_body_size);
}

/// Drops what the handler has left of the body, unless more than `limit` bytes are known to be still to come.
/// False if the connection cannot go on after it.
bool Http1Connection::Http1Exchange::skip_body(std::uint64_t limit) noexcept {
  try {
    take_arrived();
    if (!in_body_) return true;
    const bool may_come = request_.keep_alive && !request_.expects_continue && !was_collected_;
    if (!may_come || limit == 0 || request_.length > limit) return false;
    const std::uint64_t length = chunks_ ? most_skipped() : request_.length;
    connection_.unread_body_ = std::make_unique<UnreadBody>(length, std::move(chunks_));
    in_body_ = false;
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace weft::http::h1
