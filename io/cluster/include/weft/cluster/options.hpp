#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/context.hpp>
#include <weft/io/credentials.hpp>
#include <weft/io/json.hpp>
#include <weft/io/json/detail/complete.hpp>
#include <weft/time.hpp>

namespace weft::cluster {

/// A context key whose value travels with messages, as JSON, under a name that both sides know it by.
struct Carried {
  /// The key must outlive the node.
  template <class T>
  Carried(std::string its_name, const ContextKey<T>& key)
      : name(std::move(its_name)),
        get([&key] { return key.get() != nullptr ? json::write(*key.get(), {.lossless = true}) : Bytes(); }),
        with([&key](const json::Value& value, const json::ParseOptions& options) {
          return key.with(value.as<T>(options), Context::current);
        }) {
    static_assert(json::detail::is_complete<true, T>());
  }

  std::string name;
  /// Empty if the key has no value.
  std::function<Bytes()> get;
  /// The present context, with the key set.
  std::function<Context(const json::Value&, const json::ParseOptions&)> with;
};

struct TlsOptions {
  /// Roots to trust beside the system's.
  std::optional<tls::Pem> roots{};
  /// What to show a broker that asks for a certificate. Its key must not be encrypted.
  std::optional<tls::Identity> identity{};
};

struct NodeOptions {
  /// Such as "nats://10.0.0.1:4222". They are tried in order, and no other address is. Credentials in one may
  /// have `%` escapes.
  std::vector<std::string> brokers{};
  /// With this, or a "tls://" address, a broker must speak TLS, and its certificate and name are verified.
  std::optional<TlsOptions> tls{};
  std::string user{};
  std::string password{};
  std::string token{};
  /// A ".creds" file, with a user's JWT and seed. It is read again for each connection.
  std::string credentials_file{};
  /// Nodes see each other only within one space. It is the first part of every subject.
  std::string space = "weft";
  std::vector<Carried> context{};
  /// Outside any `with_timeout`: how long an ask may take, and how long a send waits while nothing moves.
  Delay timeout = std::chrono::seconds(30);
  /// A peer that is silent for this long counts as gone. From 100 ms to an hour, and the same on all nodes.
  Delay lease = std::chrono::seconds(5);
};

/// How much may be on its way to one receiver. A message that is larger than `bytes` travels alone.
struct Window {
  std::size_t messages = 4096;               ///< From 1 to 2^20.
  std::size_t bytes = std::size_t{4} << 20;  ///< From 1 to 16 MiB.
};

struct ExposeOptions {
  /// Shared by all senders, and in addition to the mailbox.
  Window window{};
  /// If not zero, the name is split by key into this many parts, and the actor serves the part `shard`. Each
  /// part is a singleton, if the brokers run JetStream.
  std::size_t shards = 0;
  std::size_t shard = 0;
  /// Of all the exposures of the name, one serves and the others stand by. It needs JetStream.
  bool singleton = false;
};

struct PublishOptions {
  /// One more is refused as busy.
  std::size_t max_subscribers = 1024;
};

struct SubscribeOptions {
  /// How far the publisher may run ahead of the reader.
  Window window{.messages = 256, .bytes = std::size_t{1} << 20};
};

/// They take effect when the mailbox is first made.
struct DurableOptions {
  /// How many brokers keep a copy. Zero means three, or one if the broker stands alone.
  std::size_t replicas = 0;
  /// Senders wait while the mailbox holds this much. Zero leaves the limit to the brokers.
  std::size_t max_bytes = 0;
};

/// They take effect when a kind is first opened.
struct EntityStoreOptions {
  /// How many brokers keep a copy. Zero means three, or one if the broker stands alone.
  std::size_t replicas = 0;
};

struct ConsumeOptions {
  DurableOptions mailbox{};
  /// How many messages this consumer holds at once, from 1 to 4096.
  std::size_t prefetch = 16;
  /// A message that fails on this delivery or a later one, or kills its process then, becomes a dead letter.
  /// With zero, a message whose handler throws is tried for ever, and one that keeps killing its process
  /// becomes a dead letter after five crashes.
  std::size_t max_attempts = 0;
  /// How many bytes of messages it holds at once, up to 64 MiB. There is room for two of the largest that the
  /// broker carries, even if that is more.
  std::size_t prefetch_bytes = std::size_t{8} << 20;
};

}  // namespace weft::cluster
