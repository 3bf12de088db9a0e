#include "proxy/upstreams.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <utility>

#include <weft/log.hpp>

namespace weft::http {
namespace {

constexpr std::chrono::seconds log_interval(1);

/// True, for one of the callers, if `time` has come. It is then set to `interval` from now.
bool claim(std::atomic<TimePoint>& time, Delay interval) noexcept {
  TimePoint due = time.load(std::memory_order_relaxed);
  return due <= now() && time.compare_exchange_strong(due, interval.from_now(), std::memory_order_relaxed);
}

}  // namespace

Upstream::Upstream(Url url, std::size_t index, Delay retry_interval)
    : url_(std::move(url)), base_path_(url_.path()), index_(index), retry_interval_(retry_interval) {
  if (!url_.query().empty() || !url_.credentials().empty())
    throw std::invalid_argument("the upstream " + url_.text() + " must have no query, user or password");
  if (base_path_.ends_with('/')) base_path_.remove_suffix(1);
}

bool Upstream::claim_retry() noexcept { return claim(retry_time_, retry_interval_); }

void Upstream::note_response() noexcept {
  if (failures_.load(std::memory_order_relaxed) == 0) [[likely]]
    return;
  if (failures_.exchange(0, std::memory_order_relaxed) >= failures_until_down &&
      claim(next_notice_time_, log_interval))
    log(LogLevel::info, "upstream is back", {{"upstream", url_.text()}});
}

void Upstream::note_failure(const ClientError& error) {
  retry_time_.store(retry_interval_.from_now(), std::memory_order_relaxed);
  const bool is_unreachable = error.unsent() || error.cause() == ClientError::Cause::connect;
  failures_.fetch_add(is_unreachable ? failures_until_down : 1, std::memory_order_relaxed);
  if (claim(next_warning_time_, log_interval))
    log(LogLevel::warning, "upstream failed", {{"upstream", url_.text()}, {"error", error.what()}});
}

Upstreams::Upstreams(std::span<const Url> urls, Delay retry_interval)
    : loads_([count = urls.size()] { return LoopLoad{std::vector<std::size_t>(count)}; }) {
  if (urls.empty()) throw std::invalid_argument("a proxy needs an upstream");
  for (const Url& url : urls) all_.emplace_back(url, all_.size(), retry_interval);
}

Upstreams::Choice Upstreams::choose(std::span<const std::size_t> tried) {
  LoopLoad& load = loads_.get();
  const std::size_t count = load.waiting.size();
  std::size_t best = count;
  std::pair<bool, std::size_t> least_cost;
  for (std::size_t step = 0; step < count; ++step) {
    const std::size_t index = (load.next + step) % count;
    if (std::ranges::count(tried, index) > 0) continue;
    const std::pair cost(all_[index].is_down(), load.waiting[index]);
    // An upstream that has yet to answer its last trial needs no other.
    if (cost.first && cost.second == 0 && all_[index].claim_retry()) {
      best = index;
      break;
    }
    if (best == count || cost < least_cost) {
      best = index;
      least_cost = cost;
    }
  }
  load.next = best + 1;
  return {all_[best], load.waiting[best]};
}

}  // namespace weft::http
