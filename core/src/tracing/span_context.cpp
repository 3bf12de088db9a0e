// W3C Trace Context, level 2.
#include <algorithm>
#include <span>
#include <vector>

#include <weft/tracing.hpp>

namespace weft::tracing {
namespace {

constexpr std::string_view digits = "0123456789abcdef";
constexpr std::size_t traceparent_size = 55;
constexpr std::uint8_t known_flags = 3;  // Sampled, and random.

std::string_view trim(std::string_view text) noexcept {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

/// Takes lower-case hex off `text`, and the dash after it unless the text ends there.
bool take_hex(std::string_view& text, std::span<std::uint8_t> bytes) noexcept {
  const auto value_of = [](char c) {
    return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
  };
  if (text.size() < 2 * bytes.size()) return false;
  for (std::uint8_t& byte : bytes) {
    const int high = value_of(text[0]);
    const int low = value_of(text[1]);
    if (high < 0 || low < 0) return false;
    byte = static_cast<std::uint8_t>(high * 16 + low);
    text.remove_prefix(2);
  }
  if (text.empty()) return true;
  const bool has_dash = text.front() == '-';
  text.remove_prefix(1);
  return has_dash;
}

char* put_hex(char* out, std::span<const std::uint8_t> bytes) noexcept {
  for (const std::uint8_t byte : bytes) {
    *out++ = digits[byte / 16];
    *out++ = digits[byte % 16];
  }
  return out;
}

std::string_view key_of(std::string_view entry) noexcept { return entry.substr(0, entry.find('=')); }

bool is_entry(std::string_view entry) noexcept {
  constexpr std::size_t longest = 256;
  const std::string_view key = key_of(entry);
  if (key.empty() || key.size() > longest || key.size() + 1 >= entry.size()) return false;
  const std::string_view value = entry.substr(key.size() + 1);
  const auto is_plain = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  return is_plain(key.front()) && value.size() <= longest &&
         std::ranges::all_of(key,
                             [&](char c) {
                               return is_plain(c) ||
                                      std::string_view("_-*/@").find(c) != std::string_view::npos;
                             }) &&
         std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~' && c != '='; });
}

std::string parse_tracestate(std::string_view text) {
  constexpr std::size_t most_entries = 32;
  constexpr std::size_t most_bytes = 512;
  constexpr std::size_t long_entry = 128;
  std::vector<std::string_view> entries;
  std::size_t size = 0;  // With a comma after each.
  for (std::size_t count = 0; !text.empty();) {
    const std::size_t comma = std::min(text.find(','), text.size());
    const std::string_view entry = trim(text.substr(0, comma));
    text.remove_prefix(std::min(comma + 1, text.size()));
    if (entry.empty()) continue;
    if (!is_entry(entry) || ++count > most_entries) return {};
    if (std::ranges::find(entries, key_of(entry), key_of) != entries.end()) continue;
    entries.push_back(entry);
    size += entry.size() + 1;
  }
  // Long entries go first, and then the oldest, which are at the end.
  for (const std::size_t longer_than : {long_entry, std::size_t{0}}) {
    for (std::size_t i = entries.size(); i-- > 0 && size > most_bytes + 1;) {
      if (entries[i].size() > longer_than) size -= std::exchange(entries[i], {}).size() + 1;
    }
  }
  std::string state;
  for (const std::string_view entry : entries) {
    if (!entry.empty()) state.append(state.empty() ? "" : ",").append(entry);
  }
  return state;
}

}  // namespace

SpanContext SpanContext::parse(std::string_view traceparent, std::string_view tracestate) {
  std::string_view text = trim(traceparent);
  const bool is_extended = text.size() > traceparent_size;  // As only a later version may be.
  SpanContext context;
  std::uint8_t version = 0;
  const bool well_formed = take_hex(text, {&version, 1}) && take_hex(text, context.trace_id) &&
                           take_hex(text, context.span_id) && take_hex(text, {&context.flags, 1});
  if (!well_formed || version == 0xff || (version == 0 && is_extended)) return {};
  if (!context || context.trace_id == decltype(trace_id){}) return {};
  context.flags &= known_flags;
  context.tracestate = parse_tracestate(tracestate);
  return context;
}

std::string SpanContext::traceparent() const {
  if (!*this) return {};
  std::string text(traceparent_size, '-');
  char* out = put_hex(text.data(), std::array<std::uint8_t, 1>{});
  out = put_hex(out + 1, trace_id);
  out = put_hex(out + 1, span_id);
  put_hex(out + 1, {&flags, 1});
  return text;
}

std::string SpanContext::trace_id_text() const {
  std::string text(2 * trace_id.size(), '0');
  put_hex(text.data(), trace_id);
  return text;
}

}  // namespace weft::tracing
