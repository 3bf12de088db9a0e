// Boost.Fiber peer: fiber + buffered_channel. round_robin on one thread, work_stealing on more.
#include <malloc.h>

#include <atomic>
#include <boost/fiber/all.hpp>
#include <deque>
#include <map>
#include <thread>
#include <vector>

#include "common.hpp"

namespace bf = boost::fibers;
using channel = bf::buffered_channel<u64>;  // One of size K holds K - 1 values.

// Stacks are 16 KiB from malloc, with no guard page.
template <class F>
static bf::fiber start(F body, bf::launch policy = bf::launch::post) {
  return bf::fiber(policy, std::allocator_arg, bf::fixedsize_stack(16 * 1024), std::move(body));
}

// Joins its fibers when it goes out of scope; declare it after what they use.
struct group {
  template <class F>
  void add(F body, bf::launch policy = bf::launch::post) {
    fibers.push_back(start(std::move(body), policy));
  }
  void join() {
    for (auto& fiber : fibers) fiber.join();
    fibers.clear();
  }
  ~group() { join(); }
  std::vector<bf::fiber> fibers;
};

static void produce(channel& out, u64 n) {
  for (u64 i = 1; i <= n; ++i) out.push(i);
}

static u64 collect(channel& in, u64 count) {
  u64 sum = 0;
  while (count--) sum += in.value_pop();
  return sum;
}

static void stage(channel& in, channel& out, u64 count) {
  while (count--) out.push(in.value_pop() + 1);
}

static u64 pairs(int count, u64 n) {
  std::atomic<u64> sum{0};
  group all;
  for (int i = 0; i < count; ++i)
    all.add([&sum, n] {
      channel ping(2), pong(2);
      auto partner = start([&] { stage(pong, ping, n); });
      u64 v = 0;
      for (u64 k = 0; k < n; ++k) {
        pong.push(v);
        v = ping.value_pop();
      }
      partner.join();
      sum += v;
    });
  all.join();
  return sum;
}

static u64 ring(u64 n) {
  constexpr u64 size = 503;
  channel done(2);
  std::deque<channel> boxes;
  for (u64 i = 0; i < size; ++i) boxes.emplace_back(2);
  group all;
  for (u64 i = 0; i < size; ++i)
    all.add([&done, &in = boxes[i], &next = boxes[(i + 1) % size], i] {
      for (u64 t; in.pop(t) == bf::channel_op_status::success;) t == 0 ? done.push(i) : next.push(t - 1);
    });
  boxes[0].push(n);
  u64 last = done.value_pop();
  for (auto& box : boxes) box.close();
  return last;
}

template <std::size_t Size>
static u64 fanin(u64 n) {
  channel box(Size);
  group all;
  for (int i = 0; i < 100; ++i) all.add([&] { produce(box, n); });
  return collect(box, 100 * n);
}

// Children start at once (launch::dispatch), which keeps fewer stacks live together.
static u64 skynet(u64 first, u64 size) {
  if (size == 1) return first;
  u64 parts[10], sum = 0;
  bf::fiber children[10];
  for (u64 i = 0; i < 10; ++i)
    children[i] =
        start([=, &parts] { parts[i] = skynet(first + i * (size / 10), size / 10); }, bf::launch::dispatch);
  for (u64 i = 0; i < 10; ++i) {
    children[i].join();
    sum += parts[i];
  }
  return sum;
}

static u64 ask(u64 n) {
  struct request {
    u64 value;
    channel* reply;
  };
  bf::buffered_channel<request> box(2);
  channel reply(2);  // Cheaper than a promise for each question.
  group all;
  all.add([&] {
    for (u64 i = 0; i < n; ++i) {
      request r = box.value_pop();
      r.reply->push(r.value + 1);
    }
  });
  u64 sum = 0;
  for (u64 i = 0; i < n; ++i) {
    box.push({i, &reply});
    sum += reply.value_pop();
  }
  return sum;
}

template <std::size_t Size>
static u64 pipeline(u64 n) {
  std::deque<channel> boxes;
  for (int i = 0; i < 5; ++i) boxes.emplace_back(Size);
  group all;
  for (int i = 0; i < 4; ++i) all.add([&, i] { stage(boxes[i], boxes[i + 1], n); });
  all.add([&] { produce(boxes[0], n); });
  return collect(boxes[4], n);
}

