#include "relay_state.hpp"

#include <charconv>

#include <weft/map_concurrent.hpp>

namespace weft::cluster::detail {
namespace {

constexpr std::size_t most_wakes_in_memory = 100'000;

}  // namespace

RelayState::RelayState(std::shared_ptr<StoreContext> context, std::string_view kind)
    : stream_(std::move(context), "relay", kind, {.max_msgs_per_subject = 1}),
      relayed_subject_(stream_.prefix() + "done") {}

std::optional<storage::Offset> RelayState::relayed() const {
  const std::optional<StoredMessage> found = stream_.last_of(relayed_subject_);
  return found ? std::optional(number_in(found->data)) : std::nullopt;
}

void RelayState::start_at(storage::Offset offset) const {
  stream_.store({.to = relayed_subject_, .body = std::to_string(offset), .expected = 0});
}

void RelayState::set_relayed(storage::Offset offset) const {
  stream_.store({.to = relayed_subject_, .body = std::to_string(offset)});
}

void RelayState::set_progress(std::string_view lines) const {
  stream_.store({.to = stream_.prefix() + "progress", .body = std::string(lines)});
}

std::string RelayState::progress() const {
  const std::optional<StoredMessage> found = stream_.last_of(stream_.prefix() + "progress");
  return found ? found->data : std::string();
}

void RelayState::add_wakes(std::span<const storage::Wake> wakes) const {
  map_concurrent(wakes, concurrent_reads, [&](const storage::Wake& wake) {
    stream_.store({.to = stream_.prefix() + "wake." + std::to_string(wake.at) + '.' + std::to_string(wake.id),
                   .body = wake.key});
  });
}

void RelayState::remove_wakes(std::span<const storage::Wake> wakes) {
  const std::unique_lock lock(mutex_);
  map_concurrent(wakes, concurrent_reads, [&](const storage::Wake& wake) {
    const auto found = earliest_.find(wake);
    if (found == earliest_.end()) return;
    stream_.remove(found->second);
    earliest_.erase(wake);
  });
}

std::vector<storage::Wake> RelayState::first_wakes(std::size_t limit) {
  const std::unique_lock lock(mutex_);
  if (earliest_.empty() && horizon_) {
    horizon_.reset();
    read_up_to_ = 0;
  }
  for (std::vector<StoredMessage> page; !(page = stream_.next(read_up_to_)).empty();
       read_up_to_ = page.back().seq) {
    for (const StoredMessage& message : page) note(message);
  }
  std::vector<storage::Wake> first;
  for (auto each = earliest_.begin(); each != earliest_.end() && first.size() < limit; ++each)
    first.push_back(each->first);
  return first;
}

void RelayState::note(const StoredMessage& message) {
  const std::string_view name = std::string_view(message.subject).substr(stream_.prefix().size());
  constexpr std::string_view word = "wake.";
  if (!name.starts_with(word)) return;
  storage::Wake wake{.id = number_in(name), .key = message.data};
  std::from_chars(name.begin() + word.size(), name.end(), wake.at);
  if (horizon_ && wake >= *horizon_) return;
  earliest_[std::move(wake)] = message.seq;
  if (earliest_.size() > most_wakes_in_memory) horizon_ = earliest_.extract(std::prev(earliest_.end())).key();
}

}  // namespace weft::cluster::detail
