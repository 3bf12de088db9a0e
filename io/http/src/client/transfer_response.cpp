// A transfer's response: what its connection adds, and what its caller reads.
#include <algorithm>
#include <vector>

#include <weft/io/detail/output.hpp>
#include <weft/offload.hpp>

#include "client/transfer.hpp"
#include "message/limits.hpp"

namespace weft::http::client {

Bytes join(const std::vector<Bytes>& pieces) {
  if (pieces.size() == 1) return pieces[0];
  std::size_t size = 0;
  for (const Bytes& piece : pieces) size += piece.size();
  const auto copy = [&] {
    io::Buffer all;
    io::reserve_output(all, size);
    for (const Bytes& piece : pieces) all.append(piece);
    return all.take(size);
  };
  constexpr std::size_t most_on_loop = std::size_t{512} << 10;
  return size > most_on_loop ? offload(copy) : copy();
}

void Transfer::on_head(ResponseHead&& head) noexcept {
  head_ = std::move(head);
  if (span) [[unlikely]] {
    span.note_version(head_.version);
    span.note_head(head_.status, Headers(head_.lines));
  }
  replay_.clear();
  if (head_.status >= 300) refuse_upload();
}

void Transfer::add_body(std::string_view piece) {
  own_body_.expect(piece.size());
  own_body_.append(piece);
}

void Transfer::add_body(Bytes piece) {
  own_body_.empty() ? io::Buffer(std::move(piece)).swap(own_body_) : add_body(piece.view());
}

void Transfer::add_large_piece(Bytes piece) {
  const auto add = [this](Bytes bytes) { pieces_size_ += pieces_.emplace_back(std::move(bytes)).size(); };
  if (!own_body_.empty()) add(own_body_.take_compact());
  add(std::move(piece));
}

Bytes Transfer::take_piece() {
  // A large piece is not worth a copy, even if it keeps a larger block alive.
  if (pieces_size_ == 0)
    return buffered() >= usual_window / 16 ? body_->take(buffered()) : body_->take_compact();
  Bytes piece = std::move(pieces_[next_piece_++]);
  pieces_size_ -= piece.size();
  if (2 * next_piece_ >= pieces_.size())
    pieces_.erase(pieces_.begin(),
                  pieces_.begin() + static_cast<std::ptrdiff_t>(std::exchange(next_piece_, 0)));
  return piece;
}

void Transfer::keep_body(std::size_t size) noexcept {
  io::Buffer& input = *std::exchange(body_, &own_body_);
  if (&input == &own_body_) return;
  size == input.size() ? own_body_.swap(input) : io::Buffer(input.take(size)).swap(own_body_);
}

void Transfer::on_response_end(std::string trailer_lines) noexcept {
  response_ended_ = true;
  if (ends_with_response_) refuse_upload();
  trailer_lines_ = std::move(trailer_lines);
}

void Transfer::await_body(std::size_t size) {
  wanted_ = size;
  await(reader_, &Transfer::can_read);
}

void Transfer::set_window(std::size_t window) noexcept {
  window_ = window;
  if (stream_ != nullptr) stream_->resume();
}

void Transfer::check_size(std::uint64_t size, std::size_t limit) {
  if (size <= limit) return;
  if (!failure_) failure_ = {Cause::too_large, "the body is larger than " + std::to_string(limit) + " bytes"};
  end(false);
  throw_if_failed();
}

ResponseHead& Transfer::await_head() {
  await_body(0);
  if (head_.status == 0 || error_) throw_if_failed();
  return head_;
}

Bytes Transfer::read() {
  checkpoint();
  await_body(1);
  if (buffered() == 0) throw_if_failed();
  Bytes piece = take_piece();
  taken_ += piece.size();
  if (stream_ != nullptr) stream_->resume();
  return piece;
}

Bytes Transfer::read_all(std::size_t limit) {
  if (head_.length && !ended_) {
    check_size(*head_.length, limit);
    // With less room than this to spare, the last receive would move the body to a larger block.
    constexpr std::size_t spare = std::size_t{20} << 10;
    if (*head_.length > buffered() + spare) io::reserve_output(*body_, *head_.length - buffered() + spare);
    set_window(std::max(usual_window, just_over(*head_.length)));
    await_body(SIZE_MAX);
  }
  if (ended_ && pieces_size_ == 0) {
    check_size(buffered(), limit);
    throw_if_failed();
    return own_body_.take_compact();
  }
  // A buffer that doubled would be copied on the loop, however large.
  std::vector<Bytes> pieces;
  for (Bytes piece = read(); !piece.empty(); piece = read()) {
    check_size(taken_, limit);
    pieces.push_back(std::move(piece));
  }
  return join(pieces);
}

void Transfer::skip_body() {
  constexpr std::chrono::milliseconds patience(50);
  wanted_ = usual_window;
  if (!can_read()) reader_.wait({"an HTTP server"}, now() + patience);
}

}  // namespace weft::http::client
