#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <string>
#include <string_view>

namespace weft::detail {

/// The last events of a simulation.
class EventLog {
 public:
  /// `host` must outlive the log.
  void add(std::chrono::nanoseconds time, std::string_view host, std::string text);

  bool empty() const noexcept { return events_.empty(); }

  /// A line for each event, each with a line end before it.
  std::string text() const;

 private:
  struct Event {
    std::chrono::nanoseconds time;  ///< Of the first of those that it stands for.
    std::string_view host;
    std::string text;
    std::size_t count = 1;
  };

  static std::size_t events_to_keep();

  const std::size_t kept_ = events_to_keep();
  std::deque<Event> events_;
  std::size_t dropped_ = 0;
};

}  // namespace weft::detail
