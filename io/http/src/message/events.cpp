#include <weft/http/events.hpp>

#include <algorithm>
#include <stdexcept>

#include <weft/io/ext/buffer.hpp>
#include "message/streamed_body.hpp"

namespace weft::http {
namespace {

void append_line(io::Buffer& text, std::string_view prefix, std::string_view value) {
  text.append(prefix);
  text.append(value);
  text.append("\n");
}

void append_field(io::Buffer& text, std::string_view prefix, std::string_view value) {
  if (std::ranges::any_of(value, [](char c) { return c == '\n' || c == '\r' || c == '\0'; })) {
    throw std::invalid_argument("the name or id of an event has a line break or a null character");
  }
  append_line(text, prefix, value);
}

/// Each line of the data is a field of its own, so none can pass for another field or end the event.
Bytes end_with_data(io::Buffer& text, std::string_view data) {
  text.reserve(data.size() + std::string_view("data: \n\n").size());
  for (;;) {
    const std::string_view::iterator end =
        std::ranges::find_if(data, [](char c) { return c == '\n' || c == '\r'; });
    append_line(text, "data: ", {data.begin(), end});
    if (end == data.end()) break;
    data = {end, data.end()};
    data.remove_prefix(data.starts_with("\r\n") ? 2 : 1);
  }
  text.append("\n");
  return text.take(text.size());
}

}  // namespace

Bytes Event::encode() const {
  io::Buffer text;
  if (!name.empty()) append_field(text, "event: ", name);
  if (id) append_field(text, "id: ", *id);
  if (retry) {
    if (retry->count() < 0) throw std::invalid_argument("the retry time of an event is negative");
    append_line(text, "retry: ", std::to_string(retry->count()));
  }
  if (!retry || !data.empty() || !name.empty()) return end_with_data(text, data);
  text.append("\n");
  return text.take(text.size());
}

Bytes detail::encode_data(std::string_view data) {
  io::Buffer text;
  return end_with_data(text, data);
}

Response detail::event_response(const BodyFlow& encoded, const EventOptions& options) {
  if (options.keep_alive.length().count() <= 0) {
    throw std::invalid_argument("the keep_alive of an event stream is not positive");
  }
  Response response;
  response.add_header("Content-Type", "text/event-stream").add_header("Cache-Control", "no-cache");
  StreamedBody::attach(response, {encoded, std::nullopt, Context::current(), options.keep_alive});
  return response;
}

}  // namespace weft::http
