#include "client/connection_pool.hpp"

namespace weft::http::client {

ConnectionPool::ConnectionPool(const ClientOptions& options, const Proxies& proxies)
    : Alarm([](Alarm& self) noexcept { static_cast<ConnectionPool&>(self).close_expired(); }),
      options_(options),
      proxies_(proxies) {
  set_referenced(false);
}

ConnectionPool::~ConnectionPool() {
  for (auto& [name, origin] : origins_) origin.close({Cause::closed, "the runtime has stopped"});
  stopped_.set_value();
}

Origin& ConnectionPool::origin_of(const Attempt& attempt) {
  // An upgrade needs HTTP/1.1, and a tunnel through a proxy, so it shares no connection with other requests.
  const std::string upgrading =
      attempt.upgrades() ? "upgrade " + std::string(attempt.url().origin()) : std::string();
  const std::string_view name = attempt.upgrades() ? std::string_view(upgrading) : attempt.url().origin();
  if (const auto found = origins_.find(name); found != origins_.end()) return found->second;
  if (origins_.size() >= sweep_at_) {
    std::erase_if(origins_, [](const auto& entry) { return !entry.second.is_in_use(); });
    sweep_at_ = 2 * origins_.size() + 256;
  }
  auto dialer =
      std::make_shared<const Dialer>(options_, attempt.url(), proxies_.of(attempt.url()), attempt.upgrades());
  return origins_.try_emplace(std::string(name), *this, std::move(dialer)).first->second;
}

void ConnectionPool::add_unused(ClientConnection& connection) noexcept {
  unused_.push_back(connection);
  ++unused_count_;
  const TimePoint expiry = options_.idle_timeout.after(connection.unused_since());
  if (!armed() && expiry != never) arm(expiry);
}

void ConnectionPool::remove_unused(ClientConnection& connection) noexcept {
  connection.ext::Link<Unused>::unlink();
  --unused_count_;
}

void ConnectionPool::limit_unused() noexcept {
  while (unused_count_ > options_.max_idle_connections) unused_.front().shut_unused();
}

void ConnectionPool::close_expired() noexcept {
  for (const TimePoint present = now(); !unused_.empty(); unused_.front().shut_unused()) {
    const TimePoint expiry = options_.idle_timeout.after(unused_.front().unused_since());
    if (expiry > present) return arm(expiry);
  }
}

}  // namespace weft::http::client
