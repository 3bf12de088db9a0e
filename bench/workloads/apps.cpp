// Workloads shaped like applications: clients on every loop, and many actors that they pick at random.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

#include "parts.hpp"

namespace {

using namespace std::chrono_literals;
using Random = std::uint64_t;

/// For actors that come in thousands, because some peers allocate a mailbox whole.
const ActorOptions holds_16{.capacity = 16};

Random xorshift(Random x) {
  x ^= x << 13;
  x ^= x >> 7;
  return x ^ (x << 17);
}

template <class A, class... Args>
std::vector<ActorRef<A>> spawn_many(std::size_t count, const Args&... args) {
  std::vector<ActorRef<A>> actors(count);
  for (ActorRef<A>& actor : actors) actor = spawn_actor<A>(args...);
  return actors;
}

/// Adds up `client(id)` for each `id` from 1 to `count`. The clients are spread over the loops, as a server's
/// connections are.
template <class Client>
Value clients(Value count, const Client& client) {
  std::vector<weft::Task<Value>> tasks;
  for (Value id = 1; id <= count; ++id) {
    tasks.push_back(
        weft::spawn_on((id - 1) % weft::this_loop::count(), [&client, id] { return client(id); }));
  }
  Value sum = 0;
  for (weft::Task<Value>& task : tasks) sum += task.get();
  return sum;
}

/// Adds up `request(x)` for the `n` random numbers that follow `x`.
template <class Request>
Value requests(Random x, Value n, const Request& request) {
  Value sum = 0;
  for (Value i = 0; i < n; ++i) {
    x = xorshift(x);
    sum += request(x);
  }
  return sum;
}

template <class Request>
Value load(Value count, Value n, const Request& request) {
  return clients(count, [&](Value id) { return requests(id, n, request); });
}

constexpr Value store_clients = 256;
constexpr std::size_t store_shards = 64;
constexpr std::size_t store_keys = 4096;

struct Shard {
  std::unordered_map<Random, Value> counts;
  Value handle(Random key) { return ++counts[key]; }
};

template <class A>
Value count_key(const std::vector<ActorRef<A>>& shards, Random key) {
  return shards[key % shards.size()].ask(key);
}

Value store(std::size_t size, std::size_t keys, const ActorOptions& options, Value n) {
  const auto shards = spawn_many<Shard>(size, options);
  return load(store_clients, n, [&](Random x) { return count_key(shards, x % keys); });
}

Value store_hot(Value n) {
  const auto shards = spawn_many<Shard>(store_shards);
  return load(store_clients, n,
              [&](Random x) { return count_key(shards, (x >> 32) % 2 == 0 ? 0 : x % store_keys); });
}

Value store_timeouts(Value n) {
  const auto shards = spawn_many<Shard>(store_shards);
  return load(store_clients, n, [&](Random x) {
    return weft::with_timeout(1s, [&] { return count_key(shards, x % store_keys); });
  });
}

const weft::ContextKey<Value> client_id;

Value store_context(Value n) {
  struct TracedShard {
    Shard shard;
    Value handle(Random key) { return shard.handle(key) + *client_id.get(); }
  };
  const auto shards = spawn_many<TracedShard>(store_shards);
  const auto request = [&](Random x) { return count_key(shards, x % store_keys); };
  return clients(store_clients,
                 [&](Value id) { return client_id.with(id, [&] { return requests(id, n, request); }); });
}

Value store_text(Value n) {
  struct Put {
    std::string key;
    std::string value;
  };
  struct TextShard {
    std::unordered_map<std::string, std::string> values;
    std::string handle(Put&& put) { return std::exchange(values[std::move(put.key)], std::move(put.value)); }
  };
  std::vector<Put> puts(store_keys);
  for (std::size_t key = 0; key < store_keys; ++key) {
    puts[key].key = "customer/session/" + std::to_string(key);
    for (int i = 0; i < 4; ++i) puts[key].value += puts[key].key;
  }
  const auto shards = spawn_many<TextShard>(store_shards);
  return load(store_clients, n,
              [&](Random x) { return std::ssize(shards[x % store_shards].ask(puts[x % store_keys])); });
}

Value registry(Value n) {
  struct Counter {
    Value count = 0;
    Value handle(Value more) { return count += more; }
  };
  const weft::Registry<Random, Counter> counters;
  return load(store_clients, n,
              [&](Random x) { return counters.get_or_spawn(x % store_keys, holds_16).ask(Value{1}); });
}

Value tiers(Value n) {
  struct Service {
    std::vector<ActorRef<Successor>> backends;
    Value handle(Random x) const {
      const auto value = static_cast<Value>(x % 256);
      const Value first = backends[(x >> 8) % 16].ask(value);
      return first + backends[(x >> 16) % 16].ask(value);
    }
  };
  const auto services = spawn_many<Service>(64, spawn_many<Successor>(16));
  return load(128, n, [&](Random x) { return services[x % 64].ask(x); });
}

Value scatter(Value n) {
  struct Total {};
  struct Sink {
    Value total = 0;
    void handle(Random x) { total += static_cast<Value>(x % 256); }
    Value handle(Total) const { return total; }
  };
  const auto sinks = spawn_many<Sink>(256);
  load(64, n, [&](Random x) {
    sinks[x % 256].send(x);
    return 0;
  });
  Value sum = 0;
  for (const ActorRef<Sink>& sink : sinks) sum += sink.ask(Total{});
  return sum;
}

struct MeshShape {
  std::size_t actors = 1000;
  std::size_t tokens = 512;
  int work = 1;  ///< Rounds of xorshift at each hop.
  ActorOptions options{};
};

/// Actors that pass tokens to each other at random.
class Mesh {
 public:
  /// The mesh lasts as long as the process: an actor may still be in `send` when its token has finished.
  static Mesh& start(const MeshShape& shape, Value hops) {
    static Mesh mesh(shape);
    for (Random i = 0; i < shape.tokens; ++i) mesh.nodes_[i].send(Token{i + 1, hops});
    return mesh;
  }

