// Workloads that take away what could flatter weft: small messages, no context, handlers that never wait.
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "parts.hpp"

namespace {

const ActorOptions holds_256{.capacity = 256};

template <std::size_t Size>
std::array<char, Size> in_place(char fill) {
  std::array<char, Size> bytes;
  bytes.fill(fill);
  return bytes;
}

template <std::size_t Size>
std::vector<char> on_heap(char fill) {
  return std::vector<char>(Size, fill);
}

std::string text(char fill) { return std::string(40, fill); }

auto boxed(char fill) { return std::make_unique<std::array<char, 64>>(in_place<64>(fill)); }

template <class Bytes>
Value weigh(const Bytes& bytes) {
  return bytes.front() + bytes.back() + static_cast<Value>(bytes.size());
}

template <class Bytes>
Value weigh(const std::unique_ptr<Bytes>& box) {
  return weigh(*box);
}

const weft::ContextKey<Value> request_id;

/// Says nothing: the value is in the context.
struct Request {};

Value weigh(Request) { return *request_id.get(); }

template <class Message>
struct Scale {
  ActorRef<Sum> result;
  Value left;
  Value sum = 0;

  void handle(const Message& message) {
    sum += weigh(message);
    if (--left == 0) result.send(sum);
  }
};

template <class Message>
struct Relay {
  ActorRef<Scale<Message>> next;
  void handle(Message&& message) const { next.send(std::move(message)); }
};

/// An actor calls `send(relay, i)` for each `i` from 1 to `n`.
template <class Message, class Send>
Value relay(Value n, Send send) {
  struct Source {
    ActorRef<Relay<Message>> next;
    Value n;
    Send send;
    void on_start() const {
      for (Value i = 1; i <= n; ++i) send(next, i);
    }
  };
  return sum_of(1, [&](const ActorRef<Sum>& result) {
    const auto scale = spawn_actor<Scale<Message>>(holds_256, result, n);
    spawn_actor<Source>(holds_one, spawn_actor<Relay<Message>>(holds_256, scale), n, send);
  });
}

template <auto Make>
Value payload(Value n) {
  return relay<decltype(Make(0))>(n,
                                  [](const auto& to, Value i) { to.send(Make(static_cast<char>(i % 128))); });
}

Value context(Value n) {
  return relay<Request>(n, [](const auto& to, Value i) { request_id.with(i, [&] { to.send(Request{}); }); });
}

Value nested(Value n) {
  struct Link {
    ActorRef<Link> next{};
    Value handle(Value value) const { return (next ? next.ask(value) : value) + 1; }
  };
  ActorRef<Link> first;
  for (int i = 0; i < 8; ++i) first = spawn_actor<Link>(holds_one, first);
  Value sum = 0;
  for (Value i = 0; i < n; ++i) sum += first.ask(i);
  return sum;
}

struct Diver {
  ActorRef<Successor> successor;
  ActorRef<Sum> result;
  Value n;

  /// Each call keeps 256 bytes across the wait.
  [[gnu::noinline]] Value dive(int depth, Value value) const {
    if (depth == 0) return successor.ask(value);
    std::array<Value, 32> kept{};
    kept[value % 32] = 1;
    const Value answer = dive(depth - 1, value);
    return answer + kept[(answer - depth) % 32];
  }
  void on_start() const {
    Value sum = 0;
    for (Value i = 0; i < n; ++i) sum += dive(32, i);
    result.send(sum);
  }
};

Value deep(Value n) {
  return sum_of(1000, [n](const ActorRef<Sum>& result) {
    const auto successor = spawn_actor<Successor>();
    for (int i = 0; i < 1000; ++i) spawn_actor<Diver>(holds_one, successor, result, n);
  });
}

}  // namespace

Workloads strain_workloads() {
  return {{"value8", {payload<in_place<8>>}},
          {"value1k", {payload<in_place<1024>>}},
          {"heap1k", {payload<on_heap<1024>>}},
          {"heap64k", {payload<on_heap<65536>>}},
          {"string", {payload<text>}},
          {"boxed", {payload<boxed>}},
          {"context", {context}},
          {"nested", {nested}},
          {"deep", {deep}}};
}
