// Where finished spans wait for an exporter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/notify.hpp>

namespace weft::ext {

struct SpanQueueOptions {
  double sample_ratio;  ///< From 0 to 1.
  bool follow_parent;   ///< Whether the ratio is for roots only.
  std::size_t max_spans;
  std::size_t max_bytes;
  std::size_t max_batch_spans;
};

struct SpanBatch {
  std::string spans;  ///< In protobuf, as the repeated field `spans` of OTLP's `ScopeSpans`.
  std::size_t count = 0;
};

/// The reading end of the process's queue of spans. Tracing is on while one exists. Spans that find the queue
/// full are counted in `weft_spans_dropped_total`. One task at a time may use it, but for `wake`.
class SpanQueue {
 public:
  /// Throws `std::logic_error` if there is one already, and `std::invalid_argument`.
  explicit SpanQueue(const SpanQueueOptions& options);
  SpanQueue(const SpanQueue&) = delete;
  SpanQueue& operator=(const SpanQueue&) = delete;
  /// Drops what is left.
  ~SpanQueue();

  std::size_t size() const noexcept;
  bool has_full_batch() const noexcept;

  /// Waits for `condition`, which is tested when the queue gets its first span or a full batch, and after
  /// `wake`, or until `deadline`.
  void wait(FunctionRef<bool()> condition, TimePoint deadline = never);
  void wake() noexcept;

  /// Up to `max_batch_spans`, and about 1 MiB. Never waits.
  SpanBatch take();

  /// Adds to `weft_spans_dropped_total`.
  static void count_dropped(std::string_view reason, std::size_t spans);

 private:
  std::string taken_;  ///< What has left the threads' buffers, and is in no batch yet.
  std::size_t offset_ = 0;
};

}  // namespace weft::ext
