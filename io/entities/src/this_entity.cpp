#include <weft/entities/this_entity.hpp>

#include "activation.hpp"
#include "stored_span.hpp"

namespace weft::entities {

namespace detail {

namespace {

Entity& calling_entity(const char* operation) {
  if (Entity* const entity = Entity::current()) return *entity;
  throw std::logic_error(std::string("entities::") + operation +
                         " was called by code that belongs to no entity");
}

Transaction& open_transaction(const char* operation, const std::type_index* type = nullptr) {
  const Entity& entity = calling_entity(operation);
  if (entity.callers_transaction() == nullptr)
    throw std::logic_error(std::string("entities::") + operation + " was called outside a handler or a hook");
  if (type != nullptr && *type != entity.address().kind->type().type)
    throw std::logic_error(std::string("entities::") + operation +
                           " was given an object that is not the running entity");
  return entity.activation()->transaction;
}

}  // namespace

void add_event(std::type_index entity, const Payload& event) {
  add_line(open_transaction("persist", &entity).lines, "event", event);
}

void add_reminder(std::type_index entity, std::string_view name, Delay delay, bool repeats,
                  const Payload& message) {
  Transaction& transaction = open_transaction("remind", &entity);
  check_name(name, "a reminder's name");
  if (Metadata::is_postponed_send(name))
    throw std::invalid_argument("the reminder's name \"" + std::string(name) + "\" is reserved for weft");
  const store::Time length = std::chrono::ceil<std::chrono::milliseconds>(
                                 std::min<std::chrono::nanoseconds>(delay.length(), std::chrono::years(200)))
                                 .count();
  if (repeats && length == 0) throw std::invalid_argument("a reminder's period must not be zero");
  const store::Time at = Entity::current()->address().kind->store().time() + length;
  add_line(transaction.metadata, "remind", Quoted{name}, at, repeats ? length : 0, 0, message);
  if (!repeats) add_current_span(transaction.metadata);  // Or else its trace would never end.
}

std::shared_ptr<Kind> kind_of_class(std::type_index entity) {
  const HostState& host = calling_entity("all").address().kind->host();
  if (auto kind = host.find([&](const Kind& each) { return each.type().type == entity; })) return kind;
  const char* const problem = "entities::all was given a class that the host has not opened";
  // Other processes may call as soon as one kind is open, so they are told to try again.
  if (calling_entity("all").address().distributed) throw store::Moved(problem);
  throw std::logic_error(problem);
}

void sync_caller() {
  const Entity* const entity = Entity::current();
  Activation* const activation = entity != nullptr ? entity->activation() : nullptr;
  if (activation == nullptr) return;
  if (Transaction* const transaction = entity->callers_transaction()) {
    if (transaction->erases || transaction->discarded)
      throw std::logic_error("an entity that is being erased or rolled back cannot sync or ask");
    transaction->synced = activation->write(Access::write) || transaction->synced;
  }
  if (const Future<> stored = activation->pending(); stored.valid()) stored.get();
}

}  // namespace detail

void cancel_reminder(std::string_view name) {
  detail::Transaction& transaction = detail::open_transaction("cancel_reminder");
  detail::add_line(transaction.metadata, "cancel", detail::Quoted{name});
}

const std::string& key() { return detail::calling_entity("key").address().key; }

void erase() { detail::open_transaction("erase").erases = true; }

void sync() {
  detail::open_transaction("sync");
  detail::sync_caller();
}

}  // namespace weft::entities
