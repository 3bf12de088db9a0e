#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>

#include <weft/detail/local.hpp>

namespace weft::detail {

/// The addresses of the latest nodes in a stack that one thread pushes to and another takes whole. Following
/// the links would wait for each node to come from the other core in turn; with these, all come at once.
///
/// It is a hint that publishes nothing, so every access is relaxed, and a race only loses or misplaces a
/// fetch.
class Forecast {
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
        fetch_to_write(static_cast<const char*>(nodes_[i].load(std::memory_order_relaxed)),
                       line * cache_line);
      }
    }
  }

 private:
  static constexpr std::size_t capacity = 128;
  static constexpr std::size_t lines = 4;

  static void fetch_to_write(const char* base, std::size_t offset) noexcept {
#if defined(__x86_64__)
    asm volatile("prefetchw (%0,%1)" : : "r"(base), "r"(offset));  // The builtin needs -mprfchw for this.
#else
    __builtin_prefetch(base + offset, 1);
#endif
  }

  std::atomic<std::size_t> count_{0};
  std::array<std::atomic<const void*>, capacity> nodes_{};
};

}  // namespace weft::detail
