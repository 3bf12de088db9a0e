#include "inspect/metrics.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include <weft/metrics.hpp>

namespace weft::http {

namespace {

struct StatusCount {
  std::atomic<bool> made{false};  ///< Release in `make`, paired with the acquire in `count_response`.
  std::optional<metrics::Counter> counter;
};

constinit std::array<StatusCount, 1000> by_status;

[[gnu::noinline]] void make(StatusCount& count, int status) {
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (count.counter) return;
  count.counter = metrics::Counter("weft_http_responses_total", "Responses begun, by status.",
                                   {{"code", std::to_string(status)}});
  count.made.store(true, std::memory_order_release);
}

}  // namespace

void count_response(int status) {
  StatusCount& count = by_status.at(status);
  if (!count.made.load(std::memory_order_acquire)) [[unlikely]]
    make(count, status);
  count.counter->add();
}

void count_broken_response(std::string_view cause) {
  const auto counter_of = [](const char* its_cause) {
    return metrics::Counter("weft_http_broken_responses_total", "Streamed responses broken off, by cause.",
                            {{"cause", its_cause}});
  };
  static const metrics::Counter by_failure = counter_of("failure");
  static const metrics::Counter by_client = counter_of("client");
  static const metrics::Counter by_server = counter_of("server");
  (cause == "failure" ? by_failure : cause == "client" ? by_client : by_server).add();
}

void count_for_route(std::string_view method, std::string_view route, int status,
                     std::chrono::nanoseconds time) {
  static constexpr auto standard =
      std::to_array<std::string_view>({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"});
  if (std::ranges::find(standard, method) == standard.end()) method = "other";
  // Making a handle takes a lock that the whole process shares, so each loop keeps its own.
  thread_local std::unordered_map<std::string, std::pair<metrics::Counter, metrics::Histogram>> handles;
  thread_local std::string key;
  const std::string code = std::to_string(status);
  key.assign(code).append(method).append(route);
  auto found = handles.find(key);
  if (found == handles.end()) {
    metrics::Labels labels{{"method", std::string(method)}, {"route", std::string(route)}};
    const metrics::Histogram seconds("weft_http_route_seconds",
                                     "Time until a response is ready, or its stream ends, by route.",
                                     metrics::latency_bounds(), labels);
    labels.push_back({"code", code});
    const metrics::Counter responses("weft_http_route_responses_total", "Responses, by route and status.",
                                     labels);
    found = handles.try_emplace(key, responses, seconds).first;
  }
  found->second.first.add();
  found->second.second.observe(time);
}

void HandlerTimer::begin() noexcept {
  constexpr std::chrono::microseconds sampling_gap(10);
  constexpr int one_in = 17;  // A prime, which falls in step with few patterns of requests.
  thread_local TimePoint last_start;
  thread_local int next_weight = 1;
  start_ = now();
  weight_ = next_weight;
  next_weight = start_ < std::exchange(last_start, start_) + weight_ * sampling_gap ? one_in : 1;
  left_out_ = next_weight - 1;
}

void HandlerTimer::end() const noexcept {
  static const metrics::Histogram histogram("weft_http_handler_seconds",
                                            "Time from the start of a request's filters to its response.");
  histogram.observe(now() - start_, weight_);
}

}  // namespace weft::http
