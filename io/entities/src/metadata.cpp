#include "metadata.hpp"

#include <algorithm>

namespace weft::entities::detail {

void Metadata::apply(std::string_view verb, Fields& fields) {
  if (verb == "request") {
    remember_request(fields);
  } else if (verb == "call") {
    remember_call(fields);
  } else if (verb == "delivered") {
    const std::string kind(fields.word());
    delivered_[kind] = fields.number();
  } else if (verb == "remind") {
    const std::string name = fields.quoted();
    reminders_[name] = {fields.number<store::Time>(), fields.number<store::Time>(), fields.number<int>(),
                        std::string(fields.rest())};
  } else if (verb == "cancel") {
    reminders_.erase(fields.quoted());
  } else if (verb == "wake") {
    wake_at_ = fields.number<store::Time>();
  } else if (verb == "woken") {
    wake_at_.reset();
  } else {
    throw std::runtime_error("a line begins with an unknown word");
  }
}

void Metadata::remember_request(Fields& fields) {
  const auto forget = [this](std::list<Remembered>::iterator request) {
    request_bytes_ -= request->bytes();
    requests_by_id_.erase(request->id);
    requests_.erase(request);
  };
  Remembered request{fields.quoted(), fields.number<store::Time>(), std::string(fields.word())};
  if (const auto earlier = requests_by_id_.find(request.id); earlier != requests_by_id_.end())
    forget(earlier->second);
  request_bytes_ += request.bytes();
  const auto newest = requests_.insert(requests_.end(), std::move(request));
  requests_by_id_.emplace(newest->id, newest);
  constexpr store::Time minute = 60'000;
  while (requests_.size() > 1 &&
         (request_bytes_ > most_bytes_ ||
          (requests_.size() > most_requests_ && requests_.front().time + minute < newest->time)))
    forget(requests_.begin());
}

void Metadata::remember_call(Fields& fields) {
  Caller& caller = callers_[std::string(fields.word())];
  const std::uint64_t number = fields.number();
  caller.floor = std::max(caller.floor, fields.number());
  const store::Time time = caller.time = fields.number<store::Time>();
  caller.results[number] = fields.word();
  caller.results.erase(caller.results.begin(), caller.results.lower_bound(caller.floor));
  constexpr store::Time kept = 2 * std::chrono::milliseconds(store::Placement::longest_call).count();
  std::erase_if(callers_, [&](const auto& other) { return other.second.time + kept < time; });
}

void Metadata::write(std::string& out) const {
  write_delivered(out);
  for (const Remembered& request : requests_)
    add_line(out, "request", Quoted{request.id}, request.time, request.result);
  for (const auto& [name, caller] : callers_) {
    for (const auto& [number, result] : caller.results)
      add_line(out, "call", name, number, caller.floor, caller.time, result);
  }
  for (const auto& [name, reminder] : reminders_)
    add_line(out, "remind", Quoted{name}, reminder.at, reminder.period, reminder.attempts, reminder.message);
  if (wake_at_) add_line(out, "wake", *wake_at_);
}

void Metadata::write_delivered(std::string& out) const {
  for (const auto& [kind, position] : delivered_) add_line(out, "delivered", kind, position);
}

const std::string* Metadata::result_of(const std::string& request_id) const {
  const auto found = requests_by_id_.find(request_id);
  return found != requests_by_id_.end() ? &found->second->result : nullptr;
}

const std::string* Metadata::result_of(std::string_view caller, std::uint64_t number) const {
  static const std::string late_copy;  // Its caller has stopped waiting, and it may have been handled.
  const auto known = callers_.find(caller);
  if (known == callers_.end()) return nullptr;
  if (number < known->second.floor) return &late_copy;
  const auto found = known->second.results.find(number);
  return found != known->second.results.end() ? &found->second : nullptr;
}

bool Metadata::has_too_many_reminders() const noexcept {
  if (reminders_.size() <= most_reminders) return false;
  const auto is_untried = [](const auto& named) { return named.second.attempts == 0; };
  return reminders_.size() - postponed_sends() > 2 * most_reminders ||
         static_cast<std::size_t>(std::ranges::count_if(reminders_, is_untried)) > most_reminders;
}

bool Metadata::has_room_to_postpone(const std::string& name) const noexcept {
  return reminders_.contains(name) || reminders_.size() - postponed_sends() < most_reminders;
}

std::size_t Metadata::postponed_sends() const noexcept {
  return std::ranges::count_if(reminders_, [](const auto& named) { return is_postponed_send(named.first); });
}

bool Metadata::was_delivered(std::string_view kind, std::uint64_t position) const {
  const auto found = delivered_.find(kind);
  return found != delivered_.end() && position <= found->second;
}

}  // namespace weft::entities::detail
