#include "http/h1/exchange.hpp"

#include <algorithm>

#include "http/message/limits.hpp"

namespace weft::http::h1 {

void Connection::Exchange::notice() noexcept {
  if (connection_.input_error() != 0 || connection_.closing()) {
    call_.client_lost();
  } else if (connection_.input_ended()) {
    call_.client_left();
  }
  if (connection_.shard().draining()) call_.drain();
  if (has_room()) call_.resume();
  if (inflow_ && (!connection_.input().empty() || is_cut_off())) inflow_->notify();
}

void Connection::Exchange::send_whole(const Response& response) {
  const bool body_left = in_body_ && !skip_body();
  if (body_left) request_.keep_alive = false;
  connection_.respond(request_, response);
  if (body_left) connection_.client_done_ = false;
}

void Connection::Exchange::send_head(const Response& response) {
  // Until it is told to go on, the client might never send what the flow may be about to read.
  if (in_body_) connection_.invite_body(request_);
  framing_ = framing_of(request_, response);
  connection_.respond(request_, response);
}

void Connection::Exchange::send_piece(const Bytes& piece) {
  if (connection_.closing()) return call_.client_lost();
  framing_ == Framing::chunks ? write_chunk(connection_.output(), piece) : connection_.output().share(piece);
  connection_.send_output();
}

void Connection::Exchange::send_end(bool complete) {
  if (!complete || (in_body_ && !skip_body())) {
    connection_.phase_ = Phase::finishing;
    connection_.client_done_ = false;
  }
  if (complete && framing_ == Framing::chunks) send_piece({});
  if (!complete && framing_ == Framing::close) connection_.reset();
}

void Connection::Exchange::stream_body() {
  const ServerOptions& options = connection_.options();
  if (request_.chunked)
    chunks_ = std::make_unique<ChunkReader>(ChunkReader::unlimited, options.max_header_size);
  in_body_ = true;
  inflow_ = Inflow::open(*this, options.stall_timeout);
  request_.set_inflow(*inflow_);
}

std::optional<Bytes> Connection::Exchange::take() {
  if (!in_body_) return std::nullopt;
  connection_.invite_body(request_);
  Bytes piece = take_arrived();
  if (!piece.empty()) return piece;
  if (!in_body_) return std::nullopt;
  if (is_cut_off()) throw cut_short();
  return piece;
}

Bytes Connection::Exchange::take_arrived() {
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

/// Drops what the handler has left of the body. False unless all of it had arrived.
bool Connection::Exchange::skip_body() noexcept {
  try {
    take_arrived();
  } catch (const std::exception&) {
    return false;
  }
  return !in_body_;
}

}  // namespace weft::http::h1
