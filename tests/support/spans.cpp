#include "support/spans.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include <weft/cancel.hpp>
#include <weft/detail/protobuf.hpp>
#include <weft/io/encoding.hpp>
#include <weft/task.hpp>

namespace weft::test {
namespace {

using detail::protobuf::take_field;

template <class T>
T fixed(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

ReadSpan read_span(std::string_view message) {
  ReadSpan span;
  span.attributes = read_attributes(message, 9);
  while (!message.empty()) {
    const auto [number, value, bytes] = take_field(message);
    switch (number) {
      case 1: span.trace = to_hex(bytes); break;
      case 2: span.id = to_hex(bytes); break;
      case 3: span.state = bytes; break;
      case 4: span.parent = to_hex(bytes); break;
      case 5: span.name = bytes; break;
      case 6: span.kind = value; break;
      case 7: span.start = fixed<std::uint64_t>(bytes); break;
      case 8: span.end = fixed<std::uint64_t>(bytes); break;
      case 10: span.dropped_attributes = value; break;
      case 11: span.events.emplace_back(fields_of(bytes, 2).at(0)); break;
      case 15:
        span.failed = bytes.ends_with("\x18\x02");
        span.message = fields_of(bytes, 2).at(0);
        break;
      default: break;
    }
  }
  return span;
}

}  // namespace

std::vector<std::string_view> fields_of(std::string_view message, std::uint64_t number) {
  std::vector<std::string_view> found;
  while (!message.empty()) {
    const auto field = take_field(message);
    EXPECT_NE(field.number, 0) << "malformed protobuf";
    if (field.number == number) found.push_back(field.bytes);
  }
  return found;
}

Attributes read_attributes(std::string_view message, std::uint64_t number) {
  Attributes attributes;
  for (const std::string_view pair : fields_of(message, number)) {
    std::string_view any = fields_of(pair, 2).at(0);
    const auto [type, value, bytes] = take_field(any);
    const std::string text = type == 1   ? std::string(bytes)
                             : type == 2 ? (value != 0 ? "true" : "false")
                             : type == 3 ? std::to_string(static_cast<std::int64_t>(value))
                                         : std::to_string(fixed<double>(bytes));
    EXPECT_TRUE(attributes.emplace(fields_of(pair, 1).at(0), text).second) << "a key stands twice";
  }
  return attributes;
}

std::vector<ReadSpan> read_spans(std::string_view scope_spans) {
  std::vector<ReadSpan> spans;
  for (const std::string_view span : fields_of(scope_spans, 2)) spans.push_back(read_span(span));
  return spans;
}

std::vector<ReadSpan> Spans::take(std::size_t least) {
  with_timeout(std::chrono::minutes(1), [&] {
    while (queue_.size() < least) sleep_for(std::chrono::milliseconds(1));
  });
  std::string all;
  while (queue_.size() > 0) all += queue_.take().spans;
  std::vector<ReadSpan> spans;
  for (ReadSpan& span : read_spans(all))
    spans.insert(std::ranges::upper_bound(spans, span.start, {}, &ReadSpan::start), std::move(span));
  return spans;
}

}  // namespace weft::test
