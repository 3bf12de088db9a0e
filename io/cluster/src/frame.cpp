#include "frame.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <weft/errors.hpp>
#include <weft/io/json.hpp>

namespace weft::cluster::detail {
namespace {

// Each in the order of its enum.
constexpr std::array<std::string_view, 11> kinds{"",      "send",  "ask",   "reply", "error",    "find",
                                                 "offer", "probe", "grant", "gone",  "subscribe"};
constexpr std::array<std::string_view, 6> causes{"failed",    "unknown_type", "malformed",
                                                 "too_large", "busy",         "stopped"};

constexpr std::size_t longest_error = 1000;

}  // namespace

BOOST_DESCRIBE_STRUCT(FrameHead, (),
                      (kind, type, version, id, timeout_ms, count, sent, sent_bytes, done, done_bytes, window,
                       window_bytes, last, code, context))

}  // namespace weft::cluster::detail

template <>
struct weft::json::Convert<weft::cluster::detail::FrameKind> {
  using FrameKind = cluster::detail::FrameKind;
  static constexpr const auto& names = cluster::detail::kinds;

  static std::string_view to(FrameKind kind) { return names.at(static_cast<std::size_t>(kind)); }
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the parameter names the form
  static FrameKind from(std::string name) {
    return static_cast<FrameKind>(std::ranges::find(names, name) - names.begin());
  }
};

namespace weft::cluster::detail {

void InboundFrame::parse() {
  const std::size_t end = std::min(payload.view().find('\n'), payload.size());
  body = payload.slice(std::min(end + 1, payload.size()));
  if (end == 0 || end > longest_head) {
    problem = end == 0 ? "there is no head" : "the head is longer than 8 KiB";
  } else {
    try {
      head = json::parse<FrameHead>(payload.view().substr(0, end), {.allow_missing = true});
      head.count = std::max<std::uint64_t>(head.count, 1);
      if (head.count > std::max<std::size_t>(body.size(), 1))
        problem = "the head counts more bodies than follow";
    } catch (const json::Error& error) {
      problem = std::string("the head is malformed: ") + error.what();
    }
  }
  if (problem.empty()) return;
  head = {.count = 1};
  body = payload;
}

// `json::write` would spell out the fields that are zero. No text in a head needs escaping.
void OutboundFrame::write_to(std::string& text) const {
  if (head.kind != FrameKind::none) {
    text.append(R"({"kind":")").append(json::Convert<FrameKind>::to(head.kind)) += '"';
    json::for_each_field(head, [&]<class T>(std::string_view key, const T& value) {
      const auto begin = [&]() -> std::string& { return text.append(",\"").append(key).append("\":"); };
      if constexpr (std::is_same_v<T, std::uint64_t>) {
        std::array<char, 20> digits;
        if (value != 0) begin().append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
      } else if constexpr (std::is_same_v<T, bool>) {
        if (value) begin().append("true");
      } else if constexpr (std::is_same_v<T, std::string>) {
        if (!value.empty()) begin().append(1, '"').append(value) += '"';
      }
    });
    static_assert(format_version == 2);
    if (!head.type.empty()) text.append(R"(,"version":2)");
    if (!context.empty()) text.append(R"(,"context":)").append(context);
    text.append("}\n");
  }
  text.append(body);
}

RemoteFailure::RemoteFailure(std::string_view its_code, std::string_view text)
    : code(its_code), body(json::write(text.substr(0, longest_error), {.replace_invalid_utf8 = true})) {}

RemoteFailure::RemoteFailure(RemoteError::Cause cause, std::string_view text)
    : RemoteFailure(causes.at(static_cast<std::size_t>(cause)), text) {}

OutboundFrame RemoteFailure::to(std::string address, std::uint64_t id) const {
  return {.to = std::move(address), .head = {.kind = FrameKind::error, .id = id, .code = code}, .body = body};
}

void throw_failure(const InboundFrame& frame) {
  if (frame.head.code == "timeout") throw TimedOut();
  const auto index = static_cast<std::size_t>(std::ranges::find(causes, frame.head.code) - causes.begin());
  std::string text;
  try {
    text = json::parse<std::string>(frame.body);
  } catch (const json::Error&) {
    text = frame.body.view().substr(0, longest_error);
  }
  throw RemoteError(
      index < causes.size() ? static_cast<RemoteError::Cause>(index) : RemoteError::Cause::failed, text);
}

std::string_view next_body(std::string_view& rest, std::uint64_t left) noexcept {
  const std::size_t end = left > 1 ? rest.find('\n') : std::string_view::npos;
  const std::string_view body = rest.substr(0, end == std::string_view::npos ? end : end + 1);
  rest.remove_prefix(body.size());
  return body;
}

std::string_view cut_type(std::string_view& body, const FrameHead& head) noexcept {
  const std::size_t space = body.starts_with('@') ? body.find(' ') : std::string_view::npos;
  if (space == std::string_view::npos) return head.type;
  return std::exchange(body, body.substr(space + 1)).substr(1, space - 1);
}

std::uint64_t number_in(std::string_view subject) noexcept {
  subject.remove_prefix(subject.rfind('.') + 1);
  std::uint64_t number = 0;
  return std::from_chars(subject.begin(), subject.end(), number).ptr == subject.end() ? number : 0;
}

}  // namespace weft::cluster::detail
