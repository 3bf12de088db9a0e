#include <weft/io/ext/output_queue.hpp>

#include <algorithm>
#include <memory>

namespace weft::io {
namespace {

/// Most output is one short message, and a block this small comes warm from the loop's own cache.
constexpr std::size_t first_block = 480;
constexpr std::size_t largest_block = std::size_t{64} * 1024;

}  // namespace

void OutputQueue::share(const Bytes& bytes) {
  if (bytes.size() <= usual_block) {
    copy(bytes);
  } else {
    push(new Piece(bytes));
  }
}

void OutputQueue::splice(OutputQueue& other) noexcept {
  if (other.first_ == nullptr) return;
  (last_ != nullptr ? last_->next : first_) = std::exchange(other.first_, nullptr);
  last_ = std::exchange(other.last_, nullptr);
  size_ += std::exchange(other.size_, 0);
}

void OutputQueue::append(OutputQueue& other) {
  if (first_ == nullptr || other.size() > usual_block) return splice(other);
  for (const Piece* piece = other.first_; piece != nullptr; piece = piece->next) copy(piece->buffer.view());
  other.clear();
}

std::span<iovec> OutputQueue::front(Pieces& pieces) const noexcept {
  std::size_t used = 0;
  for (const Piece* piece = first_; piece != nullptr && used < pieces.size(); piece = piece->next) {
    const std::string_view text = piece->buffer.view();
    pieces[used++] = {const_cast<char*>(text.data()), text.size()};
  }
  return {pieces.data(), used};
}

void OutputQueue::consume(std::size_t count) noexcept {
  size_ -= count;
  consumed_ += count;
  while (first_ != nullptr && first_->buffer.size() <= count) {
    count -= first_->buffer.size();
    pop();
  }
  if (first_ != nullptr) first_->buffer.consume(count);
}

void OutputQueue::pass_front(OutputQueue& other, std::size_t count) {
  while (count > 0) {
    const std::string_view text = first_->buffer.view().substr(0, count);
    text.size() <= usual_block ? other.copy(text) : other.share(first_->buffer.peek(text.size()));
    consume(text.size());
    count -= text.size();
  }
}

void OutputQueue::clear() noexcept {
  while (first_ != nullptr) pop();
  size_ = 0;
}

void OutputQueue::add_room(std::size_t count) {
  auto piece = std::make_unique<Piece>(Bytes());
  piece->buffer.reserve(
      std::max(count, empty() ? first_block : std::clamp(size_, usual_block, largest_block)));
  push(piece.release());
}

void OutputQueue::push(Piece* piece) noexcept {
  (last_ != nullptr ? last_->next : first_) = piece;
  last_ = piece;
  size_ += piece->buffer.size();
}

void OutputQueue::pop() noexcept {
  delete std::exchange(first_, first_->next);
  if (first_ == nullptr) last_ = nullptr;
}

}  // namespace weft::io
