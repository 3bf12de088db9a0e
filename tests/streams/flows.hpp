// What the tests of streams share.
#pragma once

#include <atomic>
#include <chrono>
#include <climits>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <weft/flow.hpp>
#include <weft/runtime.hpp>

#include "support/harness.hpp"

namespace weft::test {

using Ints = std::vector<int>;

/// 0, 1, 2 and so on. Tests take this in place of `range`, so that operators are compiled for one body alone.
Flow<int> numbers(int count = INT_MAX);

/// `count` numbers, and then "boom".
Flow<int> failing_after(int count);

/// Each number at that many milliseconds after the start.
Flow<int> at_times(const Ints& times);

/// No item and no end.
Flow<int> silence();

/// What a source has done, seen from any thread.
struct SourceCounts {
  /// `source`, counted.
  Flow<int> watch(const Flow<int>& source = numbers());

  std::atomic<int> runs{0};
  std::atomic<int> running{0};
  std::atomic<int> items{0};
};

/// The items and then the failure, if any, as "0 1 boom".
std::string transcript(const Flow<int>& items);

class Stopwatch {
 public:
  int millis() const { return static_cast<int>((now() - start_) / 1ms); }

 private:
  TimePoint start_ = now();
};

/// A subscriber that writes its signals down, as "subscribe 0 1 complete". One loop.
struct Recorder : Subscriber<int> {
  explicit Recorder(std::int64_t its_first_request = 0) : first_request(its_first_request) {}

  void on_subscribe(std::shared_ptr<Subscription> given) override;
  void on_next(int item) override;
  void on_error(std::exception_ptr error) override;
  void on_complete() override;

  std::int64_t first_request;
  std::shared_ptr<Subscription> subscription;
  std::string log;
};

}  // namespace weft::test
