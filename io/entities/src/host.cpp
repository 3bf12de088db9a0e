#include <weft/entities/host.hpp>

#include <algorithm>

#include <weft/cancel.hpp>

#include "kind.hpp"
#include "relay.hpp"

namespace weft::entities {

using detail::Kind;

std::shared_ptr<Kind> detail::HostState::find(ext::FunctionRef<bool(const Kind&)> matches) const {
  const std::lock_guard lock(mutex);
  const auto found = std::ranges::find_if(kinds, [&](const auto& kind) { return matches(*kind); });
  return found != kinds.end() ? *found : nullptr;
}

Host::Host(std::unique_ptr<store::Store> store) : state_(std::make_shared<detail::HostState>()) {
  if (!store) throw std::invalid_argument("entities::Host was given no store");
  state_->store = std::move(store);
}

std::shared_ptr<Kind> Host::add_kind(std::string_view name, const Options& options,
                                     detail::EntityClass type) {
  const std::size_t loop = ext::index_of(ext::require_loop("entities::Host::open"));
  if (!state_) throw std::logic_error("the host has been closed or moved from");
  if (!json::detail::is_plain(name, "_-") || name.size() > 64)
    throw std::invalid_argument("the name of a kind must be 1 to 64 letters, digits, _ and -");
  if (options.max_active == 0 || options.idle_timeout.length() < std::chrono::milliseconds(1))
    throw std::invalid_argument("max_active must be at least 1, and idle_timeout at least 1 ms");
  if (const auto open = state_->find(
          [&](const Kind& kind) { return kind.name() == name || kind.type().type == type.type; }))
    throw std::invalid_argument("the host has opened this name or class already, as " + open->name());
  const auto same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
  if (const auto twice = std::ranges::adjacent_find(type.handlers, same_name); twice != type.handlers.end())
    throw std::invalid_argument("two messages of " + std::string(name) + " are called " +
                                std::string(twice->first) + ": give one a wire_name");

  const auto kind = std::make_shared<Kind>(state_, name, options, std::move(type));
  kind->open_log();
  std::unique_lock lock(state_->mutex);
  state_->kinds.push_back(kind);
  if (store::Placement* const placement = kind->log()->placement()) {
    lock.unlock();
    try {
      placement->join();
    } catch (...) {
      shield([&] { kind->stop_all(); });
      lock.lock();
      std::erase(state_->kinds, kind);
      throw;
    }
    lock.lock();
  }
  state_->tasks.push_back(spawn_on(loop, [kind] { detail::run_background_work(*kind); }));
  return kind;
}

// This is the only code that runs on the host now, so it needs no lock to read.
void Host::close() noexcept {
  const std::shared_ptr<detail::HostState> state = std::move(state_);
  if (!state) return;
  shield([&] {
    state->tasks.clear();
    state->store->leave();
    // First, because a handler may need to ask another entity.
    for (const auto& kind : state->kinds) kind->await_mailboxes();
    for (const auto& kind : state->kinds) kind->stop_all();
    state->store->close();
  });
  std::vector<std::shared_ptr<Kind>> kinds;
  const std::lock_guard lock(state->mutex);
  kinds.swap(state->kinds);
}

}  // namespace weft::entities
