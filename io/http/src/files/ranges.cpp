#include "files/ranges.hpp"

#include <charconv>
#include <limits>

#include "message/field_value.hpp"

namespace weft::http {
namespace {

bool lists_tag(const Request& request, std::string_view header, std::string_view etag, bool weakly) {
  return any_element(request.headers(), header, [&](std::string_view tag) {
    if (weakly && tag.starts_with("W/")) tag.remove_prefix(2);
    return tag == etag || tag == "*";
  });
}

std::optional<std::time_t> date_in(const Request& request, std::string_view header) {
  const std::optional<std::string_view> text = request.header(header);
  return text ? parse_date(*text) : std::nullopt;
}

bool fails_precondition(const Request& request, const Representation& whole) {
  if (request.header("If-Match")) return !lists_tag(request, "If-Match", whole.etag, false);
  const std::optional<std::time_t> since = date_in(request, "If-Unmodified-Since");
  return since && whole.modified > *since;
}

bool is_unchanged(const Request& request, const Representation& whole) {
  if (request.header("If-None-Match")) return lists_tag(request, "If-None-Match", whole.etag, true);
  return date_in(request, "If-Modified-Since") >= whole.modified;
}

/// A number that is too large is beyond the end of any file.
std::optional<std::uint64_t> position(std::string_view digits) noexcept {
  std::uint64_t number = std::numeric_limits<std::uint64_t>::max();
  if (digits.empty() || std::from_chars(digits.begin(), digits.end(), number).ptr != digits.end()) return {};
  return number;
}

/// Nothing if the header is malformed, and so to be ignored.
std::optional<RangeSelection> select_range(std::string_view ranges, std::uint64_t size) {
  if (!equal_ignoring_case(cut(ranges, '='), "bytes") || trim(ranges).empty()) return std::nullopt;
  std::uint64_t begin = size;
  std::uint64_t end = 0;
  while (!ranges.empty()) {
    std::string_view range = cut_element(ranges, ',');
    if (range.empty()) continue;
    if (range.find('-') == std::string_view::npos) return std::nullopt;
    const std::string_view front = cut(range, '-');
    const std::optional<std::uint64_t> first = position(front);
    const std::optional<std::uint64_t> last = position(range);
    if (front.empty() ? !last : !first || (!range.empty() && last < first)) return std::nullopt;
    const std::uint64_t from = first ? *first : size - std::min(*last, size);
    if (from >= size) continue;
    begin = std::min(begin, from);
    end = std::max(end, first && last && *last < size ? *last + 1 : size);
  }
  return begin < end ? RangeSelection{206, begin, end - begin} : RangeSelection{416};
}

}  // namespace

RangeSelection select_part(const Request& request, const Representation& whole) {
  const RangeSelection all{200, 0, whole.size};
  if (fails_precondition(request, whole)) return {412};
  if (is_unchanged(request, whole)) return {304};
  const std::optional<std::string_view> ranges = request.header("Range");
  if (!ranges || request.method() != "GET" || whole.size == 0) return all;
  const std::optional<std::string_view> version = request.header("If-Range");
  if (version && version != whole.etag && parse_date(*version) != whole.modified) return all;
  return select_range(*ranges, whole.size).value_or(all);
}

}  // namespace weft::http
