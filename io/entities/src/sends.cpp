// Sends from outside the entities, to a store that only this process uses.
//
// Their senders do not wait for the disk, so nobody could try again after a failed write. The journal
// therefore keeps a copy of each message until it is stored. After a failure the entity handles the copies
// again, in order, before any other message. Until that succeeds its callers and senders get the store's
// error, so the copies do not pile up.
//
// A handler may also get a `StoreError` from another entity. Its message must not hold up the later ones,
// since that entity may be waiting for this one in the same way. So it becomes a reminder. So does a copy
// that meets a `Deadlock`, since it may be running for the very entity that it asks. Such reminders are
// limited by refusing new sends, and never by holding up the entity.
#include <cassert>
#include <iterator>
#include <span>

#include <weft/actor/spawn.hpp>
#include <weft/cancel.hpp>
#include <weft/errors.hpp>
#include <weft/ext/simulation.hpp>

#include "activation.hpp"

namespace weft::entities::detail {

namespace {

/// An entity whose copies are this large waits for the disk.
constexpr std::size_t most_kept_bytes = std::size_t{4} << 20;

void move_to_end(std::vector<SendCopy>& to, std::span<SendCopy> from) {
  std::ranges::move(from, std::back_inserter(to));
}

}  // namespace

Future<> Entity::admit_send() {
  begin();
  Future<> stored = commit(Access::read);
  update_takes_sends();
  if (activation_->metadata().has_most_postponed_sends()) {
    throw StoreError(address_->kind->title(address_->key) +
                     " has 1000 sent messages that wait for another try");
  }
  return stored;
}

void Entity::update_takes_sends() noexcept {
  address_->takes_sends.store(activation_ && activation_->started && !failed_sends_ &&
                                  !activation_->metadata().has_most_postponed_sends(),
                              std::memory_order_relaxed);
}

void Entity::handle_send(SendCopy&& copy, ext::FunctionRef<void(Object&)> handler) {
  try {
    if (activation_ && activation_->journal().kept_bytes() > most_kept_bytes &&
        activation_->pending().valid())
      activation_->pending().wait();
    begin();
  } catch (const std::exception&) {
    if (!failed_sends_) report(std::current_exception());
    return failed_sends().messages.push_back(std::move(copy));
  }
  activation_->transaction.send = std::move(copy);
  try {
    handler(activation_->object());
  } catch (const std::exception&) {
    report(std::current_exception());
  }
}

Entity::FailedSends& Entity::failed_sends() {
  if (!failed_sends_) {
    failed_sends_ = std::make_unique<FailedSends>();
    failed_sends_->actor = self(this);
    update_takes_sends();
    address_->kind->note_failed_sends(address_->key);
  }
  return *failed_sends_;
}

void Entity::take_failed_sends(Journal& journal) {
  Journal::Sends sends = journal.take_failed_sends();
  if (sends.appended.empty() && sends.waiting.empty()) return;
  FailedSends& failed = failed_sends();
  assert(failed.messages.empty());
  failed.in_doubt = sends.appended.size();
  failed.previous = journal.last();
  failed.messages = std::move(sends.appended);
  move_to_end(failed.messages, sends.waiting);
}

void Entity::fail_send(SendCopy send) {
  if (activation_) deactivate();
  failed_sends().messages.push_back(std::move(send));
}

void Entity::postpone_on_store_error(SendCopy send) {
  try {
    throw;
  } catch (const StoreError&) {  // NOLINT(bugprone-empty-catch): postponed below
  } catch (const Deadlock&) {
    if (!failed_sends_) return;
  } catch (...) {
    return;
  }
  const std::string name = std::string(Metadata::postponed_send_prefix) + std::to_string(ext::random_seed());
  Reminder reminder;
  add_field(reminder.message, Payload{send.type, send.version, send.text});
  try {
    store_metadata(retry_line(name, reminder));
  } catch (...) {
    write_failed_ = true;
    fail_send(std::move(send));
    throw;
  }
  activation_->journal().keep(std::move(send));
  update_takes_sends();
}

void Entity::retry_sends() {
  FailedSends& failed = *failed_sends_;
  if (failed.error && now() < failed.retry_at) std::rethrow_exception(failed.error);
  try {
    replay_sends(failed);
  } catch (const std::exception&) {
    failed.error = std::current_exception();
    failed.retry_at = now() + backoff_after(failed.failures++, std::chrono::seconds(1));
    throw;
  }
  failed_sends_.reset();
  update_takes_sends();
}

/// Returns once they are all stored. If it throws, `failed` has those that are not.
void Entity::replay_sends(FailedSends& failed) {
  const auto no_receipt = [](std::string_view /*result*/) { return std::string(); };
  const bool took_effect = loaded().journal().last() != failed.previous;
  std::vector<SendCopy> messages = std::exchange(failed.messages, {});
  std::size_t next = took_effect ? failed.in_doubt : 0;
  failed.in_doubt = 0;
  try {
    while (next < messages.size()) {
      resume();
      const SendCopy& send = messages[next++];
      activation_->transaction.send = send;
      Future<> stored;
      try {
        stored = run_encoded({send.type, send.version, send.text}, no_receipt, false).stored;
      } catch (const std::exception&) {
        if (write_failed_) throw;
        report(std::current_exception());
      }
      if (!activation_ && stored.valid()) stored.get();  // The handler has erased the entity.
    }
    if (activation_) activation_->await_stored();
  } catch (...) {
    if (activation_) deactivate();
    move_to_end(failed.messages, std::span(messages).subspan(next));
    throw;
  }
}

void Entity::handle(RetrySends /*retry*/) {
  try {
    recover();
  } catch (const std::exception&) {
    address_->kind->note_failed_sends(address_->key);
  }
}

void Entity::handle(Flush /*flush*/) {
  if (activation_ && activation_->journal().kept_bytes() != 0 && activation_->pending().valid())
    activation_->pending().wait();
  if (failed_sends_) {
    failed_sends_->error = nullptr;
    backoff_.reset();
  }
  handle(RetrySends{});
}

void Entity::retry_sends_at_stop() {
  backoff_.reset();
  try {
    replay_sends(*failed_sends_);
  } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): the runtime is being cancelled
  } catch (const std::exception& error) {
    report(std::make_exception_ptr(
        StoreError(std::to_string(failed_sends_->messages.size()) +
                   " sent messages could not be stored before the host closed: " + error.what())));
  }
  if (activation_) deactivate(true);
  failed_sends_.reset();
}

}  // namespace weft::entities::detail
