#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <weft/detail/local.hpp>
#include <weft/ext/spin_lock.hpp>

namespace weft::detail {

/// The addresses of the latest nodes in a linked stack that one thread pushes to and another takes whole.
/// Following the links would cost one cache miss after another. With these addresses, all nodes are
/// prefetched at once.
///
/// It is a hint that publishes nothing, so every access is relaxed, and a race only loses or misplaces a
/// fetch.
class PrefetchHints {
 public:
  /// Before the push.
  void note(const void* node) noexcept {
    const std::size_t count = count_.load(std::memory_order_relaxed);
    nodes_[count % capacity].store(node, std::memory_order_relaxed);
    count_.store(count + 1, std::memory_order_relaxed);
  }

  /// After the take. Nodes live on their callers' stacks, so what follows one is about to be used too.
  void fetch() noexcept {
    const std::size_t count = std::min(count_.load(std::memory_order_relaxed), capacity);
    count_.store(0, std::memory_order_relaxed);
    if (count < 2) return;
    for (std::size_t line = 0; line < lines; ++line) {
      for (std::size_t i = count; i-- > 0;) {
        const auto node = reinterpret_cast<std::uintptr_t>(nodes_[i].load(std::memory_order_relaxed));
        ext::prefetch_to_write(reinterpret_cast<const void*>(node + line * cache_line));
      }
    }
  }

 private:
  static constexpr std::size_t capacity = 128;
  static constexpr std::size_t lines = 4;

  std::atomic<std::size_t> count_{0};
  std::array<std::atomic<const void*>, capacity> nodes_{};
};

}  // namespace weft::detail
