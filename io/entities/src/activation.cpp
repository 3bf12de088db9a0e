#include "activation.hpp"

#include <algorithm>
#include <ranges>

#include <weft/cancel.hpp>

namespace weft::entities::detail {

namespace {

/// A snapshot is taken when the records since the last one are this large, and as large as that was. So
/// snapshots add at most as many bytes as the records do, and a small entity loads from about a hundred
/// records.
constexpr std::size_t least_bytes_between_snapshots = 4096;

}  // namespace

Activation::Activation(Kind& kind, const std::string& key)
    : kind_(kind),
      key_(key),
      placement_(kind.log()->placement()),
      epoch_(placement_ != nullptr ? placement_->epoch(key) : 1),
      metadata_(kind.options().remembered_requests, kind.store().max_record_bytes() / 4) {
  if (epoch_ == 0) throw store::Moved(kind.title(key) + " belongs to another process");
  const store::History history = kind.log()->load(key);
  journal_ = ext::Ref<Journal>::adopt(new Journal(kind, key, history));
  snapshot_bytes_ = history.snapshot_bytes;
  bytes_since_snapshot_ = history.lines.size() - history.snapshot_bytes;
  object_ = kind.type().make();
  try {
    if (!history.damage.empty()) throw std::runtime_error(history.damage);
    replay(history.lines);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw CorruptHistory("the history of " + kind.title(key) + " cannot be read: " + error.what());
  }
  if (!kind.type().has_events) committed_state_ = object_->save();
}

void Activation::replay(std::string_view lines) {
  // Only the last state counts, and nothing before the last erasure.
  std::vector<std::string_view> current;
  std::size_t last_state = 0;
  each_line(lines, [&](std::string_view line) {
    if (line.starts_with("state\t")) last_state = current.size();
    current.push_back(line);
    if (line != "erase") return;
    current.clear();
    last_state = 0;
  });
  for (std::size_t index = 0; index < current.size(); ++index) {
    Fields fields(current[index]);
    const std::string_view verb = fields.word();
    if (verb == "state") {
      if (index == last_state) object_->restore({"the state", fields.number<int>(), fields.word()});
    } else if (verb == "event") {
      if (index >= last_state) object_->replay(fields.payload());
    } else if (verb != "send") {
      metadata_.apply(verb, fields);
    }
  }
}

bool Activation::is_dirty(Access access) const {
  if (!transaction.lines.empty() || transaction.tainted || journal_->failed()) return true;
  return access == Access::write && (kind_.type().has_events || object_->save() != committed_state_.view());
}

void Activation::await_stored() const {
  if (pending_.valid()) shield([&] { pending_.get(); });
}

bool Activation::write(Access access) {
  Bytes state = access == Access::write && !kind_.type().has_events ? object_->save() : committed_state_;
  if (state != committed_state_.view())
    add_line(transaction.lines, "state", kind_.type().state_version, state);
  if (!has_changes()) return false;
  const std::string receipt =
      transaction.receipt_for ? (*transaction.receipt_for)(transaction.result) : std::string();

  // Half of a record is left for the writes that wait, and for the lines that are added below.
  const std::size_t most_bytes = kind_.store().max_record_bytes() / 2;
  const auto size = [&] { return transaction.lines.size() + transaction.metadata.size() + receipt.size(); };
  // The entity's tasks may add to the transaction during this wait, so nothing is taken from it before.
  if (transaction.erases || journal_->waiting_bytes() + size() > most_bytes / 8) await_stored();
  if (transaction.erases && transaction.has_outgoing && transaction.send && journal_->last() == 0) {
    // The key would be empty both before and after the erasure, so after an error nothing would tell whether
    // that took effect. A record that changes nothing goes first.
    pending_ = journal_->write({.lines = line_of("woken")});
    await_stored();
  }
  if (size() == 0 && !transaction.erases) return false;
  if (size() > most_bytes) {
    throw std::length_error("one message to " + kind_.title(key_) + " would store " + std::to_string(size()) +
                            " bytes, and the limit is " + std::to_string(most_bytes));
  }

  Change change{.lines = std::exchange(transaction.lines, {}),
                .has_outgoing = std::exchange(transaction.has_outgoing, false)};
  const std::string metadata = receipt + std::exchange(transaction.metadata, {});
  committed_state_ = std::move(state);
  transaction.tainted = true;
  apply_metadata(change, metadata);
  if (transaction.erases) {
    change.erases = true;
    metadata_.write_delivered(change.snapshot.emplace());
    if (receipt.starts_with("request") || receipt.starts_with("call")) *change.snapshot += receipt;
    change.lines += "erase\n" + *change.snapshot;
  } else {
    plan_snapshot(change);
  }
  pending_ = journal_->write(std::move(change));
  transaction.tainted = false;
  keep_send();
  return true;
}

void Activation::deliver_sends(const AnyRef& receiver) const {
  if (const store::Offset until = journal_->last_outgoing()) kind_.outbox().deliver(receiver, until);
}

void Activation::apply_metadata(Change& change, std::string_view lines) {
  bool reminders_changed = false;
  each_line(lines, [&](std::string_view line) {
    Fields fields(line);
    const std::string_view verb = fields.word();
    reminders_changed = reminders_changed || verb == "remind" || verb == "woken";
    metadata_.apply(verb, fields);
  });
  change.lines += lines;
  if (!reminders_changed || metadata_.reminders().empty()) return;
  if (metadata_.has_too_many_reminders())
    throw std::length_error(kind_.title(key_) + " would have more than 1000 reminders");
  // A reminder that is put off again and again leaves the store's index alone.
  const store::Time earliest =
      std::ranges::min(metadata_.reminders() | std::views::values | std::views::transform(&Reminder::at));
  if (metadata_.wake_at() && *metadata_.wake_at() <= earliest) return;
  apply_metadata(change, line_of("wake", earliest));
  change.has_outgoing = true;
}

void Activation::plan_snapshot(Change& change) {
  bytes_since_snapshot_ += change.lines.size();
  if (bytes_since_snapshot_ <= std::max(least_bytes_between_snapshots, snapshot_bytes_)) return;
  std::string snapshot = line_of("state", kind_.type().state_version, object_->save());
  metadata_.write(snapshot);
  snapshot_bytes_ = snapshot.size();
  bytes_since_snapshot_ = 0;
  // Without it, the entity only takes longer to load.
  if (snapshot.size() > kind_.store().max_record_bytes() / 8 * 7) return;
  change.snapshot = std::move(snapshot);
  change.discards_history = !kind_.type().has_events;
}

}  // namespace weft::entities::detail
