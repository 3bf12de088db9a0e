// Workloads after the Savina suite (Imam and Sarkar, 2014).
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "parts.hpp"

namespace {

const ActorOptions holds_128{.capacity = 128};

template <bool Waits>
struct Tally {
  ActorRef<Sum> result;
  Value left;
  Value sum = 0;

  void handle(Value value) {
    if constexpr (Waits) weft::yield();
    sum += value;
    if (--left == 0) result.send(sum);
  }
};

template <int Workers, bool Waits>
Value forkjoin(Value n) {
  return sum_of(Workers, [n](const ActorRef<Sum>& result) {
    std::vector<ActorRef<Tally<Waits>>> workers(Workers);
    for (auto& worker : workers) worker = spawn_actor<Tally<Waits>>(holds_128, result, n);
    for (Value value = 1; value <= n; ++value) {
      for (const auto& worker : workers) worker.send(value);
    }
  });
}

Value forkcreate(Value n) {
  return sum_of(n, [n](const ActorRef<Sum>& result) {
    for (Value value = 1; value <= n; ++value)
      spawn_actor<Tally<false>>(holds_one, result, Value{1}).send(value);
  });
}

struct Fibonacci {
  static inline const ActorOptions options{.capacity = 2};

  weft::Recipient<Value> parent;
  Value n;
  Value first = 0;

  void on_start() {
    if (n <= 2) return parent.send(Value{1});
    const weft::Recipient<Value> me = weft::self(this);
    spawn_actor<Fibonacci>(options, me, n - 1);
    spawn_actor<Fibonacci>(options, me, n - 2);
  }
  void handle(Value value) {
    if (first != 0) parent.send(first + value);
    first = value;
  }
};

Value fib(Value n) {
  return sum_of(1,
                [n](const ActorRef<Sum>& result) { spawn_actor<Fibonacci>(Fibonacci::options, result, n); });
}

struct Neighbour {
  using All = std::shared_ptr<const std::vector<ActorRef<Neighbour>>>;
  struct Start {};
  struct Ping {
    Value from;
  };
  struct Pong {
    Value from;
  };

  All all;
  ActorRef<Sum> result;
  Value index;
  Value left;
  Value state = index + 1;
  Value sum = 0;

  void handle(Start) { (*all)[draw(state) % 120].send(Ping{index}); }
  void handle(Ping ping) const { (*all)[ping.from].send(Pong{index}); }
  void handle(Pong pong) {
    sum += pong.from;
    --left > 0 ? handle(Start{}) : result.send(sum);
  }
};

Value big(Value n) {
  return sum_of(120, [n](const ActorRef<Sum>& result) {
    const auto all = std::make_shared<std::vector<ActorRef<Neighbour>>>();
    for (Value i = 0; i < 120; ++i) all->push_back(spawn_actor<Neighbour>(holds_128, all, result, i, n));
    for (const auto& neighbour : *all) neighbour.send(Neighbour::Start{});
  });
}

struct Creature;

struct Meet {
  ActorRef<Creature> creature;
  int colour;
};

struct Change {
  int colour;
};

struct Closed {};

struct Mall {
  Value meetings;
  ActorRef<Creature> waiting{};

  void handle(Meet meet);
};

struct Creature {
  ActorRef<Mall> mall;
  ActorRef<Sum> result;
  int colour;
  Value met = 0;

  void on_start() const { mall.send(Meet{weft::self(this), colour}); }
  void handle(const Meet& other) {
    const Change change{colour == other.colour ? colour : 3 - colour - other.colour};
    other.creature.send(change);
    handle(change);
  }
  void handle(Change change) {
    colour = change.colour;
    ++met;
    on_start();
  }
  void handle(Closed) const { result.send(met); }
};

void Mall::handle(Meet meet) {
  if (meetings == 0) {
    meet.creature.send(Closed{});
  } else if (!waiting) {
    waiting = std::move(meet.creature);
  } else {
    --meetings;
    std::exchange(waiting, {}).send(std::move(meet));
  }
}

Value chameneos(Value n) {
  return sum_of(100, [n](const ActorRef<Sum>& result) {
    const auto mall = spawn_actor<Mall>(holds_128, n);
    for (int i = 0; i < 100; ++i) spawn_actor<Creature>(holds_one, mall, result, i % 3);
  });
}

struct Account {
  struct Transfer {
    ActorRef<Account> to;
    Value amount;
  };

  ActorRef<Sum> teller;
  Value balance = 0;

