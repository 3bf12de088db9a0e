// A loop's list of known waits. `waits/graph.hpp` explains it, and `waits/loop_waits.cpp` implements it.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include <weft/ext/alarm.hpp>
#include <weft/ext/known_wait.hpp>
#include <weft/ext/relaxed.hpp>

namespace weft::detail {

/// Whether a loop or a pool has been on a cycle lately. It is a hint, and any thread may use it.
class EagerMode {
 public:
  bool eager() const noexcept { return until_.get() != TimePoint{} && now() < until_.get(); }
  void raise(TimePoint present) noexcept {
    until_ = present + std::chrono::seconds(1);
    planned = false;
  }

  /// For a loop: its next review has been planned with this in mind.
  ext::Relaxed<bool> planned;

 private:
  ext::Relaxed<TimePoint> until_;
};

/// The known waits of one loop that have not been published. Its loop only, except where noted.
class LoopWaits {
 public:
  explicit LoopWaits(ext::Loop& loop) noexcept;
  ~LoopWaits();

  void add(ext::KnownWait& wait) noexcept { fresh_.push_back(wait); }
  bool planned() const noexcept { return eager_mode_.planned; }
  /// Makes sure that a *review* comes, which publishes the waits that have lasted and searches from them.
  void plan() noexcept;

  /// Has the next review search the whole graph.
  void plan_full_search() noexcept {
    full_search_ = true;
    if (!planned()) plan();
  }

  /// The same, but after a search of a large graph it leaves time for other work.
  void plan_spaced_search() noexcept;

  /// Whether a review might find a cycle.
  bool pending() const noexcept {
    return full_search_ || search_put_off_ || !fresh_.empty() || !aged_.empty();
  }
  /// Queues a review that publishes every wait.
  void review_now() noexcept;

  /// For the end of the loop.
  void disarm() noexcept;

  // Any thread, under the graph's lock.

  /// See `WaitGraph::request`.
  void request(std::uint64_t time) noexcept;
  void log_long_wait(const ext::Work& work);

 private:
  struct Blockers;

  void review(bool all) noexcept;
  void serve_request() noexcept;
  void find_blockers() noexcept;

  ext::List<ext::KnownWait, ext::KnownWait> fresh_;
  EagerMode eager_mode_;
  bool full_search_ = false;
  bool search_put_off_ = false;                     ///< Until the next tick.
  bool large_graph_ = false;                        ///< At its last full search.
  bool review_queued_ = false;                      ///< `review_request_` is queued.
  ext::List<ext::KnownWait, ext::KnownWait> aged_;  ///< They have seen a tick.
  ext::Alarm tick_;
  ext::Alarm long_wait_alarm_;  ///< Armed while a published wait for room may have a blocker to log.
  ext::Runnable review_request_;
  ext::Loop& loop_;

  ext::Runnable request_;
  bool requested_ = false;  ///< `request_` is on its way. Under the graph's lock, as are the next two.
  std::uint64_t requested_at_ = 0;
  std::unique_ptr<Blockers> blockers_;
};

}  // namespace weft::detail
