#pragma once

namespace weft::detail {

/// Lets the calling thread keep freed blocks while it lives.
class BlockCache {
 public:
  /// `plan_trim` is called when there may be memory to give back. It should see that `trim` is called soon.
  explicit BlockCache(void (*plan_trim)() noexcept) noexcept;
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache();

  /// Empties the calling thread's cache, and gives some memory back to the system. True if there is more.
  static bool trim() noexcept;
};

}  // namespace weft::detail
