// One JetStream stream, read by requests. A consumer would be state on the brokers, which has to be made,
// kept alive and made again after each failure. A request needs only a sequence number.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/semaphore.hpp>

#include "../jetstream.hpp"

namespace weft::cluster::detail {

/// So many of the largest messages are less than a broker holds for one client.
inline constexpr std::ptrdiff_t concurrent_reads = 32;

/// What the streams of one store share.
struct StoreContext {
  const std::shared_ptr<NodeTransport> transport;
  const EntityStoreOptions options;
  Semaphore reads{concurrent_reads};
  std::atomic<bool> closed{false};
};

/// Any loop. Its calls wait, and throw `StoreError`.
class EntityStream {
 public:
  /// Makes the stream of the subjects `SPACE.v1.PURPOSE.KIND.>`, unless it exists.
  EntityStream(std::shared_ptr<StoreContext> context, std::string_view purpose, std::string_view kind,
               StreamConfig config);

  /// What each of its subjects begins with, up to a dot.
  const std::string& prefix() const noexcept { return prefix_; }

  std::optional<StoredMessage> at(std::uint64_t sequence) const;
  std::optional<StoredMessage> last_of(const std::string& subject) const;
  std::optional<StoredMessage> next_of(const std::string& subject, std::uint64_t after) const;
  /// The next messages of any subject, up to `concurrent_reads` of them. Empty only at the end.
  std::vector<StoredMessage> next(std::uint64_t after) const;

  std::uint64_t last_sequence() const;
  /// The subjects that match `filter` and have a message, from the one with this index on. It sets `total` to
  /// the number of them all.
  std::vector<std::string> subjects(const std::string& filter, std::size_t first, std::size_t& total) const;

  /// As `JetStream::store`.
  bool store(OutboundFrame frame) const;
  /// It is no error if the message has gone.
  void remove(std::uint64_t sequence) const;
  /// Removes the subject's messages that come before `end`.
  void purge(const std::string& subject, std::uint64_t end) const;

 private:
  auto translating_errors(auto call) const;
  std::optional<StoredMessage> get(const json::Value& query) const;

  const std::shared_ptr<StoreContext> context_;
  const JetStream jetstream_;
  const std::string name_;
  const std::string prefix_;
};

}  // namespace weft::cluster::detail
