// Which upstream gets the next request.
//
// Each loop balances by itself, so a request to a healthy upstream writes no shared memory. The loop picks
// the upstream for which the fewest of its own requests wait, and takes turns among equals. So an upstream
// that is slow or hangs gets few requests, long before any of them fails.
//
// Health is shared, and is learnt from the requests themselves. An upstream that is down is left out until
// its retry time. The one request that then moves the retry time on tries the upstream, and any response
// brings the upstream back. If only upstreams that are down are left, they are used all the same.
#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include <weft/http/client_message.hpp>
#include <weft/loop_local.hpp>
#include <weft/time.hpp>

namespace weft::http {

/// Any loop. The atomics publish nothing, so they are relaxed.
class Upstream {
 public:
  Upstream(Url url, std::size_t index, Delay retry_interval);

  const Url& url() const noexcept { return url_; }
  std::size_t index() const noexcept { return index_; }

  /// The URL's path without its last slash.
  std::string_view base_path() const noexcept { return base_path_; }

  bool is_down() const noexcept { return failures_.load(std::memory_order_relaxed) >= failures_until_down; }

  /// For an upstream that is down: true for one caller in each retry interval.
  bool claim_retry() noexcept;

  void note_response() noexcept;
  void note_failure(const ClientError& error);

 private:
  /// One request that fails may have itself to blame. A failure to connect counts as this many.
  static constexpr std::size_t failures_until_down = 3;

  const Url url_;
  std::string_view base_path_;
  const std::size_t index_;
  const Delay retry_interval_;
  std::atomic<std::size_t> failures_{0};  ///< In a row.
  std::atomic<TimePoint> retry_time_{};
  // So that an upstream which comes and goes cannot flood the log.
  std::atomic<TimePoint> next_warning_time_{};
  std::atomic<TimePoint> next_notice_time_{};
};

/// Any loop.
class Upstreams {
 public:
  /// Counts one request as waiting for an upstream. It must stay on its loop.
  class Choice {
   public:
    Choice(Upstream& its_upstream, std::size_t& waiting) noexcept
        : upstream(its_upstream), waiting_(++waiting) {}
    Choice(const Choice&) = delete;
    Choice& operator=(const Choice&) = delete;
    ~Choice() { --waiting_; }

    Upstream& upstream;

   private:
    std::size_t& waiting_;
  };

  /// Throws `std::invalid_argument`.
  Upstreams(std::span<const Url> urls, Delay retry_interval);

  std::size_t size() const noexcept { return all_.size(); }

  /// Picks an upstream whose index is not in `tried`. There must be one.
  Choice choose(std::span<const std::size_t> tried);

 private:
  struct LoopLoad {
    std::vector<std::size_t> waiting;  ///< For each upstream.
    std::size_t next = 0;              ///< The upstream whose turn it is.
  };

  std::deque<Upstream> all_;
  LoopLocal<LoopLoad> loads_;
};

}  // namespace weft::http
