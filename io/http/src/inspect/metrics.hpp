// The metrics of all the process's servers. Any thread.
#pragma once

#include <string_view>

#include <weft/time.hpp>

namespace weft::http {

void count_response(int status);

/// For a response that has begun and will not be complete.
void count_broken_response(std::string_view cause);

/// `route` is a route's pattern, so there are only so many.
void count_for_route(std::string_view method, std::string_view route, int status,
                     std::chrono::nanoseconds time);

/// Times a handler, from construction to destruction. Reading the clock would cost a twentieth of the
/// cheapest request. So a loop that starts more than one request each 10 us times only a sample, and weights
/// each measurement by the number of requests that it stands for.
class HandlerTimer {
 public:
  HandlerTimer() noexcept {
    if (--left_out_ < 0) begin();
  }
  HandlerTimer(const HandlerTimer&) = delete;
  HandlerTimer& operator=(const HandlerTimer&) = delete;
  ~HandlerTimer() {
    if (weight_ != 0) end();
  }

 private:
  void begin() noexcept;
  void end() const noexcept;

  /// How many more of the thread's requests go untimed.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local int left_out_ = 0;

  int weight_ = 0;
  TimePoint start_;
};

}  // namespace weft::http
