#include "pattern.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <weft/io/detail/work.hpp>

namespace weft::detail {
namespace {

/// A search mostly takes a few nanoseconds for each byte. At worst it takes as many for each byte and each
/// instruction of the program, so a long program has a lower limit.
constexpr std::size_t quick_bytes = std::size_t{16} * 1024;
constexpr std::size_t quick_steps = std::size_t{256} * 1024;

RE2::Options to_re2(const RegexOptions& options) {
  RE2::Options result(RE2::Quiet);
  result.set_case_sensitive(!options.ignore_case);
  result.set_dot_nl(options.dot_all);
  return result;
}

/// RE2 marks a group that took no part with a null pointer, so the text must have another.
re2::StringPiece piece_of(std::string_view text) {
  return {text.data() != nullptr ? text.data() : "", text.size()};
}

/// Room for groups, mostly without an allocation.
class GroupBuffer {
 public:
  explicit GroupBuffer(std::size_t count) : count_(count), many_(count > few_.size() ? count : 0) {}

  std::span<re2::StringPiece> all() { return {many_.empty() ? few_.data() : many_.data(), count_}; }

 private:
  std::size_t count_;
  std::array<re2::StringPiece, 8> few_;
  std::vector<re2::StringPiece> many_;
};

std::string reason_for(const RE2& re) {
  const std::string_view part = re.error_arg();
  if (part.starts_with("(?=") || part.starts_with("(?!") || part.starts_with("(?<")) {
    return re.error() + " (there is no lookahead or lookbehind, and a named group is (?P<name>...))";
  }
  if (part.size() == 2 && part[0] == '\\' && part[1] >= '1' && part[1] <= '9') {
    return re.error() + " (there are no backreferences)";
  }
  return re.error();
}

}  // namespace

Pattern::Pattern(std::string_view source, const RegexOptions& options)
    : re_(std::string(options.multiline ? "(?m)" : "").append(source), to_re2(options)) {
  if (!re_.ok()) throw RegexError("regex: " + reason_for(re_));
  quick_bytes_ = std::min(quick_bytes, quick_steps / std::max(re_.ProgramSize(), 1));
  has_names_ = !re_.NamedCapturingGroups().empty();
  if (re_.NamedCapturingGroups().size() == re_.CapturingGroupNames().size()) return;
  for (const auto& [number, name] : re_.CapturingGroupNames()) {
    if (std::cmp_not_equal(number_of(name), number)) throw RegexError("regex: two groups are named " + name);
  }
}

std::size_t Pattern::number_of(std::string_view name) const {
  const auto& numbers = re_.NamedCapturingGroups();
  const auto found = numbers.find(std::string(name));
  return found != numbers.end() ? found->second : groups();
}

const RE2& Pattern::engine_for(std::size_t bytes) const {
  if (bytes <= quick_bytes_) return re_;
  std::call_once(copied_, [this] { copy_.emplace(re_.pattern(), re_.options()); });
  return *copy_;
}

bool Pattern::test(std::string_view text) const {
  return engine_for(text.size()).Match(piece_of(text), 0, text.size(), RE2::UNANCHORED, nullptr, 0);
}

std::optional<Match> Pattern::find(std::string_view text, std::size_t from, RE2::Anchor anchor) const {
  const re2::StringPiece subject = piece_of(text);
  GroupBuffer buffer(groups());
  const std::span found = buffer.all();
  const RE2& re = engine_for(text.size() - from);
  if (!re.Match(subject, from, text.size(), anchor, found.data(), static_cast<int>(found.size()))) return {};
  return to_match(view_of(subject), found);
}

void Pattern::each(std::string_view text, std::size_t wanted, ext::FunctionRef<bool(Groups)> visit) const {
  const re2::StringPiece subject = piece_of(text);
  GroupBuffer buffer(wanted);
  const std::span found = buffer.all();
  const RE2& re = engine_for(text.size());
  for (std::size_t from = 0; from <= text.size();) {
    if (!re.Match(subject, from, text.size(), RE2::UNANCHORED, found.data(), static_cast<int>(wanted)))
      return;
    const std::size_t start = found[0].data() - subject.data();
    from = start + std::max<std::size_t>(found[0].size(), 1);
    // An empty match may lie inside a character.
    const bool inside = found[0].empty() && start > 0 && start < text.size() && (text[start] & 0xC0) == 0x80;
    if (!inside && !visit(found)) return;
    // Each search may read to the end of the text, so all of them together may take long.
    io::check_job();
  }
}

Match Pattern::to_match(std::string_view text, Groups found) const {
  Match match;
  match.whole_ = view_of(found[0]);
  match.position_ = found[0].data() - piece_of(text).data();
  match.groups_.resize(found.size() - 1);
  std::ranges::transform(found.subspan(1), match.groups_.begin(), view_of);
  if (has_names_) match.names_ = shared_from_this();
  return match;
}

}  // namespace weft::detail