  /// Makes each token finish where it is.
  void stop() { stopped_.store(true, std::memory_order_relaxed); }

  /// Waits for the tokens, and adds up their low bytes.
  Value sum() const { return sum_.get(); }

 private:
  struct Token {
    Random x;
    Value hops;
  };

  struct Node {
    const Mesh* mesh;
    void handle(Token token) const { mesh->pass(token); }
  };

  explicit Mesh(const MeshShape& shape) : work_(shape.work) {
    weft::Promise<Value> done;
    sum_ = done.future();
    finish_ = spawn_actor<Sum>(static_cast<Value>(shape.tokens), std::move(done));
    nodes_ = spawn_many<Node>(shape.actors, shape.options, this);
  }

  void pass(Token token) const {
    Random x = token.x;
    for (int i = 0; i < work_; ++i) x = xorshift(x);
    if (token.hops > 1 && !stopped_.load(std::memory_order_relaxed)) {
      nodes_[x % nodes_.size()].send(Token{x, token.hops - 1});
    } else {
      finish_.send(static_cast<Value>(x % 256));
    }
  }

  int work_;
  std::atomic<bool> stopped_ = false;
  std::vector<ActorRef<Node>> nodes_;
  ActorRef<Sum> finish_;
  weft::Future<Value> sum_;
};

Value mesh(const MeshShape& shape, Value n) { return Mesh::start(shape, n).sum(); }

Value tail(Value n) {
  using Clock = std::chrono::steady_clock;
  constexpr Value probes = 10;
  const auto quiet = spawn_actor<Successor>();
  Mesh& busy = Mesh::start({.work = 1000}, std::numeric_limits<Value>::max());
  std::vector<Clock::duration> delays(n);
  const auto first = Clock::now() + 10ms;
  const Value sum = clients(probes, [&](Value id) {
    Value answers = 0;
    for (Value i = id - 1; i < n; i += probes) {
      const auto due = first + i * 1ms;
      weft::sleep_until(due);
      answers += quiet.ask(i);
      delays[i] = Clock::now() - due;
    }
    return answers;
  });
  busy.stop();
  busy.sum();
  std::ranges::sort(delays);
  note_p99(delays[(n * 99 - 1) / 100]);
  return sum;
}

}  // namespace

Workloads app_workloads() {
  return {{"store", {[](Value n) { return store(store_shards, store_keys, {}, n); }}},
          {"store-4", {[](Value n) { return store(4, store_keys, {}, n); }}},
          {"store-20k", {[](Value n) { return store(20'000, 80'000, holds_16, n); }}},
          {"store-hot", {store_hot}},
          {"store-text", {store_text}},
          {"store-context", {store_context}},
          {"store-timeouts", {store_timeouts}},
          {"registry", {registry}},
          {"tiers", {tiers}},
          {"scatter", {scatter}},
          {"mesh", {[](Value n) { return mesh({}, n); }}},
          {"mesh-100", {[](Value n) { return mesh({.work = 100}, n); }}},
          {"mesh-few", {[](Value n) { return mesh({.tokens = 4}, n); }}},
          {"mesh-wide", {[](Value n) { return mesh({.actors = 100'000, .options = holds_16}, n); }}},
          {"tail", {tail}}};
}
