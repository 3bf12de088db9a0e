#pragma once

#include <re2/re2.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

#include <weft/io/regex.hpp>

namespace weft::detail {

/// RE2, in the terms of `Regex`. Any threads may use it at once.
class Pattern : public std::enable_shared_from_this<Pattern> {
 public:
  /// The match and as many of its groups as are wanted. The fewer, the faster.
  using Groups = std::span<const re2::StringPiece>;

  Pattern(std::string_view source, const RegexOptions& options);

  /// With group 0.
  std::size_t groups() const noexcept { return 1 + re_.NumberOfCapturingGroups(); }

  /// `groups()` or more if there is none of that name.
  std::size_t number_of(std::string_view name) const;

  bool test(std::string_view text) const;
  std::optional<Match> find(std::string_view text, std::size_t from, RE2::Anchor anchor) const;

  /// Calls `visit` for each match, with `wanted` groups, until it returns false.
  void each(std::string_view text, std::size_t wanted, ext::FunctionRef<bool(Groups)> visit) const;

  Match to_match(std::string_view text, Groups found) const;

 private:
  /// A search that fills RE2's cache of states locks it until that search ends. So long searches have a copy
  /// of their own, and hold up no short one.
  const RE2& engine_for(std::size_t bytes) const;

  RE2 re_;
  mutable std::once_flag copied_;
  mutable std::optional<RE2> copy_;  ///< Written under `copied_`.
  std::size_t quick_bytes_;
  bool has_names_;
};

inline std::string_view view_of(re2::StringPiece piece) noexcept { return {piece.data(), piece.size()}; }

}  // namespace weft::detail
