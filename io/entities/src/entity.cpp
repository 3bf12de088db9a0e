// An entity's activation and passivation, and the ends of its transactions.
#include <weft/entities/detail/entity.hpp>

#include <weft/actor/spawn.hpp>
#include <weft/cancel.hpp>

#include "activation.hpp"

namespace weft::entities::detail {

namespace {

/// See `Transaction::token`.
constinit const ContextKey<std::uint64_t> transaction_token;
constinit std::atomic<std::uint64_t> last_token{0};

}  // namespace

Entity::Entity(ext::Ref<Address> address) noexcept
    : address_(std::move(address)), cell_(actor_detail::current_actor("an entity")) {}

Entity::~Entity() { address_->kind->forget(*address_); }

Entity* Entity::current() noexcept {
  const ext::RunContext* const caller = ext::RunContext::current();
  ext::Owner* const owner = caller != nullptr ? caller->owner() : nullptr;
  if (owner == nullptr || typeid(*owner) != typeid(actor_detail::CellFor<Entity>)) return nullptr;
  return &actor_detail::state_of<Entity>(static_cast<actor_detail::ActorCell&>(*owner));
}

void Entity::recover() {
  if (activation_ && !activation_->usable()) [[unlikely]]
    deactivate();
  if (failed_sends_) [[unlikely]]
    retry_sends();
}

Object& Entity::begin() {
  recover();
  return resume();
}

Object& Entity::resume() {
  if (!activation_ || !activation_->started) [[unlikely]]
    start();
  address_->used.store(true, std::memory_order_relaxed);
  address_->idle_periods.store(0, std::memory_order_relaxed);
  activation_->transaction.open = true;
  return activation_->object();
}

Activation& Entity::loaded() {
  if (!activation_)
    with_backoff([this] { activation_ = std::make_unique<Activation>(*address_->kind, address_->key); });
  return *activation_;
}

void Entity::start() {
  loaded().transaction.open = true;
  with_backoff([this] {
    activation_->object().start();
    if (activation_->transaction.erases) throw std::logic_error("an entity cannot erase itself in on_start");
    commit(Access::write);
  });
  activation_->started = true;
  backoff_.reset();
  update_takes_sends();
}

void Entity::with_backoff(ext::FunctionRef<void()> step) {
  if (backoff_ && now() < backoff_->retry_at) std::rethrow_exception(backoff_->error);
  // Also an entity that fails is listed, so that its backoff outlives its references.
  if (!std::exchange(listed_, true)) address_->kind->add_active(self(this), address_);
  try {
    step();
  } catch (...) {
    discard();
    try {
      throw;
    } catch (const store::Moved&) {
      throw;
    } catch (const std::exception&) {
      const int failures = backoff_ ? backoff_->failures + 1 : 0;
      backoff_ = std::make_unique<Backoff>(Backoff{
          std::current_exception(), now() + backoff_after(failures, std::chrono::seconds(10)), failures});
      throw;
    }
  }
}

void Entity::apart_from_tasks(ext::FunctionRef<void()> call) {
  if (!cell_.has_children()) return call();
  transaction_token.with(
      activation_->transaction.token = last_token.fetch_add(1, std::memory_order_relaxed) + 1, call);
}

Transaction* Entity::callers_transaction() const noexcept {
  if (!activation_ || !activation_->transaction.open) return nullptr;
  const std::uint64_t token = activation_->transaction.token;
  const std::uint64_t* const callers = transaction_token.get();
  return token == 0 || (callers != nullptr && *callers == token) ? &activation_->transaction : nullptr;
}

/// Calls `on_stop`, and stores what that does only if `orderly`.
void Entity::deactivate(bool orderly) noexcept {
  if (!activation_->started) return discard();
  activation_->transaction = {.open = true, .discarded = !orderly};
  try {
    apart_from_tasks([this] { activation_->object().stop(); });
    if (orderly && activation_->usable()) activation_->commit(Access::write);
  } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): the runtime is being cancelled
  } catch (...) {
    report(std::current_exception());
  }
  discard();
}

/// The next activation must find all that this one has written.
void Entity::discard() noexcept {
  address_->takes_sends.store(false, std::memory_order_relaxed);
  if (activation_) activation_->transaction = {};
  cell_.close();
  if (activation_ && activation_->pending().valid()) shield([&] { activation_->pending().wait(); });
  if (activation_ && activation_->journal().failed()) take_failed_sends(activation_->journal());
  activation_.reset();
}

Future<> Entity::commit(Access access) {
  Future<> stored = activation_->commit(access);
  Transaction& transaction = activation_->transaction;
  transaction.open = transaction.synced = transaction.needs_receipt = false;
  transaction.token = 0;
  transaction.receipt_for.reset();
  transaction.result = {};
  if (transaction.erases) [[unlikely]]
    deactivate();
  return stored;
}

void Entity::roll_back(Access access) {
  const Future<> stored = activation_->pending();
  bool dirty = false;
  try {
    dirty = activation_->is_dirty(access);
  } catch (const std::exception&) {
    dirty = true;  // A state that cannot be written has changed.
  }
  std::optional<SendCopy> send = std::exchange(activation_->transaction, {}).send;
  if (dirty) deactivate();
  write_failed_ = false;
  try {
    if (stored.valid()) shield([&] { stored.get(); });
  } catch (...) {
    write_failed_ = true;
    if (send) fail_send(std::move(*send));
    throw;
  }
  if (send) postpone_on_store_error(std::move(*send));
}

void Entity::report(const std::exception_ptr& error) const {
  report_error(address_->kind->title(address_->key), error);
}

void Entity::handle(Passivate /*passivate*/) {
  listed_ = false;
  if (activation_) deactivate(true);
}

void Entity::on_stop() {
  if (activation_) deactivate(true);
  if (failed_sends_) retry_sends_at_stop();
}

}  // namespace weft::entities::detail
