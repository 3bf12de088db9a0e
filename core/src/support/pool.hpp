#pragma once

namespace weft::detail {

/// Lets the calling thread keep freed blocks while it lives.
class BlockCache {
 public:
  BlockCache() noexcept;
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache();
};

}  // namespace weft::detail
