#include <limits>
#include <stdexcept>

#include <weft/log.hpp>
#include <weft/postgres/database.hpp>
#include <weft/retry.hpp>

#include "pool.hpp"

namespace weft::postgres {
namespace {

std::unique_ptr<detail::Connection> start_listening(const detail::Pool& pool,
                                                    const std::vector<std::string>& channels) {
  auto connection = std::make_unique<detail::Connection>(pool.settings.text, pool.options.max_result);
  for (const std::string& channel : channels) {
    const std::unique_ptr<char, void (*)(void*)> quoted(
        PQescapeIdentifier(connection->get(), channel.data(), channel.size()), PQfreemem);
    connection->require(quoted != nullptr);
    connection->execute((std::string("listen ") + quoted.get()).c_str());
  }
  return connection;
}

bool log_loss(const std::exception& error) {
  log(LogLevel::warning, "not listening to PostgreSQL; notifications are missed", {{"error", error.what()}});
  return true;
}

// It reads only when all that it has read has been passed on, so the server keeps what a slow reader leaves.
void pass_on(detail::Connection& connection, flow::Emitter<Notification>& emit) try {
  for (;;) {
    while (std::optional<Notification> next = connection.take_notification()) emit(std::move(*next));
    const ext::LoopReference alive;
    connection.exchange();
  }
} catch (const Error& error) {
  log_loss(error);
}

}  // namespace

Flow<Notification> Database::listen(std::vector<std::string> channels,
                                    std::function<void()> on_listening) const {
  for (const std::string& channel : channels) {
    if (channel.empty() || channel.size() > 63 || channel.find('\0') != std::string::npos)
      throw std::invalid_argument("the name of a channel has 1 to 63 bytes, and no NUL");
  }
  return flow::create<Notification>([pool = pool_, names = std::move(channels),
                                     announce = std::move(on_listening)](flow::Emitter<Notification>& emit) {
    const RetryPolicy for_ever{.attempts = std::numeric_limits<std::size_t>::max(),
                               .max_backoff = std::chrono::seconds(2),
                               .retry_if = log_loss};
    const auto start = [&] { return start_listening(*pool, names); };
    for (auto connection = start();; connection = retry(for_ever, start)) {
      if (announce) announce();
      pass_on(*connection, emit);
      connection.reset();
      sleep_for(for_ever.backoff);
    }
  });
}

}  // namespace weft::postgres
