#pragma once

#include <utility>

namespace weft::ext {

/// Calls a function at the end of the block, however that ends. Unlike `defer`, it sets no shield and no time
/// limit, so it is for cleanup that neither waits nor throws.
template <class F>
class [[nodiscard]] AtExit {
 public:
  explicit AtExit(F function) noexcept : function_(std::move(function)) {}
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;
  ~AtExit() { function_(); }

 private:
  F function_;
};

}  // namespace weft::ext