static u64 skew(u64 n) {
  std::atomic<u64> total{0};
  std::deque<channel> boxes;
  group all;
  for (u64 w = 0; w < n; ++w) {
    channel& box = boxes.emplace_back(128);
    all.add([&total, &box] {
      u64 sum = 0;
      for (int m = 0; m < 100; ++m) sum += burn(static_cast<std::uint32_t>(box.value_pop()));
      total += sum;
    });
    for (u64 m = 1; m <= 100; ++m) box.push(w * 100 + m);
  }
  all.join();
  return total;
}

static u64 idle(u64 n) {
  std::atomic<u64> started{0}, sum{0};
  std::deque<channel> boxes;
  group all;
  for (u64 i = 0; i < n; ++i)
    all.add([&, &box = boxes.emplace_back(2)] {
      ++started;
      sum += box.value_pop();
    });
  while (started < n) boost::this_fiber::yield();
  idle_rss = peak_rss();
  for (u64 i = 0; i < n; ++i) boxes[i].push(i + 1);
  all.join();
  return sum;
}

template <int Workers, bool Waits>
static u64 forkjoin(u64 n) {
  std::atomic<u64> total{0};
  std::deque<channel> boxes;
  group all;
  for (int w = 0; w < Workers; ++w)
    all.add([&total, &box = boxes.emplace_back(128), n] {
      u64 sum = 0;
      for (u64 i = 0; i < n; ++i) {
        const u64 value = box.value_pop();
        if (Waits) boost::this_fiber::yield();
        sum += value;
      }
      total += sum;
    });
  for (u64 value = 1; value <= n; ++value)
    for (auto& box : boxes) box.push(value);
  all.join();
  return total;
}

static u64 yield(u64 n) {
  std::atomic<u64> sum{0};
  group all;
  for (int i = 0; i < 100; ++i)
    all.add([&sum, n] {
      u64 count = 0;
      for (; count < n; ++count) boost::this_fiber::yield();
      sum += count;
    });
  all.join();
  return sum;
}

static u64 spawn(u64 n) {
  std::vector<u64> results(1000);
  u64 sum = 0;
  group batch;
  for (u64 base = 0; base < n; base += 1000) {
    for (u64 i = 0; i < 1000; ++i) batch.add([&results, base, i] { results[i] = base + i + 1; });
    batch.join();
    for (u64 v : results) sum += v;
  }
  return sum;
}

int main(int, char** argv) {
  const std::map<std::string, u64 (*)(u64)> workloads{{"pingpong", [](u64 n) { return pairs(1, n); }},
                                                      {"pairs", [](u64 n) { return pairs(1000, n); }},
                                                      {"skynet", [](u64 n) { return skynet(0, n); }},
                                                      {"ring", ring},
                                                      {"fanin", fanin<1024>},
                                                      {"fanin1", fanin<2>},
                                                      {"ask", ask},
                                                      {"pipeline", pipeline<1024>},
                                                      {"pipeline1", pipeline<2>},
                                                      {"forkjoin", forkjoin<60, false>},
                                                      {"waiting", forkjoin<1000, true>},
                                                      {"skew", skew},
                                                      {"idle", idle},
                                                      {"yield", yield},
                                                      {"spawn", spawn}};
  // Keeps freed stacks mapped, as a pool would; pooled_fixedsize_stack is not thread-safe.
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 64 << 20);
  auto workload = workloads.at(argv[1]);
  int threads = std::stoi(argv[2]);
  u64 n = std::stoull(argv[3]);
  for (int i = 1; i < threads; ++i)
    std::thread([threads] {
      bf::use_scheduling_algorithm<bf::algo::work_stealing>(threads);
      channel(2).value_pop();  // Parks this thread's main fiber for good.
    }).detach();
  if (threads > 1) bf::use_scheduling_algorithm<bf::algo::work_stealing>(threads);
  measure([&] {
    u64 sum = 0;
    start([&] { sum = workload(n); }).join();
    return sum;
  });
}
