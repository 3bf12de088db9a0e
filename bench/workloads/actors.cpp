// The basic actor workloads. Each value is one message.
#include <vector>

#include "parts.hpp"

namespace {

const ActorOptions holds_ten{.capacity = 10};

struct Ping;

struct Pong {
  ActorRef<Ping> ping;
  void handle(Value value) const { ping.send(value + 1); }
};

struct Ping {
  Value rounds;
  ActorRef<Sum> result;
  ActorRef<Pong> pong{};

  void on_start() {
    pong = spawn_actor<Pong>(holds_one, weft::self(this));
    pong.send(Value{0});
  }
  void handle(Value value) {
    if (value < rounds) return pong.send(value);
    result.send(value);
    pong = {};
  }
};

Value play(Value games, Value rounds) {
  return sum_of(games, [&](const ActorRef<Sum>& result) {
    for (Value game = 0; game < games; ++game) spawn_actor<Ping>(holds_one, rounds, result);
  });
}

struct RingNode {
  Value index;
  ActorRef<Sum> result;
  ActorRef<RingNode> next{};

  void handle(ActorRef<RingNode> node) { next = std::move(node); }
  void handle(Value token) const { token > 0 ? next.send(token - 1) : result.send(index); }
};

template <std::size_t Size>
Value ring(Value n) {
  return sum_of(1, [n](const ActorRef<Sum>& result) {
    std::vector<ActorRef<RingNode>> nodes(Size);
    for (std::size_t i = 0; i < nodes.size(); ++i)
      nodes[i] = spawn_actor<RingNode>(holds_one, Value(i), result);
    for (std::size_t i = 0; i < nodes.size(); ++i) nodes[i].send(nodes[(i + 1) % nodes.size()]);
    nodes[0].send(n);
  });
}

template <class Next>
struct Source {
  Next next;
  Value n;

  void on_start() const {
    for (Value value = 1; value <= n; ++value) next.send(value);
  }
};

template <std::size_t Capacity>
Value fanin(Value n) {
  return sum_of(100 * n, {.capacity = Capacity}, [n](const ActorRef<Sum>& sum) {
    for (int i = 0; i < 100; ++i) spawn_actor<Source<ActorRef<Sum>>>(holds_one, sum, n);
  });
}

struct Stage {
  weft::Recipient<Value> next;
  void handle(Value value) const { next.send(value + 1); }
};

template <std::size_t Capacity>
Value pipeline(Value n) {
  const ActorOptions options{.capacity = Capacity};
  return sum_of(n, options, [&](weft::Recipient<Value> next) {
    for (int i = 0; i < 4; ++i) next = spawn_actor<Stage>(options, next);
    spawn_actor<Source<weft::Recipient<Value>>>(holds_one, next, n);
  });
}

struct SkyNode {
  weft::Recipient<Value> parent;
  Value first;
  Value size;
  Value sum = 0;
  int left = 10;

  void on_start() {
    if (size == 1) return parent.send(first);
    const weft::Recipient<Value> me = weft::self(this);
    const Value part = size / 10;
    for (Value i = 0; i < 10; ++i) spawn_actor<SkyNode>(holds_ten, me, first + i * part, part);
  }
  void handle(Value value) {
    sum += value;
    if (--left == 0) parent.send(sum);
  }
};

Value skynet(Value n) {
  return sum_of(1,
                [n](const ActorRef<Sum>& result) { spawn_actor<SkyNode>(holds_ten, result, Value{0}, n); });
}

Value ask(Value n) {
  const auto actor = spawn_actor<Successor>(holds_one);
  Value sum = 0;
  for (Value i = 0; i < n; ++i) sum += actor.ask(i);
  return sum;
}

/// One hot receiver: 100 actors, which any loop may run, each ask it `n` times.
Value askers(Value n) {
  struct Asker {
    ActorRef<Successor> successor;
    ActorRef<Sum> result;
    Value n;
    void on_start() const {
      Value sum = 0;
      for (Value i = 0; i < n; ++i) sum += successor.ask(i);
      result.send(sum);
    }
  };
  return sum_of(100, [n](const ActorRef<Sum>& result) {
    const auto successor = spawn_actor<Successor>();
    for (int i = 0; i < 100; ++i) spawn_actor<Asker>(successor, result, n);
  });
}

struct Cruncher {
  ActorRef<Sum> result;
  Value sum = 0;
  int left = 100;

  void handle(Value value) {
    auto x = static_cast<std::uint32_t>(value);
    for (int round = 0; round < 5000; ++round) {
      x ^= x << 13;
      x ^= x >> 17;
      x ^= x << 5;
    }
    sum += x;
    if (--left == 0) result.send(sum);
  }
};

Value skew(Value n) {
  struct Dealer {
    ActorRef<Sum> result;
    Value n;
    void on_start() const {
      for (Value w = 0; w < n; ++w) {
        const auto worker = spawn_actor<Cruncher>(ActorOptions{.capacity = 128}, result);
        for (Value i = 1; i <= 100; ++i) worker.send(100 * w + i);
      }
    }
  };
  return sum_of(n, [n](const ActorRef<Sum>& result) { spawn_actor<Dealer>(holds_one, result, n); });
}

Value idle(Value n) {
  struct Echo {
    ActorRef<Sum> result;
    void handle(Value value) const { result.send(value); }
  };
  return sum_of(n, [n](const ActorRef<Sum>& result) {
    std::vector<ActorRef<Echo>> actors(static_cast<std::size_t>(n));
    for (auto& actor : actors) actor = spawn_actor<Echo>(holds_one, result);
    note_memory();
    Value value = 0;
    for (const auto& actor : actors) actor.send(++value);
  });
}

}  // namespace

Workloads actor_workloads() {
  return {{"pingpong", {[](Value n) { return play(1, n); }}},
          {"pairs", {[](Value n) { return play(1000, n); }}},
          {"ring", {ring<503>}},
          {"million", {ring<1'000'000>}},
          {"fanin", {fanin<1024>}},
          {"fanin1", {fanin<1>}},
          {"pipeline", {pipeline<1024>}},
          {"pipeline1", {pipeline<1>}},
          {"skynet", {skynet}},
          {"ask", {ask}},
          {"askers", {askers}},
          {"skew", {skew}},
          {"idle", {idle}}};
}
