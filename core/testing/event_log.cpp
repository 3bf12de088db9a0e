#include "event_log.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <utility>

#include "config/options.hpp"
#include "support/text.hpp"

namespace weft::detail {

std::size_t EventLog::events_to_keep() { return environment_number("WEFT_EVENTS").value_or(40); }

void EventLog::add(std::chrono::nanoseconds time, std::string_view host, std::string text) {
  constexpr std::size_t longest = 200;
  if (text.size() > longest) text.erase(longest).append("...");
  if (!events_.empty() && events_.back().host == host && events_.back().text == text) {
    ++events_.back().count;
    return;
  }
  events_.push_back({time, host, std::move(text)});
  if (events_.size() <= kept_) return;
  dropped_ += events_.front().count;
  events_.pop_front();
}

std::string EventLog::text() const {
  std::size_t width = 0;
  for (const Event& event : events_) width = std::max(width, event.host.size());
  std::ostringstream out;
  out << std::fixed << std::setprecision(6);
  if (dropped_ != 0) out << "\n  (" << dropped_ << " earlier events: WEFT_EVENTS sets how many are kept)";
  for (const Event& event : events_) {
    out << '\n'
        << std::setw(12) << std::chrono::duration<double>(event.time).count() << "  " << event.host
        << std::string(width - event.host.size() + 2, ' ');
    if (std::ranges::all_of(event.text, [](char c) { return c >= ' ' && c <= '~'; })) {
      out << event.text;
    } else {
      std::string quoted;
      append_quoted(quoted, event.text);
      out << quoted;
    }
    if (event.count > 1) out << " (" << event.count << " times)";
  }
  return out.str();
}

}  // namespace weft::detail
