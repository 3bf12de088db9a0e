// How an entity runs.
//
// Words. A *kind* is the entities of one class, stored under one name. An `Entity` is the plain actor behind
// a key, and lives while it has a reference or is active. Its *activation* is the user's object with what
// belongs to it. The first message makes one from the store, and passivation destroys it. Both happen between
// two messages of the same mailbox, so neither can lose, double or reorder a message.
//
// Transactions. What a handler does is collected as lines, and given to the journal when the handler returns.
// The actor then goes on to its next message. It is the caller who waits for the disk, with a future that
// covers all that the handler could have seen. So an entity's writes are pipelined, and a read costs little
// more than any ask. If a handler throws or a write fails, the activation is dropped, and the next message
// loads what is stored.
//
// Messages between entities are lines of their sender's transaction. See `relay.hpp`. A `send` from other
// code has no caller to hear of a failed write, so the entity handles it again. See `sends.cpp`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/entities/detail/entity.hpp>

#include "journal.hpp"
#include "kind.hpp"
#include "metadata.hpp"

namespace weft::entities::detail {

/// What the running handler has done, and has not yet given to the journal.
struct Transaction {
  std::string lines{};     ///< Events and messages.
  std::string metadata{};  ///< Lines for `Metadata`.
  /// Gives the line that keeps the handler's request from being handled twice. It goes into each commit of
  /// the handler's.
  std::optional<ext::FunctionRef<std::string(std::string_view result)>> receipt_for{};
  std::optional<SendCopy> send{};  ///< The handler's message, if it was sent, until the first commit.
  std::string_view result{};       ///< Empty until the handler has returned.
  /// Not zero if the entity had tasks when the handler began. Then only code that has this in its context is
  /// a part of it.
  std::uint64_t token = 0;
  bool open = false;
  bool needs_receipt = false;  ///< The receipt must be stored even if nothing else is.
  bool has_outgoing = false;
  bool erases = false;
  bool synced = false;     ///< A part of it has been committed.
  bool discarded = false;  ///< None of it will be.
  bool tainted = false;    ///< A commit has failed midway.
};

/// False for the errors of one entity, which erasing it would end.
inline bool is_store_failure(const std::exception& error) noexcept {
  return dynamic_cast<const StoreError*>(&error) != nullptr &&
         dynamic_cast<const store::NoRoomToPostpone*>(&error) == nullptr;
}

/// Until `retry_at`, each message gets the error of the last activation.
struct Entity::Backoff {
  std::exception_ptr error;
  TimePoint retry_at;
  int failures = 0;
};

/// The sends that come before any other message. Until `retry_at`, each message gets the last try's error.
struct Entity::FailedSends : Backoff {
  ActorRef<Entity> actor;  ///< Its own, which therefore outlives passivation.
  std::vector<SendCopy> messages;
  /// So many of the first were in an append that may have taken effect, after the record `previous`.
  std::size_t in_doubt = 0;
  store::Offset previous = 0;
};

/// Only its entity's code uses it.
class Activation {
 public:
  /// Loads the entity. Throws `CorruptHistory`, `StoreError`, `store::Moved`, or what the constructor throws.
  Activation(Kind& kind, const std::string& key);

  Object& object() const noexcept { return *object_; }
  const Metadata& metadata() const noexcept { return metadata_; }
  Journal& journal() const noexcept { return *journal_; }

  /// False if a write has failed, or another process may have written.
  bool usable() noexcept {
    if (pending_.valid() && pending_.done() && !journal_->failed()) pending_ = {};
    return !journal_->failed() && (placement_ == nullptr || placement_->epoch(key_) == epoch_);
  }

  /// Gives the transaction so far to the journal, and waits only if that is far behind. The future is that of
  /// `pending`.
  Future<> commit(Access access) {
    if ((access == Access::write && !kind_.type().has_events) || has_changes()) write(access);
    keep_send();
    return pending_;
  }
  /// The same, and false if there was nothing to commit.
  bool write(Access access);
  /// Whether the object may differ from what has been committed.
  bool is_dirty(Access access) const;

  /// Empty, or done when all commits so far are stored.
  const Future<>& pending() const noexcept { return pending_; }
  /// Throws the store's error.
  void await_stored() const;

  /// Brings `receiver` this entity's stored messages for it now, unless the relay has. Throws as an ask does.
  void deliver_sends(const AnyRef& receiver) const;

  Transaction transaction;
  bool started = false;  ///< Its `on_start` has returned. That is put off until a handler is due.

 private:
  bool has_changes() const noexcept {
    return !transaction.lines.empty() || !transaction.metadata.empty() || transaction.erases ||
           transaction.needs_receipt;
  }
  /// Has the journal keep the transaction's `send`, if it has one, until all commits so far are stored.
  void keep_send() {
    if (transaction.send) journal_->keep(*std::exchange(transaction.send, {}));
  }
  void replay(std::string_view lines);
  void apply_metadata(Change& change, std::string_view lines);
  void plan_snapshot(Change& change);

  Kind& kind_;
  const std::string& key_;
  const store::Placement* const placement_;
  const std::uint64_t epoch_;
  Metadata metadata_;
  ext::Ref<Journal> journal_;
  Future<> pending_;
  Bytes committed_state_;  ///< Only of a class without events.
  std::size_t snapshot_bytes_ = 0;
  std::size_t bytes_since_snapshot_ = 0;
  std::unique_ptr<Object> object_;
};

/// If the caller belongs to an entity, stores what that has done so far, and waits until that is on disk.
void sync_caller();

}  // namespace weft::entities::detail
