// TCP over loopback with both ends on one loop. The floor makes the same sends and receives on one thread, in
// an order that never has to poll or wait.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <string>
#include <vector>

#include <weft/io/tcp.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "plain_pair.hpp"

namespace {

using benchmark::State;
namespace tcp = weft::tcp;

struct Pair {
  explicit Pair(const tcp::Listener& listener = tcp::listen())
      : near(tcp::connect(listener.address())), far(listener.accept()) {}

  tcp::Stream near;
  tcp::Stream far;
};

/// An iteration is 64 bytes there and back, on one of `range(0)` connections.
void round_trip_weft(State& state) {
  constexpr int each = 100;
  const std::string message(64, 'x');
  const std::vector<Pair> pairs(state.range(0));
  while (state.KeepRunningBatch(state.range(0) * each)) {
    weft::scope([&](weft::Scope& tasks) {
      for (const Pair& pair : pairs) {
        tasks.spawn([&] {
          for (int i = 0; i < each; ++i) pair.far.write(pair.far.read());
        });
        tasks.spawn([&] {
          for (int i = 0; i < each; ++i) {
            pair.near.write(message);
            pair.near.read();
          }
        });
      }
    });
  }
}
BENCHMARK(round_trip_weft)->Arg(1)->Arg(64);

void round_trip_floor(State& state) {
  std::string message(64, 'x');
  const std::vector<PlainPair> pairs(state.range(0));
  while (state.KeepRunningBatch(state.range(0))) {
    for (const PlainPair& pair : pairs) send(pair.near, message.data(), message.size(), 0);
    for (const PlainPair& pair : pairs) recv(pair.far, message.data(), message.size(), 0);
    for (const PlainPair& pair : pairs) send(pair.far, message.data(), message.size(), 0);
    for (const PlainPair& pair : pairs) recv(pair.near, message.data(), message.size(), 0);
  }
}
BENCHMARK(round_trip_floor)->Arg(1)->Arg(64);

/// An iteration is one write of `range(0)` bytes, and its share of the reads.
void one_way_weft(State& state) {
  const std::string block(state.range(0), 'x');
  const Pair pair;
  const weft::Task<> reader = weft::spawn([&] {
    while (!pair.far.read().empty()) {
    }
  });
  for (auto _ : state) pair.near.write(block);
  pair.near.close();
  reader.get();
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(one_way_weft)->Arg(64)->Arg(16 << 10)->Arg(1 << 20);

void one_way_floor(State& state) {
  std::string block(state.range(0), 'x');
  const PlainPair pair;
  for (auto _ : state) {
    for (std::size_t left = block.size(); left > 0;) {
      const ssize_t sent =
          send(pair.near, block.data(), std::min<std::size_t>(left, 256 << 10), MSG_DONTWAIT);
      left -= recv(pair.far, block.data(), std::max<ssize_t>(sent, 0), MSG_WAITALL);
    }
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(one_way_floor)->Arg(64)->Arg(16 << 10)->Arg(1 << 20);

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  weft::run({.loops = 1}, [] { benchmark::RunSpecifiedBenchmarks(); });
}
