#pragma once

#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::http {

struct Header {
  std::string_view name;
  std::string_view value;
};

/// Names and values: `{{"Accept", "text/html"}}`.
struct Field {
  std::string name;
  std::string value;
};
using Fields = std::vector<Field>;

/// A view of a message's header fields, in their order. It lasts as long as the message is unchanged. Any
/// thread; nothing here waits.
class Headers {
 public:
  class Iterator {
   public:
    using value_type = Header;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(std::string_view lines) noexcept : rest_(lines) {}

    Header operator*() const noexcept;
    Iterator& operator++() noexcept {
      rest_.remove_prefix(rest_.find('\n') + 1);
      return *this;
    }
    void operator++(int) noexcept { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const noexcept { return rest_.empty(); }

   private:
    std::string_view rest_;
  };

  Headers() = default;

  /// `lines` are valid fields, each ending in CRLF. They are searched on demand, so a field that nobody reads
  /// costs nothing.
  explicit Headers(std::string_view lines) noexcept : lines_(lines) {}

  /// The value of the first field with this name, in any case.
  std::optional<std::string_view> find(std::string_view name) const noexcept;

  Iterator begin() const noexcept { return Iterator(lines_); }
  static std::default_sentinel_t end() noexcept { return {}; }

  std::string_view text() const noexcept { return lines_; }

 private:
  std::string_view lines_;
};

}  // namespace weft::http
