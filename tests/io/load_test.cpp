// What connections cost the loop and the process.
#include <malloc.h>

#include <string>
#include <vector>

#include <weft/io/tls.hpp>
#include <weft/offload.hpp>

#include "io/pair.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

std::size_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST(Load, AConnectionThatHasSent100MbAndGoneIdleGivesItsMemoryBack) {
  on_loops(1, [] {
    const std::size_t size = sanitized ? 10 * mib : 100 * mib;
    const Pair pair;
    const std::size_t before = resident_bytes();
    {
      const Task<> writer =
          spawn([&] { pair.near.write(offload([&] { return std::string(size, 'x') + "tail"; })); });
      EXPECT_EQ(pair.far.read_exactly(size).size(), size);
      writer.get();
    }
    if (!sanitized) await([&] { return resident_bytes() < before + 16 * mib; });
    EXPECT_EQ(pair.far.read_exactly(4), "tail");
  });
}

TEST(Load, AnIdleTlsConnectionHoldsNoBuffers) {
  if (sanitized) GTEST_SKIP() << "the sanitizer has its own heap";
  on_loops(1, [] {
    const Authority root;
    const tls::Credentials credentials = root.issue().credentials();
    const tls::Trust trust = root.trust();
    const std::string text = noise(50 * kib);
    std::vector<tls::Stream> servers(50);
    const auto connect = [&](tls::Stream& server) {
      Pair pair;
      const Task<> accepting = spawn([&] { server = tls::accept(std::move(pair.far), credentials); });
      const tls::Stream client = tls::connect(std::move(pair.near), "localhost", {.trust = trust});
      accepting.get();
      client.write(text);
      server.write(server.read_exactly(text.size()));
      EXPECT_TRUE(client.read_exactly(text.size()) == text);
      client.close();
    };
    connect(servers.front());
    const std::size_t before = heap_in_use();
    for (tls::Stream& server : servers) connect(server);
    // Either of OpenSSL's two buffers would add 16 KiB.
    finishes_in(3s, [&] { await([&] { return heap_in_use() < before + servers.size() * 20 * kib; }); });
    EXPECT_LT(heap_in_use(), before + servers.size() * 20 * kib)
        << (heap_in_use() - before) / servers.size() << " each";
  });
}

TEST(Load, ALoopThatIsNeverIdleStillHearsItsSockets) {
  on_loops(1, [] {
    const Task<> busy = spawn([] {
      for (;;) yield();
    });
    const Pair pair;
    pair.near.write("heard");
    EXPECT_EQ(pair.far.read(), "heard");
  });
}

TEST(Load, SocketsThatSwitchBetweenBulkAndSmallMessagesKeepTheirOrder) {
  on_loops(1, [] {
    const std::string text = noise(mib);
    std::vector<Task<>> tasks;
    const std::vector<Pair> pairs(6);
    for (const Pair& pair : pairs) {
      tasks.push_back(spawn([&] { pair.near.write(pair.near.chunks()); }));
      tasks.push_back(spawn([&, seed = tasks.size()] {
        std::minstd_rand random(seed);
        for (int round = 0; round < 100; ++round) {
          const std::size_t size = 1 + random() % (random() % 10 == 0 ? mib / 2 : 100);
          const std::string_view message = std::string_view(text).substr(random() % kib, size);
          const Task<> writer = spawn([&] { pair.far.write(message); });
          ASSERT_TRUE(pair.far.read_exactly(size) == message);
          writer.get();
        }
        pair.far.shutdown();
      }));
    }
    for (const Task<>& task : tasks) task.get();
  });
}

TEST(Load, MoreSmallMessagesAtOnceThanTheLoopHasBuffers) {
  on_loops(1, [] {
    const std::vector<Pair> pairs(300);
    for (const char* message : {"first", "second"}) {
      std::vector<Task<Bytes>> readers;
      readers.reserve(pairs.size());
      for (const Pair& pair : pairs) readers.push_back(spawn([&] { return pair.far.read(); }));
      sleep_for(1ms);
      for (const Pair& pair : pairs) pair.near.write(message);
      for (const Task<Bytes>& reader : readers) ASSERT_EQ(reader.get(), message);
    }
  });
}

}  // namespace
}  // namespace weft::test
