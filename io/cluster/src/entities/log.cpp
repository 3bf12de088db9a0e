#include "log.hpp"

#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/map_concurrent.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

namespace weft::cluster::detail {
namespace {

/// Past this many keys, records stay until their key's next snapshot.
constexpr std::size_t most_obsolete_keys = 100'000;

/// An append of the log's own, for which it waits.
struct AwaitedAppend final : storage::Append {
  void finish(storage::Offset offset, const std::exception_ptr& error) noexcept override {
    error ? stored.set_exception(error) : stored.set_value(offset);
  }
  Promise<storage::Offset> stored;
};

}  // namespace

JetStreamLog::JetStreamLog(const std::shared_ptr<StoreContext>& context, std::string_view kind,
                           storage::Server& server)
    : context_(context),
      transport_(*context->transport),
      relay_subject_(transport_.subject("outgoing", kind)),
      stream_(context, "log", kind, {}),
      relay_state_(context, kind),
      placement_(context->transport, kind, server),
      appender_(context->transport, placement_, stream_.prefix(), relay_subject_),
      task_(spawn_on(this_loop::index(), {.name = "cluster " + std::string(kind), .await_stack = true},
                     [this] { run(); })) {}

void JetStreamLog::close() noexcept {
  shield([&] { task_ = {}; });
}

storage::History JetStreamLog::load(std::string_view key) {
  const std::string subject = subject_of(key);
  std::optional<StoredMessage> message = stream_.last_of(subject);
  storage::History history;
  history.last = message ? message->seq : 0;
  RecordBody fence{.previous = history.last, .erased = true};
  Recaps::Tail tail{.last = history.last};
  std::size_t tail_bytes = 0;
  std::vector<std::string> newest_first;
  while (message) {
    const std::optional<RecordBody> body = RecordBody::parse(message->data);
    if (!body || body->previous >= message->seq || message->subject != subject) {
      history.damage = "the record at offset " + std::to_string(message->seq) + " is malformed";
      return history;
    }
    if (message->seq == history.last) {
      fence.erased = body->erased;
      if (body->lines.empty() && !body->snapshot && !body->recap) fence.previous = body->previous;
    }
    if (tail.after == 0 && (body->snapshot || body->recap)) tail.after = message->seq;
    if (tail.after == 0) {
      ++tail.records;
      tail_bytes += body->lines.size();
    }
    newest_first.emplace_back(body->snapshot.value_or(body->lines));
    if (body->recap) newest_first.emplace_back(*body->recap);
    if (body->snapshot) history.snapshot_bytes = body->snapshot->size();
    const storage::Offset previous = body->previous;
    if (body->snapshot || previous == 0) break;
    if (message = stream_.at(previous); message) continue;
    // A later owner may have discarded it.
    const std::optional<StoredMessage> last = stream_.last_of(subject);
    if (!last || last->seq != history.last) throw storage::Moved("its history has changed while it was read");
    history.damage = "the record at offset " + std::to_string(previous) + " is missing";
    return history;
  }
  for (const std::string& lines : std::views::reverse(newest_first)) history.lines += lines;
  tail.lines = history.lines.substr(history.lines.size() - tail_bytes);

  if (history.lines.empty()) fence.previous = 0;
  const bool needs_fence = [&] {
    const NodeTransport::Lock lock(transport_);
    appender_.recaps.start(std::string(key), history.snapshot_bytes, std::move(tail));
    return placement_.ownership.is_unsettled(shard_of_key(key));
  }();
  if (needs_fence) history.last = write(std::string(key), history.last, fence);
  if (history.lines.empty()) history.last |= holds_nothing;
  return history;
}

storage::Offset JetStreamLog::write(const std::string& key, storage::Offset previous, RecordBody body) {
  const auto append = ext::Ref<AwaitedAppend>::adopt(new AwaitedAppend);
  append->key = key;
  append->previous = previous;
  body.lines = append->lines = body.lines;
  if (body.snapshot) body.snapshot = append->snapshot.emplace(*body.snapshot);
  const Future<storage::Offset> stored = append->stored.future();
  appender_.add(ext::Ref<storage::Append>::share(append.get()), body);
  const ext::AtExit dropping([&] { stored.cancel(); });
  return stored.get();
}

void JetStreamLog::append(ext::Ref<storage::Append> append) noexcept {
  // The snapshot takes in the writes that waited behind it, so the two may be more than a message holds.
  if (append->snapshot &&
      append->lines.size() + append->snapshot->size() + head_room > transport_.max_payload())
    append->snapshot.reset();
  if (append->erases || append->discards_history || (append->has_outgoing && !known_to_have_outgoing_)) {
    const NodeTransport::Lock lock(transport_);
    if (!has_ended_) {
      in_steps_.push_back(std::move(append));
      return transport_.wake(has_work_);
    }
  }
  const RecordBody body = RecordBody::of(*append);
  appender_.add(std::move(append), body);
}

bool JetStreamLog::has_outgoing_lines() {
  if (!known_to_have_outgoing_ && relay_state_.relayed()) known_to_have_outgoing_ = true;
  return known_to_have_outgoing_;
}

JetStreamLog::Obsolete JetStreamLog::obsolete_by(const RecordBody& body, storage::Offset offset) noexcept {
  return {offset, body.snapshot && body.snapshot->empty() ? offset + 1 : offset, body.erased};
}

void JetStreamLog::note_obsolete(ObsoleteBySubject& all, const std::string& subject, Obsolete obsolete) {
  if (all.size() >= most_obsolete_keys && !obsolete.erased) return;
  Obsolete& known = all[subject];
  known = {std::max(known.record, obsolete.record), std::max(known.end, obsolete.end),
           known.erased || obsolete.erased};
}

void JetStreamLog::run() {
  const ext::AtExit ending([&] {
    std::deque<ext::Ref<storage::Append>> left;
    {
      const NodeTransport::Lock lock(transport_);
      has_ended_ = true;
      left.swap(in_steps_);
    }
    for (const auto& append : left)
      append->finish(0, std::make_exception_ptr(entities::StoreError("the store is closed")));
  });
  const auto until_closed = [](auto work) {
    return [work] {
      try {
        work();
      } catch (const Closed&) {  // NOLINT(bugprone-empty-catch): it ends with its node
      }
    };
  };
  const Task<> finishing = spawn({.await_stack = true}, until_closed([this] { appender_.run(); }));
  const Task<> removing = spawn({.await_stack = true}, until_closed([this] { remove_discarded(); }));
  scope([&](Scope& steps) {
    until_closed([&] {
      for (;;) {
        steps.wait_for_room(1024);
        {
          NodeTransport::Lock lock(transport_);
          lock.wait(has_work_, [&] { return in_steps_.size() > unstarted_; });
          ++unstarted_;
        }
        // A task that is cancelled before it starts must leave its append in the queue.
        steps.spawn({.await_stack = true}, [this] { append_in_steps(); });
      }
    })();
  });
}

void JetStreamLog::append_in_steps() noexcept {
  ext::Ref<storage::Append> append;
  {
    const NodeTransport::Lock lock(transport_);
    append = std::move(in_steps_.front());
    in_steps_.pop_front();
    --unstarted_;
  }
  storage::Offset offset = 0;
  std::exception_ptr error;
  try {
    if (append->has_outgoing && !has_outgoing_lines()) {
      relay_state_.start_at(stream_.last_sequence());
      known_to_have_outgoing_ = true;
    }
    const RecordBody body = RecordBody::of(*append);
    offset = write(append->key, append->previous, body);
    if (body.discards && body.erased) {
      remove_erased(subject_of(append->key), obsolete_by(body, offset));
    } else if (body.discards && !known_to_have_outgoing_) {
      const NodeTransport::Lock lock(transport_);
      note_obsolete(written_, subject_of(append->key), obsolete_by(body, offset));
      transport_.wake(has_obsolete_);
    }
  } catch (const Cancelled&) {
    error = std::make_exception_ptr(entities::StoreError("the store is closed"));
  } catch (...) {
    error = std::current_exception();
  }
  append->finish(offset, error);
}

void JetStreamLog::remove_erased(const std::string& subject, const Obsolete& obsolete) {
  storage::Offset end = obsolete.end;
  for (storage::Offset after = relay_state_.relayed().value_or(end); after < obsolete.record;) {
    const std::optional<StoredMessage> message = stream_.next_of(subject, after);
    if (!message) break;
    after = message->seq;
    const std::optional<RecordBody> body = RecordBody::parse(message->data);
    if (!body || !body->has_outgoing) continue;
    end = std::min(end, after);
    break;
  }
  stream_.purge(subject, end);
}

// One at a time, because a purge holds up the stream's writes. A key that is busy meanwhile needs only one.
void JetStreamLog::remove_discarded() {
  for (std::string subject;;) {
    ObsoleteBySubject written;
    storage::Offset end = 0;
    {
      NodeTransport::Lock lock(transport_);
      lock.wait(has_obsolete_, [&] { return !written_.empty() || !removable_.empty(); });
      written.swap(written_);
      if (!removable_.empty()) {
        const auto next = removable_.upper_bound(subject);
        const auto taken = removable_.extract(next != removable_.end() ? next : removable_.begin());
        subject = taken.key();
        end = taken.mapped().end;
      }
    }
    try {
      stream_.purge(subject, end);
      if (written.empty() || has_outgoing_lines()) continue;
      const NodeTransport::Lock lock(transport_);
      for (const auto& [each, obsolete] : written) note_obsolete(removable_, each, obsolete);
    } catch (const entities::StoreError&) {  // NOLINT(bugprone-empty-catch): the next snapshot retries
    }
  }
}

void JetStreamLog::set_relayed(storage::Offset offset) {
  ObsoleteBySubject passed;
  {
    const NodeTransport::Lock lock(transport_);
    std::erase_if(unrelayed_, [&](const auto& each) {
      if (each.second.record > offset) return false;
      note_obsolete(each.second.erased ? passed : removable_, each.first, each.second);
      return true;
    });
    if (!removable_.empty()) transport_.wake(has_obsolete_);
  }
  // If this process ends here, the next relay finds the erasures again.
  for (const auto& [subject, obsolete] : passed) stream_.purge(subject, obsolete.end);
  relay_state_.set_relayed(offset);
}

void JetStreamLog::each_key(ext::FunctionRef<void(std::string)> visit) {
  const auto is_listed = [&](const std::string& subject) {
    const std::optional<StoredMessage> last = stream_.last_of(subject);
    return last && !RecordBody::parse(last->data).value_or(RecordBody()).erased ? subject : std::string();
  };
  for (std::size_t shard = 0; shard < entity_shards; ++shard) {
    const std::string prefix = stream_.prefix() + std::to_string(shard) + '.';
    for (std::size_t first = 0, total = 1; first < total;) {
      const std::vector<std::string> subjects = stream_.subjects(prefix + '*', first, total);
      if (subjects.empty()) break;
      first += subjects.size();
      for (const std::string& subject : map_concurrent(subjects, concurrent_reads, is_listed)) {
        if (!subject.empty()) visit(unescape_key(subject.substr(prefix.size())));
      }
    }
  }
}

}  // namespace weft::cluster::detail
