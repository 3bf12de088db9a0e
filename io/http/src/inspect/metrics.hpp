// The metrics of all the process's servers. Any thread.
#pragma once

#include <string_view>

#include <weft/time.hpp>

namespace weft::http {

void count_response(int status);

/// For one that has begun and will not be complete.
void count_broken_response(std::string_view cause);

/// Times a handler, from its making to its end. The clock would be a twentieth of the cheapest request, so a
/// loop that has more than one each 10 us times only some, and each of those counts for the ones left out.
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
