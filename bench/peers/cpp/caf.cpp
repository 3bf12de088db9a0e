// C++ Actor Framework peer: event-based actors, default work-stealing scheduler.
#include <atomic>
#include <caf/all.hpp>
#include <vector>

#include "common.hpp"

using namespace caf;
using self_t = event_based_actor*;

// Sums `count` values, sends the total on and quits.
static behavior collect(self_t self, actor out, u64 count) {
  return {[=, sum = u64{0}](u64 v) mutable {
    sum += v;
    if (--count == 0) {
      self->send(out, sum);
      self->quit();
    }
  }};
}

static void produce(self_t self, actor out, u64 n) {
  for (u64 i = 1; i <= n; ++i) self->send(out, i);
}

static behavior stage(self_t self, actor out) {
  return {[=](u64 v) { self->send(out, v + 1); }};
}

static behavior ping(self_t self, actor out, u64 n) {
  auto pong = self->spawn(stage, actor{self});
  self->send(pong, u64{0});
  return {[=](u64 v) mutable {
    if (--n > 0) return self->send(pong, v);
    self->send(out, v);
    self->quit();
  }};
}

static behavior pairs(self_t self, actor out, u64 count, u64 n) {
  for (u64 i = 0; i < count; ++i) self->spawn(ping, actor{self}, n);
  return collect(self, out, count);
}

static behavior ring_node(self_t self, actor out, u64 index, actor next) {
  return {[=](u64 t) { t == 0 ? self->send(out, index) : self->send(next, t - 1); }};
}

static behavior ring(self_t self, actor out, u64 n) {
  actor next{self};
  for (u64 i = 502; i > 0; --i) next = self->spawn(ring_node, out, i, next);
  self->send(self, n);
  return ring_node(self, out, 0, next);
}

static void fanin(self_t self, actor out, u64 n) {
  auto counter = self->spawn(collect, out, 100 * n);
  for (int i = 0; i < 100; ++i) self->spawn(produce, counter, n);
}

static behavior skynet(self_t self, actor out, u64 first, u64 size) {
  if (size == 1) {
    self->send(out, first);
    return {};
  }
  for (u64 i = 0; i < 10; ++i) self->spawn(skynet, actor{self}, first + i * (size / 10), size / 10);
  return collect(self, out, 10);
}

struct asker : event_based_actor {
  asker(actor_config& config, actor out, u64 n) : event_based_actor(config), out(out), n(n) {}
  behavior make_behavior() override {
    server = spawn([]() -> behavior { return {[](u64 v) { return v + 1; }}; });
    next();
    return {};
  }
  void next() {
    if (i == n) return send(out, sum);
    request(server, infinite, i++).then([this](u64 v) {
      sum += v;
      next();
    });
  }
  actor out, server;
  u64 n, i = 0, sum = 0;
};

static void pipeline(self_t self, actor out, u64 n) {
  actor head = self->spawn(collect, out, n);
  for (int i = 0; i < 4; ++i) head = self->spawn(stage, head);
  self->spawn(produce, head, n);
}

static behavior worker(self_t self, actor out) {
  return {[=, left = 100, sum = u64{0}](u64 seed) mutable {
    sum += burn(static_cast<std::uint32_t>(seed));
    if (--left == 0) {
      self->send(out, sum);
      self->quit();
    }
  }};
}

static behavior skew(self_t self, actor out, u64 n) {
  for (u64 w = 0; w < n; ++w) {
    auto to = self->spawn(worker, actor{self});
    for (u64 m = 1; m <= 100; ++m) self->send(to, w * 100 + m);
  }
  return collect(self, out, n);
}

static std::atomic<u64> started{0};

static behavior sleeper(self_t self, actor parent, u64 n) {
  if (const u64 count = ++started; count % 1000 == 0 || count == n) self->send(parent, ok_atom::value);
  return {[=](u64 v) {
    self->send(parent, v);
    self->quit();
  }};
}

// Spawns and wakes 1000 at a time: with a million runnable at once, two threads take over 20 s.
static behavior idle(self_t self, actor out, u64 n) {
  auto all = std::make_shared<std::vector<actor>>();
  all->reserve(n);
  auto wake = [=](u64 base) {
    for (u64 i = base; i < std::min(base + 1000, n); ++i) self->send((*all)[i], i + 1);
  };
  self->send(self, ok_atom::value);
  return {[=](ok_atom) {
            if (all->size() == n) {
              idle_rss = peak_rss();
              return wake(0);
            }
            for (int i = 0; i < 1000 && all->size() < n; ++i)
              all->push_back(self->spawn(sleeper, actor{self}, n));
          },
          [=, got = u64{0}, sum = u64{0}](u64 v) mutable {
            sum += v;
            if (++got == n)
              self->send(out, sum);
            else if (got % 1000 == 0)
              wake(got);
          }};
}

static behavior spawner(self_t self, actor out, u64 n) {
  auto batch = [self](u64 base) {
    for (u64 i = 1; i <= 1000; ++i)
      self->spawn([](self_t task, actor parent, u64 v) { task->send(parent, v); }, actor{self}, base + i);
  };
  batch(0);
  return {[=, got = u64{0}, sum = u64{0}](u64 v) mutable {
    sum += v;
    if (++got == n)
      self->send(out, sum);
    else if (got % 1000 == 0)
      batch(got);
  }};
}

int main(int, char** argv) {
  std::string name = argv[1];
  u64 n = std::stoull(argv[3]);
  actor_system_config config;
  config.set("scheduler.max-threads", std::stoi(argv[2]));
  actor_system system{config};
  if (system.scheduler().num_workers() != std::stoul(argv[2])) return 1;
  scoped_actor self{system};  // Only waits for the one result.
  measure([&] {
    actor out{self}, driver;
    if (name == "pingpong")
      driver = system.spawn(pairs, out, u64{1}, n);
    else if (name == "ring")
      driver = system.spawn(ring, out, n);
    else if (name == "fanin")
      driver = system.spawn(fanin, out, n);
    else if (name == "pairs")
      driver = system.spawn(pairs, out, u64{1000}, n);
    else if (name == "skynet")
      driver = system.spawn(skynet, out, u64{0}, n);
    else if (name == "ask")
      driver = system.spawn<asker>(out, n);
    else if (name == "pipeline")
      driver = system.spawn(pipeline, out, n);
    else if (name == "skew")
      driver = system.spawn(skew, out, n);
    else if (name == "idle")
      driver = system.spawn(idle, out, n);
    else if (name == "spawn")
      driver = system.spawn(spawner, out, n);
    else
      std::_Exit(2);
    u64 sum = 0;
    self->receive([&](u64 v) { sum = v; });
    return sum;
  });
}