  void handle(const Transfer& transfer) {
    balance -= transfer.amount;
    teller.send(transfer.to.ask(transfer.amount));
  }
  Value handle(Value deposit) {
    balance += deposit;
    return deposit;
  }
};

Value banking(Value n) {
  return sum_of(n, [n](const ActorRef<Sum>& teller) {
    std::vector<ActorRef<Account>> accounts(1000);
    for (auto& account : accounts) account = spawn_actor<Account>({.capacity = 16}, teller);
    Value state = 1;
    for (Value amount = 1; amount <= n; ++amount) {
      const Value from = draw(state) % 999;
      const Value to = from + 1 + draw(state) % (999 - from);
      accounts[from].send(Account::Transfer{accounts[to], amount});
    }
  });
}

struct Producer;
struct Consumer;

struct Buffer {
  struct Put {
    ActorRef<Producer> producer;
    Value item;
  };
  struct Take {
    ActorRef<Consumer> consumer;
  };
  struct More {};

  std::deque<Value> items{};
  std::vector<ActorRef<Producer>> producers{};
  std::vector<ActorRef<Consumer>> consumers{};

  void handle(Put put);
  void handle(Take take);
};

struct Producer {
  ActorRef<Buffer> buffer;
  Value n;
  Value made = 0;

  void on_start() { handle(Buffer::More{}); }
  void handle(Buffer::More) {
    if (made < n) buffer.send(Buffer::Put{weft::self(this), ++made});
  }
};

struct Consumer {
  ActorRef<Buffer> buffer;
  ActorRef<Sum> result;
  Value left;
  Value sum = 0;

  void on_start() const { buffer.send(Buffer::Take{weft::self(this)}); }
  void handle(Value item) {
    sum += item;
    --left > 0 ? on_start() : result.send(sum);
  }
};

template <class T>
T pop(std::vector<T>& stack) {
  T last = std::move(stack.back());
  stack.pop_back();
  return last;
}

void Buffer::handle(Put put) {
  consumers.empty() ? items.push_back(put.item) : pop(consumers).send(put.item);
  items.size() < 50 ? put.producer.send(More{}) : producers.push_back(std::move(put.producer));
}

void Buffer::handle(Take take) {
  if (items.empty()) return consumers.push_back(std::move(take.consumer));
  take.consumer.send(items.front());
  items.pop_front();
  if (!producers.empty()) pop(producers).send(More{});
}

Value buffer(Value n) {
  return sum_of(40, [n](const ActorRef<Sum>& result) {
    const auto manager = spawn_actor<Buffer>(holds_128);
    for (int i = 0; i < 40; ++i) {
      spawn_actor<Producer>(holds_one, manager, n);
      spawn_actor<Consumer>(holds_one, manager, result, n);
    }
  });
}

/// The columns that are still free, and those of the next row that a diagonal attacks.
struct Board {
  std::uint32_t free, left, right, depth;

  template <class F>
  void for_each_move(F visit) const {
    for (std::uint32_t open = free & ~(left | right); open != 0; open &= open - 1) {
      const std::uint32_t queen = open & -open;
      visit(Board{free ^ queen, (left | queen) << 1, (right | queen) >> 1, depth + 1});
    }
  }
  Value solutions() const {
    Value count = free == 0 ? 1 : 0;
    for_each_move([&](Board next) { count += next.solutions(); });
    return count;
  }
};

struct Master;

struct Solver {
  ActorRef<Master> master;

  void handle(Board board) const {
    if (board.depth == 4) return master.send(board.solutions());
    board.for_each_move([this](Board next) { master.send(next); });
    master.send(Value{0});
  }
};

struct Master {
  ActorRef<Sum> result;
  std::vector<ActorRef<Solver>> solvers{};
  Value dealt = 0;
  Value solved = 0;
  Value sum = 0;

  void on_start() {
    for (int i = 0; i < 20; ++i) solvers.push_back(spawn_actor<Solver>(weft::self(this)));
  }
  void handle(Board board) { solvers[dealt++ % 20].send(board); }
  void handle(Value solutions) {
    sum += solutions;
    if (++solved == dealt) result.send(sum);
  }
};

Value nqueens(Value n) {
  return sum_of(1, [n](const ActorRef<Sum>& result) {
    spawn_actor<Master>({.capacity = 32768}, result).send(Board{(1U << n) - 1, 0, 0, 0});
  });
}

}  // namespace

Workloads savina_workloads() {
  return {{"forkjoin", {forkjoin<60, false>}},
          {"waiting", {forkjoin<1000, true>}},
          {"forkcreate", {forkcreate}},
          {"fib", {fib}},
          {"big", {big}},
          {"chameneos", {chameneos}},
          {"banking", {banking}},
          {"buffer", {buffer}},
          {"nqueens", {nqueens}}};
}
