#pragma once

#include <cstdint>
#include <exception>
#include <memory>

#include "trial.hpp"

namespace weft::testing::detail {

/// What a probe does from inside its signals.
struct Habits {
  std::int64_t request_at_first = 0;
  std::int64_t request_on_item = 0;
  std::int64_t cancel_at_item = 0;  ///< Counted from 1.
};

/// A subscription to the publisher under test, which checks every signal against the rules that always apply.
/// Destroying it cancels the subscription.
class Probe {
 public:
  /// Subscribes, and waits for `on_subscribe`.
  Probe(const std::shared_ptr<Trial>& trial, const AnyPublisher& publisher, Habits habits = {});
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe();

  /// Any thread.
  void request(std::int64_t count) const;
  void cancel() const;

  std::int64_t items() const;
  bool ended() const;
  /// Whether the publisher has let go of the subscriber.
  bool released() const;
  /// How deeply calls of `on_next` have nested.
  int recursion() const;

  void await_items(std::int64_t count) const;
  /// Waits for the last signal, and returns its error or null.
  std::exception_ptr await_end() const;
  /// Waits for `on_complete`, which must follow exactly `count` items.
  void await_completion(std::int64_t count) const;

 private:
  struct Record;
  class Listener;

  std::shared_ptr<Record> record_;
};

}  // namespace weft::testing::detail
