#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace weft {

/// On a busy loop, background work gets a sixteenth of the time. It gets all that other work leaves.
enum class Priority : std::uint8_t { normal, background };

}  // namespace weft

namespace weft::ext {
class Loop;
class RunContext;
}  // namespace weft::ext

namespace weft::detail {

struct ContextNode;
struct Fiber;

inline constexpr std::size_t cache_line = 64;
inline constexpr std::size_t size_classes = 16;

/// Freed blocks of one size, linked through their first word.
struct FreeList {
  void* head = nullptr;
  int room = 0;  ///< How many more it may keep. Always zero off a loop, so other threads cache nothing.
};

/// All that weft keeps per thread. Only that thread touches it, except where noted.
struct Local {
  ext::Loop* loop = nullptr;               ///< Null on a thread that is no loop.
  const void* runtime = nullptr;           ///< The same for all loops of one runtime, and else null.
  ext::RunContext* run_context = nullptr;  ///< The running code; null between two pieces of work.
  ContextNode* context = nullptr;          ///< Borrowed from a frame of the running code.
  Fiber* fiber = nullptr;                  ///< The stack in use; null on the thread's own.

  /// One pointer for the layer above the core, for state that it needs too often to look up as a service.
  void* layer_state = nullptr;

  /// The loop reads the clock once `budget` is under `budget_floor`. The monitor thread raises the floor when
  /// a slice overruns. That is a hint and publishes nothing, so every access is relaxed.
  int budget = 0;
  std::atomic<int> budget_floor{0};

  /// Another thread wants `work_begins` and `work_ends` to be called. See `core/src/loop/probe.hpp`.
  std::atomic<bool> inspected{false};
  [[gnu::always_inline]] bool is_inspected() const noexcept {
#if defined(__x86_64__)
    bool set = false;
    asm volatile("cmpb $0, %1"
                 : "=@ccne"(set)
                 : "m"(inspected));  // An atomic load would need a test as well.
    return set;
#else
    return inspected.load(std::memory_order_relaxed);
#endif
  }

  /// References to one context that this loop has given up but not yet subtracted from the shared count.
  ContextNode* spare_context = nullptr;
  std::size_t spare_references = 0;

  std::array<FreeList, size_classes> free_lists{};
  void (*plan_trim)() noexcept = nullptr;  ///< Null on a thread that caches no blocks. See `BlockCache`.
};

// Code may cache this address across a wait, because running code never changes thread.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Local local;

}  // namespace weft::detail
