// The messages that come to an entity as lines.
#include <weft/cancel.hpp>
#include <weft/errors.hpp>

#include "activation.hpp"
#include "stored_span.hpp"

namespace weft::entities::detail {

namespace {

/// In place of a result, before the text of a `Rejected`. No JSON begins with it.
constexpr char rejection_mark = '!';

/// After any other exception, a plain send ends as it would have at its first try.
bool keeps_send_postponed(const std::exception& error) noexcept {
  return dynamic_cast<const StoreError*>(&error) != nullptr ||
         dynamic_cast<const Deadlock*>(&error) != nullptr ||
         dynamic_cast<const UnknownPayload*>(&error) != nullptr;
}

}  // namespace

Outcome<std::string> Entity::handle(const Request& request) {
  Fields fields(std::string_view(request.lines).substr(0, request.lines.find('\n')));
  const std::string_view verb = fields.word();
  if (verb == "ask") return answer(fields.rest());
  if (verb == "erase") return {{}, erase()};
  if (verb == "tell") return {{}, tell(fields.rest())};
  if (verb.empty()) return {{}, admit_send()};
  // What follows takes several transactions. None may outlive a failed write before it, so they use `resume`.
  recover();
  if (verb == "wake") {
    fire_reminders(fields.number<store::Time>());
  } else {
    each_line(request.lines, [this](std::string_view line) { deliver(line); });
  }
  return {{}, activation_ ? activation_->pending() : Future<>()};
}

/// Calls the handler in the open transaction, and commits. `receipt_for` gives the line that records the
/// result, which is empty while there is none.
Outcome<std::string> Entity::run_encoded(const Payload& message,
                                         ext::FunctionRef<std::string(std::string_view)> receipt_for,
                                         bool always_stored) {
  Access access = Access::read;
  try {
    const Handlers& handlers = address_->kind->type().handlers;
    const auto found = handlers.find(message.type);
    if (found == handlers.end()) throw_unknown_type(message);
    access = found->second.access;
    activation_->transaction.receipt_for = receipt_for;
    std::string result;
    apart_from_tasks([&] { result = found->second.call(activation_->object(), message).view(); });
    activation_->transaction.needs_receipt = always_stored || activation_->transaction.synced;
    activation_->transaction.result = result;
    Future<> stored = commit(access);
    return {std::move(result), std::move(stored)};
  } catch (...) {
    partly_stored_ = activation_->transaction.synced;
    roll_back(access);
    throw;
  }
}

Outcome<std::string> Entity::answer(std::string_view line) {
  Fields fields(line);
  const std::string_view id = fields.word();
  const std::string_view caller = fields.word();
  const std::uint64_t number = fields.number();
  const std::uint64_t floor = fields.number();
  const Payload message = fields.payload();
  const std::string unquoted_id = id.empty() ? std::string() : Fields(id).quoted();

  begin();
  const Metadata& metadata = activation_->metadata();
  if (const std::string* const earlier =
          id.empty() ? metadata.result_of(caller, number) : metadata.result_of(unquoted_id)) {
    Outcome<std::string> outcome{*earlier, commit(Access::read)};
    if (!outcome.value.empty() && !outcome.value.starts_with(rejection_mark)) return outcome;
    activation_->await_stored();
    if (!outcome.value.empty()) throw Rejected(Fields(std::string_view(outcome.value).substr(1)).quoted());
    throw Interrupted("an earlier try of this request to " + address_->kind->title(address_->key) +
                      " was stored only in part");
  }
  const auto receipt_for = [&](std::string_view result) {
    const store::Time time = address_->kind->store().time();
    if (!id.empty()) return line_of("request", id, time, result);
    return caller.empty() ? std::string() : line_of("call", caller, number, floor, time, result);
  };
  // An answer to an id is stored even if nothing has changed. A try that the network has held up may still
  // come, and must not take effect after its caller was told that it did not.
  try {
    return run_encoded(message, receipt_for, !id.empty());
  } catch (const Rejected& rejected) {
    if (id.empty() || partly_stored_) throw;
    const Bytes text = json::write(std::string_view(rejected.what()), {.replace_invalid_utf8 = true});
    store_metadata(receipt_for(rejection_mark + std::string(text)));
    activation_->await_stored();
    throw;
  }
}

/// The sender hears of an entity or a store that is out of order, and of no other exception.
Future<> Entity::tell(std::string_view line) {
  begin();
  write_failed_ = partly_stored_ = false;
  try {
    return answer(line).stored;
  } catch (const store::Moved&) {
    throw;
  } catch (const StoreError&) {
    if (write_failed_ || !partly_stored_) throw;
    report(std::current_exception());
  } catch (const std::exception&) {
    if (write_failed_) throw;
    report(std::current_exception());
  }
  return {};
}

void Entity::deliver(std::string_view line) {
  Fields fields(line);
  if (fields.word() != "deliver")
    throw std::invalid_argument("an entity was sent a request of an unknown kind");
  const std::string_view source = fields.word();
  const std::uint64_t position = fields.number();
  if (loaded().metadata().was_delivered(source, position)) return;
  resume();
  const std::string name = "message " + std::to_string(position) + " from " + std::string(source);
  run_or_postpone(name, {.message = std::string(fields.rest())}, line_of("delivered", source, position));
}

void Entity::fire_reminders(store::Time until) {
  const store::Time time = std::max(until, address_->kind->store().time());
  std::vector<std::pair<store::Time, std::string>> due;
  for (const auto& [name, reminder] : loaded().metadata().reminders()) {
    if (reminder.at <= time) due.emplace_back(reminder.at, name);
  }
  std::ranges::sort(due);
  for (const auto& [at, name] : due) {
    if (!loaded().metadata().reminders().contains(name))
      continue;  // An earlier handler has erased the entity.
    resume();
    const auto& reminders = activation_->metadata().reminders();
    const auto found = reminders.find(name);
    if (found == reminders.end() || found->second.at != at) {
      commit(Access::read);  // An earlier handler or `on_start` has changed it.
      continue;
    }
    const Reminder reminder = found->second;
    const store::Time period = reminder.period;
    run_or_postpone(name, reminder,
                    period == 0 ? line_of("cancel", Quoted{name})
                                : line_of("remind", Quoted{name}, time + period - (time - at) % period,
                                          period, 0, reminder.message));
  }
  if (const auto wake_at = loaded().metadata().wake_at(); wake_at && *wake_at <= until)
    store_metadata(line_of("woken"));
}

/// Commits the lines as a transaction of their own.
void Entity::store_metadata(std::string lines) {
  loaded().transaction.metadata = std::move(lines);
  try {
    commit(Access::read);
  } catch (...) {
    roll_back(Access::read);
    throw;
  }
}

/// Handles a message that nobody waits for, and stores the line `done` with its changes. If the handler
/// fails, the message becomes a reminder, so that it is neither lost nor in the way of others.
void Entity::run_or_postpone(const std::string& name, const Reminder& reminder, const std::string& done) {
  const tracing::SpanScope scope(span_of(reminder.message));
  // It goes into the first commit only, where it comes before the handler's own reminders.
  const auto receipt_for = [&](std::string_view /*result*/) {
    return activation_->transaction.synced ? std::string() : done;
  };
  Future<> stored;
  bool again = false;
  std::exception_ptr error;
  try {
    stored = run_encoded(Fields(reminder.message).payload(), receipt_for, true).stored;
  } catch (const Rejected&) {
    error = std::current_exception();
  } catch (const std::exception& thrown) {
    error = std::current_exception();
    again = Metadata::is_postponed_send(name) ? keeps_send_postponed(thrown) : reminder.period == 0;
  }
  if (!error) {
    if (!activation_)
      stored.get();  // The handler has erased the entity, so no later commit shows this one's failure.
    return;
  }
  if (write_failed_) std::rethrow_exception(error);
  report(error);
  if (partly_stored_) return;
  if (!again) return store_metadata(done);
  if (!loaded().metadata().has_room_to_postpone(name))
    throw store::NoRoomToPostpone(address_->kind->title(address_->key) +
                                  " has no room among its reminders for a message that failed");
  store_metadata(done + retry_line(name, reminder));
}

std::string Entity::retry_line(const std::string& name, const Reminder& failed) const {
  const auto pause =
      std::chrono::ceil<std::chrono::milliseconds>(backoff_after(failed.attempts, std::chrono::minutes(10)));
  return line_of("remind", Quoted{name}, address_->kind->store().time() + pause.count(), 0,
                 failed.attempts + 1, failed.message);
}

Future<> Entity::erase() {
  try {
    recover();
  } catch (const std::exception& error) {
    if (is_store_failure(error)) throw;
    // The entity is out of order. Its failed sends go with its state, and stay if that does.
    std::unique_ptr<FailedSends> failed = std::move(failed_sends_);
    try {
      if (const Future<> stored = erase_stored(); stored.valid()) shield([&] { stored.get(); });
    } catch (...) {
      failed_sends_ = std::move(failed);
      throw;
    }
    return {};
  }
  return erase_stored();
}

Future<> Entity::erase_stored() {
  backoff_.reset();
  try {
    loaded();
  } catch (const CorruptHistory&) {
    backoff_.reset();
    Kind& kind = *address_->kind;
    const auto journal =
        ext::Ref<Journal>::adopt(new Journal(kind, address_->key, kind.log()->load(address_->key)));
    shield([&] { journal->write({.lines = "erase\n", .snapshot = "", .erases = true}).get(); });
    return {};
  }
  activation_->transaction.erases = true;
  try {
    return commit(Access::read);
  } catch (...) {
    roll_back(Access::write);
    throw;
  }
}

}  // namespace weft::entities::detail
