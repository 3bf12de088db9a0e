// One kind's log, as a JetStream stream with a subject for each key. An offset is a sequence of that stream.
//
// Loading. Each record names the one before it, and a snapshot is part of the record that it ends with. So a
// load reads the key's last record and goes back to a snapshot, and it notices a record that is missing.
//
// Fences. A write that was given up, or whose process has lost its lease, may still be on its way. It cannot
// come after a later write of its key, but it could come after a mere load. The new owner would then answer
// from a state that is out of date. So while a shard is unsettled, a load appends a *fence*: an empty record.
//
// Outgoing lines. Before the first record with such lines, its writer notes in the `RelayState` that the kind
// has them. From then on the relay reads the whole log, and until then none of it.
//
// Removing records. No record may go before the relay has passed it. So in a kind with outgoing lines it is
// the relay's reader that has records removed, and otherwise the writer. An erasure is the exception: its
// writer removes the records at once, unless one of them has outgoing lines that are still to be relayed.
#pragma once

#include <deque>
#include <map>

#include "appender.hpp"
#include "relay_state.hpp"

namespace weft::cluster::detail {

class JetStreamLog final : public storage::Log, public std::enable_shared_from_this<JetStreamLog> {
 public:
  /// Makes the kind's streams, unless they exist. Loops only.
  JetStreamLog(const std::shared_ptr<StoreContext>& context, std::string_view kind, storage::Server& server);

  storage::History load(std::string_view key) override;
  void append(ext::Ref<storage::Append> append) noexcept override;
  void each_key(ext::FunctionRef<void(std::string)> visit) override;
  std::unique_ptr<storage::Reader> read(std::string_view key, storage::Offset after) override;
  std::unique_ptr<storage::Reader> read_outgoing(storage::Offset after) override;
  std::vector<storage::Record> peek_outgoing(storage::Offset after) override;
  void set_relayed(storage::Offset offset) override;
  void set_relay_progress(std::string_view lines) override { relay_state_.set_progress(lines); }
  std::string relay_progress() override { return relay_state_.progress(); }
  void add_wakes(std::span<const storage::Wake> wakes) override { relay_state_.add_wakes(wakes); }
  void remove_wakes(std::span<const storage::Wake> wakes) override { relay_state_.remove_wakes(wakes); }
  std::vector<storage::Wake> first_wakes(std::size_t limit) override {
    return relay_state_.first_wakes(limit);
  }
  KindPlacement* placement() noexcept override { return &placement_; }

  /// Ends its tasks. It waits.
  void close() noexcept;

 private:
  class RecordReader;
  class OutgoingReader;

  /// The records of one key that are of no more use.
  struct Obsolete {
    storage::Offset record = 0;  ///< The record that says so.
    storage::Offset end = 0;     ///< Those before this one may go.
    bool erased = false;
  };
  using ObsoleteBySubject = std::map<std::string, Obsolete>;

  static Obsolete obsolete_by(const RecordBody& body, storage::Offset offset) noexcept;
  std::string subject_of(std::string_view key) const { return record_subject(stream_.prefix(), key); }
  /// Appends a record, waits, and gives its offset.
  storage::Offset write(const std::string& key, storage::Offset previous, RecordBody body);
  bool has_outgoing_lines();

  // For the log's tasks.
  void run();
  /// Carries out the first of `in_steps_`.
  void append_in_steps() noexcept;
  void remove_erased(const std::string& subject, const Obsolete& obsolete);
  void remove_discarded();

  // Under the transport's lock.
  static void note_obsolete(ObsoleteBySubject& all, const std::string& subject, Obsolete obsolete);

  /// The next records with outgoing lines. It moves `cursor` past them, and shows `visit` all records on the
  /// way.
  std::vector<storage::Record> fetch_outgoing(
      storage::Offset& cursor, ext::FunctionRef<void(const StoredMessage&, const RecordBody&)> visit) const;

  const std::shared_ptr<StoreContext> context_;
  NodeTransport& transport_;
  const std::string relay_subject_;
  const EntityStream stream_;
  RelayState relay_state_;
  KindPlacement placement_;
  Appender appender_;
  std::atomic<bool> known_to_have_outgoing_{false};

  // Under the transport's lock.
  std::deque<ext::Ref<storage::Append>> in_steps_;  ///< Appends that need more than one request.
  std::size_t unstarted_ = 0;                       ///< Tasks that have yet to take one of those.
  ObsoleteBySubject written_;    ///< By this process. They go if the kind has no outgoing lines.
  ObsoleteBySubject unrelayed_;  ///< The relay has read them, and they go once it has passed them.
  ObsoleteBySubject removable_;
  ext::Notify has_work_;
  ext::Notify has_obsolete_;
  bool has_ended_ = false;

  Task<> task_;
};

}  // namespace weft::cluster::detail
