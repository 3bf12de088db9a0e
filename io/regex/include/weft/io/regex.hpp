// Regular expressions in RE2's syntax, on UTF-8. No pattern makes one search slower than linear in the text.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <weft/ext/function_ref.hpp>

namespace weft {

namespace detail {

class Pattern;

/// Text that a result points into, so it must not be a temporary that owns its bytes.
struct LastingText : std::string_view {
  template <std::convertible_to<std::string_view> T>
  // NOLINTNEXTLINE(google-explicit-constructor, bugprone-forwarding-reference-overload)
  LastingText(T&& text) : std::string_view(text) {
    static_assert(std::is_lvalue_reference_v<T> || std::is_trivially_destructible_v<T>,
                  "weft: the result would point into a temporary; keep the text in a variable");
  }
};

}  // namespace detail

/// A pattern or a replacement is not well formed.
struct RegexError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

struct RegexOptions {
  bool ignore_case = false;
  /// `^` and `$` also match at each line feed.
  bool multiline = false;
  /// `.` also matches a line feed.
  bool dot_all = false;
};

/// Where a pattern has matched. It points into the text, which must outlive it. Nothing here waits.
class Match {
 public:
  std::string_view text() const noexcept { return whole_; }

  /// In bytes from the start of the text.
  std::size_t position() const noexcept { return position_; }

  /// Nothing if the group took no part in the match. Group 0 is all of it. Throws `std::out_of_range` if the
  /// pattern has no such group.
  std::optional<std::string_view> group(std::size_t number) const;
  std::optional<std::string_view> group(std::string_view name) const;

  /// As `group`, but empty if it took no part.
  std::string_view operator[](std::size_t number) const { return group(number).value_or(""); }
  std::string_view operator[](std::string_view name) const { return group(name).value_or(""); }

 private:
  friend detail::Pattern;

  std::string_view whole_;
  std::size_t position_ = 0;
  std::vector<std::string_view> groups_;
  /// Null if the pattern has no named group.
  std::shared_ptr<const detail::Pattern> names_;
};

/// A compiled pattern. Copies share it, and any threads may use it at once.
///
/// Nothing here waits, so a long text belongs inside `offload`. If that job is cancelled, `find_all`,
/// `replace` and `split` throw `Cancelled` between two matches.
class Regex {
 public:
  /// Throws `RegexError`. A huge pattern can take tens of milliseconds: `offload` the making of one that a
  /// stranger wrote.
  explicit Regex(std::string_view pattern, const RegexOptions& options = {});

  /// A pattern that matches exactly `text`.
  static std::string escape(std::string_view text);

  /// Whether the pattern matches anywhere. It is faster than `search`.
  bool test(std::string_view text) const;

  /// The match of the whole text.
  std::optional<Match> match(detail::LastingText text) const;

  /// The first match that starts at the byte `from` or later.
  std::optional<Match> search(detail::LastingText text, std::size_t from = 0) const;

  /// Each match, from the left and without overlap.
  std::vector<Match> find_all(detail::LastingText text) const;

  /// Replaces each match, or the first `most`. In `replacement`, `$1`, `${1}` and `${name}` stand for a
  /// group, `$0` for the match and `$$` for a dollar sign; any other `$` throws `RegexError`.
  std::string replace(std::string_view text, std::string_view replacement, std::size_t most = all) const;

  /// Replaces each match with what `function` returns, as it is. It runs on the caller's thread and may wait.
  std::string replace(std::string_view text, ext::FunctionRef<std::string(const Match&)> function) const;

  /// The parts between the matches. An empty match at either end of a part does not cut.
  std::vector<std::string_view> split(detail::LastingText text) const;

 private:
  static constexpr std::size_t all = std::string_view::npos;

  std::shared_ptr<const detail::Pattern> pattern_;
};

}  // namespace weft
