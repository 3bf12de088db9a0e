// Pools, registries and topics. The size is the number of their actors.
#include <string>
#include <vector>

#include <weft/actor/pool.hpp>
#include <weft/actor/registry.hpp>
#include <weft/actor/topic.hpp>

#include "bench.hpp"
#include "sink.hpp"

namespace features {
namespace {

using Pool = weft::ActorPool<Sink>;
using Registry = weft::Registry<std::string, Sink>;
using Topic = weft::Topic<long>;
using weft::Routing;

constexpr int messages = 100'000;

Pool pool_of(const Bench& bench, Routing routing = Routing::round_robin) {
  return weft::spawn_pool<Sink>({.size = static_cast<std::size_t>(bench.size), .routing = routing});
}

long total_of(const Pool& pool) {
  long total = 0;
  for (const auto& worker : pool.workers()) total += worker.ask(Total{});
  return total;
}

/// Times `count` calls of `send`, which each give the pool `each` ones, until all have been handled.
void deliver(Bench& bench, const Pool& pool, int count, long each, const auto& send) {
  for (long sent = count * each; bench.round(count * each); sent += count * each) {
    bench.timed([&] {
      bench.share(count, send);
      require(total_of(pool) == sent);
    });
  }
}

template <Routing How>
void pool_send(Bench& bench) {
  const Pool pool = pool_of(bench, How);
  deliver(bench, pool, messages, 1, [&](int) { pool.send(1L); });
}

void pool_ask(Bench& bench) {
  const Pool pool = pool_of(bench);
  deliver(bench, pool, messages, 1, [&](int) { pool.ask(1L); });
}

void pool_by_key(Bench& bench) {
  const Pool pool = pool_of(bench);
  deliver(bench, pool, messages, 1, [&](int key) { pool.by_key(key).send(1L); });
}

/// The choice alone, when no worker is idle.
void pool_all_busy(Bench& bench) {
  Stuck stuck;
  std::vector<weft::ActorRef<Sink>> workers(bench.size);
  for (auto& worker : workers) worker = stuck.spawn({.capacity = 4});
  const Pool pool(workers, Routing::least_loaded);
  bench.repeat(1000, [&](int) { require(pool.next().alive()); });
}

/// In an order that is neither that of their text nor that of their hashes.
std::vector<std::string> keys_of(const Bench& bench, long stride) {
  std::vector<std::string> keys(bench.size);
  for (long i = 0; i < bench.size; ++i) keys[i] = "user-" + std::to_string(i * stride % bench.size);
  return keys;
}

/// Times either half. An actor ends when it is removed, since nothing else refers to it.
template <bool Adding>
void registry_change(Bench& bench) {
  const auto added = keys_of(bench, 1);
  const auto removed = keys_of(bench, 7919);
  while (bench.round(bench.size)) {
    const Registry registry;
    const auto add = [&] { bench.share(bench.size, [&](int i) { registry.get_or_spawn(added[i]); }); };
    const auto remove = [&] {
      bench.share(bench.size, [&](int i) { require(registry.remove(removed[i])); });
      weft::yield();
    };
    Adding ? bench.timed(add) : add();
    Adding ? remove() : bench.timed(remove);
    require(registry.size() == 0);
  }
}

void registry_find(Bench& bench) {
  const Registry registry;
  for (const std::string& key : keys_of(bench, 1)) registry.get_or_spawn(key);
  const auto keys = keys_of(bench, 7919);
  bench.repeat(messages, [&](int i) { require(static_cast<bool>(registry.find(keys[i % bench.size]))); });
}

void subscribe_all(const Topic& topic, const Pool& pool) {
  for (const auto& sink : pool.workers()) require(topic.subscribe(sink));
}

template <bool Subscribing>
void topic_change(Bench& bench) {
  const Pool pool = pool_of(bench);
  while (bench.round(bench.size)) {
    const Topic topic;
    const auto subscribe = [&] { subscribe_all(topic, pool); };
    const auto unsubscribe = [&] {
      for (const auto& sink : pool.workers()) require(topic.unsubscribe(sink));
    };
    Subscribing ? bench.timed(subscribe) : subscribe();
    Subscribing ? unsubscribe() : bench.timed(unsubscribe);
  }
}

/// An operation is one copy. With `Churn`, a subscriber leaves and comes back before each message.
template <bool Churn>
void topic_publish(Bench& bench) {
  const Pool pool = pool_of(bench);
  const Topic topic;
  subscribe_all(topic, pool);
  deliver(bench, pool, messages / bench.size, bench.size, [&](int i) {
    if (Churn) {
      const auto& sink = pool.workers()[i % bench.size];
      require(topic.unsubscribe(sink) && topic.subscribe(sink));
    }
    topic.publish(1);
  });
}

/// An operation is one copy, which a full mailbox rejects.
void topic_rejected(Bench& bench) {
  Stuck stuck;
  const Topic topic;
  for (int i = 0; i < bench.size; ++i)
    topic.subscribe(stuck.spawn({.capacity = 1, .when_full = weft::WhenFull::reject}));
  while (bench.round(bench.size)) bench.timed([&] { require(topic.publish(1) == 0); });
}

const Cases cases{
    {"pool-send", pool_send<Routing::round_robin>, 8, 2},
    {"pool-ask", pool_ask, 8, 2},
    {"pool-by_key", pool_by_key, 8},
    {"pool-least_loaded", pool_send<Routing::least_loaded>, 8, 2},
    {"pool-all-busy", pool_all_busy, 8},
    {"registry-add", registry_change<true>, 1000, 2},
    {"registry-find", registry_find, 1000, 2},
    {"registry-remove", registry_change<false>, 1000},
    {"topic-subscribe", topic_change<true>, 100},
    {"topic-unsubscribe", topic_change<false>, 100},
    {"topic-publish", topic_publish<false>, 100, 2},
    {"topic-churn", topic_publish<true>, 100},
    {"topic-rejected", topic_rejected, 100},
};

}  // namespace
}  // namespace features
