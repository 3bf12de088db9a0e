// Reads spans back from OTLP's protobuf.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <weft/ext/span_queue.hpp>

namespace weft::test {

using Attributes = std::map<std::string, std::string>;

/// Ids are in hex, and values are written as text.
struct ReadSpan {
  std::string trace, id, parent, state, name;
  std::uint64_t kind = 0, start = 0, end = 0, dropped_attributes = 0;
  Attributes attributes;
  std::vector<std::string> events;
  bool failed = false;
  std::string message;
};

/// The contents of each field with this number.
std::vector<std::string_view> fields_of(std::string_view message, std::uint64_t number);

Attributes read_attributes(std::string_view message, std::uint64_t number);
std::vector<ReadSpan> read_spans(std::string_view scope_spans);

/// Turns tracing on while it lives.
class Spans {
 public:
  explicit Spans(double ratio = 1) : queue_({ratio, true, 100'000, 100'000'000, 100'000}) {}

  /// Those that have ended since the last call, in order of their start. Waits until there are `least`.
  std::vector<ReadSpan> take(std::size_t least = 0);

 private:
  ext::SpanQueue queue_;
};

}  // namespace weft::test
