#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <weft/flow/detail/multicast.hpp>

namespace weft::flow::detail {

/// A queue whose words lie side by side, so that many are added or taken with one copy. In a steady stream it
/// allocates nothing, unlike a `std::deque`.
class WordQueue {
 public:
  std::span<const ItemWord> words() const noexcept { return std::span(words_).subspan(first_); }
  std::size_t size() const noexcept { return words_.size() - first_; }
  bool empty() const noexcept { return size() == 0; }

  void push(std::span<const ItemWord> added) { words_.insert(words_.end(), added.begin(), added.end()); }

  /// Adds a word for the item, with a reference to its box.
  void push(const SharedItem& item) {
    words_.emplace_back();
    words_.back() = item.share(1);
  }

  void pop(std::size_t count) noexcept {
    first_ += count;
    if (first_ < 2 * size()) return;
    words_.erase(words_.begin(), words_.begin() + static_cast<std::ptrdiff_t>(first_));
    first_ = 0;
    if (words_.empty() && words_.capacity() > most_kept) words_ = std::vector<ItemWord>();
  }

 private:
  /// The memory of a larger burst is given back.
  static constexpr std::size_t most_kept = 2048;

  std::vector<ItemWord> words_;
  std::size_t first_ = 0;
};

}  // namespace weft::flow::detail
