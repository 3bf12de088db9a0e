// Any thread. Nothing here waits.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace weft {

/// Unpredictable bytes, fit for keys and tokens.
std::string random_bytes(std::size_t count);

/// Whether the two are the same, in a time that depends on their sizes but not on where they differ.
[[nodiscard]] bool constant_time_equal(std::string_view a, std::string_view b) noexcept;

/// A key. It converts to nothing, so it cannot be printed by accident or passed in place of data. It is
/// immutable, its copies share it, and the last of them wipes it.
class Secret {
 public:
  /// Copies `bytes`.
  explicit Secret(std::string_view bytes);

  static Secret random(std::size_t size = 32);

  // A move copies, so that it leaves no empty key behind.
  Secret(const Secret&) = default;
  Secret& operator=(const Secret&) = default;

  std::size_t size() const noexcept { return bytes_->size(); }
  std::string_view reveal() const noexcept { return *bytes_; }

  /// In constant time.
  bool operator==(const Secret& other) const noexcept { return constant_time_equal(*bytes_, *other.bytes_); }

 private:
  std::shared_ptr<const std::string> bytes_;
};

}  // namespace weft
