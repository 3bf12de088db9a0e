// What weft stores for an entity beside its state. It changes only by lines, so the code that keeps it up to
// date is also the code that rebuilds it.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "lines.hpp"

namespace weft::entities::detail {

struct Reminder {
  store::Time at = 0;
  store::Time period = 0;  ///< Zero unless it repeats.
  int attempts = 0;        ///< That have failed.
  std::string message;     ///< The fields of a `Payload`.
};

class Metadata {
 public:
  static constexpr std::size_t most_reminders = 1000;
  /// Begins the name of the reminder for a plain send that has failed.
  static constexpr std::string_view postponed_send_prefix = "weft:send ";

  /// The limits are for request ids.
  Metadata(std::size_t most_requests, std::size_t most_bytes) noexcept
      : most_requests_(most_requests), most_bytes_(most_bytes) {}

  /// Throws if the line is none of this class's.
  void apply(std::string_view verb, Fields& fields);
  /// Adds the lines that rebuild all of it.
  void write(std::string& out) const;
  /// Adds those that must outlast an erasure.
  void write_delivered(std::string& out) const;

  // The result of a request that has changed something, or null. It is empty if the request was interrupted.
  const std::string* result_of(const std::string& request_id) const;
  const std::string* result_of(std::string_view caller, std::uint64_t number) const;

  bool was_delivered(std::string_view kind, std::uint64_t position) const;

  const std::map<std::string, Reminder>& reminders() const noexcept { return reminders_; }
  /// Those that have failed have as much room again, so that they take none from a handler. Postponed sends
  /// have their own limit.
  bool has_too_many_reminders() const noexcept;
  /// For a message from another entity, or a reminder, that has failed.
  bool has_room_to_postpone(const std::string& name) const noexcept;
  static bool is_postponed_send(std::string_view name) noexcept {
    return name.starts_with(postponed_send_prefix);
  }
  /// Then no more are accepted. Those in the mailbox may still come on top.
  bool has_most_postponed_sends() const noexcept {
    return reminders_.size() >= most_reminders && postponed_sends() >= most_reminders;
  }
  /// When the store's index will next wake the entity.
  std::optional<store::Time> wake_at() const noexcept { return wake_at_; }

 private:
  struct Remembered {
    std::string id;
    store::Time time = 0;
    std::string result;
    std::size_t bytes() const noexcept { return id.size() + result.size() + 32; }
  };
  /// A process that has had calls routed to the entity.
  struct Caller {
    std::uint64_t floor = 0;  ///< Its calls below this number have ended.
    store::Time time = 0;
    std::map<std::uint64_t, std::string> results;
  };

  std::size_t postponed_sends() const noexcept;
  void remember_request(Fields& fields);
  void remember_call(Fields& fields);

  const std::size_t most_requests_;
  const std::size_t most_bytes_;
  std::list<Remembered> requests_;  ///< The oldest first.
  std::unordered_map<std::string_view, std::list<Remembered>::iterator> requests_by_id_;
  std::size_t request_bytes_ = 0;
  std::map<std::string, Caller, std::less<>> callers_;
  std::map<std::string, std::uint64_t, std::less<>> delivered_;  ///< The last position from each kind's log.
  std::map<std::string, Reminder> reminders_;
  std::optional<store::Time> wake_at_;
};

}  // namespace weft::entities::detail
