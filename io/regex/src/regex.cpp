#include <algorithm>
#include <charconv>

#include <weft/io/regex.hpp>

#include "pattern.hpp"

namespace weft {
namespace {

using detail::Pattern;
using detail::view_of;

/// Part of a replacement: some text, then perhaps a group.
struct TemplatePart {
  std::string_view text;
  std::optional<std::size_t> group;
};

/// Removes what follows a dollar sign from `rest`, and returns the group that it names.
std::size_t take_group(const Pattern& pattern, std::string_view& rest) {
  const bool braced = rest.starts_with('{');
  const std::size_t end =
      braced ? rest.find('}') : std::min(rest.find_first_not_of("0123456789"), rest.size());
  if (end == 0 || end == std::string_view::npos) {
    throw RegexError("regex: a $ in a replacement must start $1, ${name} or $$");
  }
  const std::string_view name = rest.substr(braced, end - braced);
  rest.remove_prefix(end + braced);
  std::size_t number = 0;
  const auto [stop, error] = std::from_chars(name.begin(), name.end(), number);
  if (error != std::errc() || stop != name.end()) number = pattern.number_of(name);
  if (number >= pattern.groups()) {
    throw RegexError("regex: the replacement names the group " + std::string(name) +
                     ", which the pattern lacks");
  }
  return number;
}

std::vector<TemplatePart> pieces_of(const Pattern& pattern, std::string_view rest) {
  std::vector<TemplatePart> pieces;
  for (std::size_t sign = 0; (sign = rest.find('$')) != std::string_view::npos;) {
    const bool doubled = rest.substr(sign).starts_with("$$");
    TemplatePart& piece = pieces.emplace_back(TemplatePart{rest.substr(0, sign + doubled), {}});
    rest.remove_prefix(sign + 1 + doubled);
    if (!doubled) piece.group = take_group(pattern, rest);
  }
  pieces.push_back({rest, {}});
  return pieces;
}

/// A text in which matches are being replaced, from the left.
class Splice {
 public:
  explicit Splice(std::string_view text) : rest_(text) { result_.reserve(text.size()); }

  /// Goes past `match`, and returns the string to which its replacement is to be added.
  std::string& skip(std::string_view match) {
    if (rest_.empty()) return result_;
    result_.append(rest_.begin(), match.begin());
    rest_ = {match.end(), rest_.end()};
    return result_;
  }

  std::string finish() { return std::move(result_.append(rest_)); }

 private:
  std::string_view rest_;
  std::string result_;
};

}  // namespace

std::optional<std::string_view> Match::group(std::size_t number) const {
  if (number > groups_.size()) throw std::out_of_range("regex: there is no group " + std::to_string(number));
  const std::string_view found = number == 0 ? whole_ : groups_[number - 1];
  return found.data() != nullptr ? std::optional(found) : std::nullopt;
}

std::optional<std::string_view> Match::group(std::string_view name) const {
  const std::size_t number = names_ ? names_->number_of(name) : groups_.size() + 1;
  if (number > groups_.size()) throw std::out_of_range("regex: there is no group named " + std::string(name));
  return group(number);
}

Regex::Regex(std::string_view pattern, const RegexOptions& options)
    : pattern_(std::make_shared<Pattern>(pattern, options)) {}

std::string Regex::escape(std::string_view text) { return RE2::QuoteMeta({text.data(), text.size()}); }

bool Regex::test(std::string_view text) const { return pattern_->test(text); }

std::optional<Match> Regex::match(detail::LastingText text) const {
  return pattern_->find(text, 0, RE2::ANCHOR_BOTH);
}

std::optional<Match> Regex::search(detail::LastingText text, std::size_t from) const {
  if (from > text.size()) return std::nullopt;
  return pattern_->find(text, from, RE2::UNANCHORED);
}

std::vector<Match> Regex::find_all(detail::LastingText text) const {
  std::vector<Match> matches;
  pattern_->each(text, pattern_->groups(), [&](Pattern::Groups found) {
    matches.push_back(pattern_->to_match(text, found));
    return true;
  });
  return matches;
}

std::string Regex::replace(std::string_view text, std::string_view replacement, std::size_t most) const {
  const std::vector<TemplatePart> pieces = pieces_of(*pattern_, replacement);
  const std::size_t wanted = 1 + std::ranges::max(pieces, {}, &TemplatePart::group).group.value_or(0);
  Splice splice(text);
  pattern_->each(text, wanted, [&](Pattern::Groups found) {
    if (most == 0) return false;
    std::string& result = splice.skip(view_of(found[0]));
    for (const TemplatePart& piece : pieces) {
      result += piece.text;
      if (piece.group) result += view_of(found[*piece.group]);
    }
    return --most > 0;
  });
  return splice.finish();
}

std::string Regex::replace(std::string_view text,
                           ext::FunctionRef<std::string(const Match&)> function) const {
  Splice splice(text);
  pattern_->each(text, pattern_->groups(), [&](Pattern::Groups found) {
    splice.skip(view_of(found[0])) += function(pattern_->to_match(text, found));
    return true;
  });
  return splice.finish();
}

std::vector<std::string_view> Regex::split(detail::LastingText text) const {
  std::vector<std::string_view> parts;
  std::string_view rest = text;
  pattern_->each(text, 1, [&](Pattern::Groups found) {
    const std::string_view cut = view_of(found[0]);
    if (cut.empty() && (rest.empty() || cut.begin() == rest.begin() || cut.end() == rest.end())) return true;
    parts.emplace_back(rest.begin(), cut.begin());
    rest = {cut.end(), rest.end()};
    return true;
  });
  parts.push_back(rest);
  return parts;
}

}  // namespace weft
