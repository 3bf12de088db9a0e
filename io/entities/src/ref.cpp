#include <weft/entities/ref.hpp>

#include <weft/ext/at_exit.hpp>

#include "activation.hpp"
#include "stored_span.hpp"

namespace weft::entities::detail {

namespace {

/// Numbers a call that may be routed more than once, so that the entity knows a repeat. The entity may forget
/// the results below the *floor*, which is the lowest number that this process still waits for.
std::string call(const AnyRef& entity, std::string_view verb, const Payload& message,
                 std::string_view request_id) {
  Address& address = entity.address();
  entity.prepare_call();
  if (!request_id.empty()) {
    check_name(request_id, "a request id");
    return entity.request(line_of(verb, Quoted{request_id}, "", 0, 0, message));
  }
  ext::SpinGuard guard(address.lock);
  const auto own = address.calls.insert(address.kind->next_call_number()).first;
  const std::uint64_t floor = *address.calls.begin();
  guard.unlock();
  const ext::AtExit ending([&] {
    const ext::SpinGuard again(address.lock);
    address.calls.erase(own);
  });
  return entity.request(line_of(verb, "", address.kind->caller_name(), *own, floor, message));
}

void deliver_callers_sends(const AnyRef& receiver) {
  const Entity* const caller = Entity::current();
  if (caller != nullptr && caller->activation() != nullptr &&
      &receiver.address().kind->host() == &caller->address().kind->host())
    caller->activation()->deliver_sends(receiver);
}

}  // namespace

std::string AnyRef::request(std::string lines) const {
  if (store::Placement* const placement = address().kind->log()->placement();
      placement != nullptr && actor_.alive())
    return placement->call(key(), std::move(lines));
  return actor_.ask(Request{std::move(lines)}).take();
}

void AnyRef::prepare_call() const {
  sync_caller();
  deliver_callers_sends(*this);
}

void AnyRef::erase() const {
  sync_caller();
  try {
    deliver_callers_sends(*this);
  } catch (const std::exception& error) {
    if (is_store_failure(error)) throw;  // Or else the entity is failing, so its messages wait.
  }
  request(line_of("erase"));
}

std::string AnyRef::ask_encoded(const Payload& message, std::string_view request_id) const {
  if (const Entity* const caller = Entity::current(); caller != nullptr && &caller->address() == &address() &&
                                                      &ext::RunContext::current()->work() == &actor_.cell())
    throw Deadlock("deadlock: " + address().kind->title(key()) + " asks itself");
  return call(AnyRef(*this), "ask", message, request_id);
}

bool AnyRef::sends_encoded() const { return address().distributed || Entity::current() != nullptr; }

void AnyRef::send_encoded(const Payload& message) const {
  const Entity* const caller = Entity::current();
  if (caller != nullptr && caller->activation() == nullptr)
    throw std::logic_error(
        "an entity cannot send while it is being loaded: do that in on_start or a handler");
  if (caller == nullptr || caller->callers_transaction() == nullptr) {
    call(AnyRef(*this), "tell", message, {});
    return;
  }
  const Kind& kind = *address().kind;
  if (&kind.host() != &caller->address().kind->host())
    throw std::logic_error("an entity can send only to entities of its own host");
  Transaction& transaction = caller->activation()->transaction;
  add_line(transaction.lines, "send", kind.name(), Quoted{key()}, message);
  transaction.has_outgoing = true;
  add_current_span(transaction.lines);
}

void AnyRef::prepare_send() const {
  if (!address().takes_sends.load(std::memory_order_relaxed)) actor_.ask(Request{});
}

AnyRef find(Kind& kind, std::string_view key) { return kind.find(key); }

Flow<std::string> keys(std::shared_ptr<Kind> kind) {
  return flow::create<std::string>([kind = std::move(kind)](flow::Emitter<std::string>& emit) {
    kind->log()->each_key([&](std::string key) { emit(std::move(key)); });
  });
}

void read_events(Kind& kind, std::string_view key, const ReadOptions& options,
                 ext::FunctionRef<void(std::uint64_t, const std::string&, const Payload&)> visit) {
  // The record of the last event may have more.
  const auto reader = kind.log()->read(key, std::max<store::Offset>(options.after >> line_bits, 1) - 1);
  for (;;) {
    const std::vector<store::Record> records = reader->next(options.follow ? never : TimePoint());
    if (records.empty()) return;
    for (const store::Record& record : records) {
      each_line(record, [&](std::uint64_t position, std::string_view verb, Fields& fields) {
        if (verb == "event" && position > options.after) visit(position, record.key, fields.payload());
      });
    }
  }
}

void throw_unreadable_event(const Kind& kind, std::string_view key, std::uint64_t offset) {
  throw CorruptHistory("the event of " + kind.title(key) + " at offset " + std::to_string(offset) +
                       " cannot be read: " + describe(std::current_exception()));
}

}  // namespace weft::entities::detail
