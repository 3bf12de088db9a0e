// Counters, gauges and histograms for the whole process, which `stats` reports beside weft's own.
//
// Each class is a handle to one series, which a name and labels identify and which lasts as long as the
// process. One name has 10,000 series at most. Further label sets share one more series, labelled
// `overflow="true"`.
//
// Making a handle takes a lock, so keep it. Any thread may use it, and nothing here waits. Constructors throw
// `std::invalid_argument` for a name that Prometheus would refuse, or that is in use for another kind of
// metric or with other bounds. Names that begin with `weft_` are weft's.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {
class Series;
}

namespace weft::metrics {

struct Label {
  std::string name;
  std::string value;  ///< Any text.
  friend bool operator==(const Label&, const Label&) = default;
};
using Labels = std::vector<Label>;

/// A total that only grows. Each CPU adds to a cache line of its own.
class Counter {
 public:
  Counter(std::string_view name, std::string_view help, Labels labels = {});

  void add(std::uint64_t amount = 1) const noexcept;
  std::uint64_t value() const noexcept;

 private:
  detail::Series* series_;
};

/// A level that goes up and down. It is one word that all threads share.
class Gauge {
 public:
  Gauge(std::string_view name, std::string_view help, Labels labels = {});

  void set(double value) const noexcept;
  void add(double change) const noexcept;
  double value() const noexcept;

 private:
  detail::Series* series_;
};

/// Bounds for durations in seconds: 1, 2.5 and 5 of each decade from 10 us to 10 s.
std::vector<double> latency_bounds();

/// Counts values by the least of `bounds` that they do not exceed. Each CPU has cache lines of its own.
class Histogram {
 public:
  /// `bounds` must be finite and rise. There is one more bucket, for all above the last.
  Histogram(std::string_view name, std::string_view help, std::vector<double> bounds = latency_bounds(),
            Labels labels = {});

  /// Counts `value`, `times` times. A NaN is left out, since it would spoil the sum for good.
  void observe(double value, std::uint64_t times = 1) const noexcept;
  /// The same, in seconds.
  void observe(std::chrono::duration<double> length, std::uint64_t times = 1) const noexcept {
    observe(length.count(), times);
  }

 private:
  detail::Series* series_;
};

/// One series at one moment.
struct Sample {
  Labels labels{};                       ///< In order of name.
  double value = 0;                      ///< Of a histogram: the sum.
  std::vector<std::uint64_t> buckets{};  ///< Of a histogram: how many fell in each, with the overflow last.
};

/// The series that share a name.
struct Family {
  enum class Kind : std::uint8_t { counter, gauge, histogram };

  std::string name;
  std::string help;
  Kind kind = Kind::counter;
  std::vector<double> bounds{};
  std::vector<Sample> samples{};
};

/// All that have been made, in order of name.
std::vector<Family> collect();

}  // namespace weft::metrics
