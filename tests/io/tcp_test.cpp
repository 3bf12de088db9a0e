#include <sys/socket.h>

#include <array>
#include <optional>
#include <set>
#include <vector>

#include "io/pair.hpp"

namespace weft::test {
namespace {

TEST(Address, ReadsAndWritesBothFamilies) {
  EXPECT_EQ(Address("127.0.0.1", 80).text(), "127.0.0.1:80");
  EXPECT_EQ(Address("0:0::1", 443).text(), "[::1]:443");
  EXPECT_EQ(Address("::1", 443).host(), "::1");
  EXPECT_EQ(Address("[::1]", 443), Address("::1", 443));
  EXPECT_EQ(Address("localhost", 1), Address("127.0.0.1", 1));
  EXPECT_NE(Address("127.0.0.1", 1), Address("127.0.0.1", 2));
  EXPECT_EQ(thrown_by([] { Address("no name", 1); }), "\"no name\" is not a numeric IPv4 or IPv6 address");
  EXPECT_THROW(Address("", 1), std::invalid_argument);
}

TEST(Address, RefusesWhatWouldMeanAnotherAddress) {
  for (const char* host : {"8080", "0", "192.168.1", "192.168.001.010", "0x7f.0.0.1"}) {
    EXPECT_THROW(Address(host, 1), std::invalid_argument) << host;
  }
}

TEST(Tcp, ListensOnAndConnectsToLocalhost) {
  on_loops(1, [] {
    const tcp::Listener listener = tcp::listen({.host = "localhost"});
    EXPECT_EQ(tcp::connect("LocalHost", listener.port()).peer().host(), "127.0.0.1");
  });
}

TEST(Tcp, CarriesBytesBothWaysAndThenTheEnd) {
  on_loops(1, [] {
    const Pair pair;
    pair.near.write("ping");
    EXPECT_EQ(pair.far.read().view(), "ping");
    pair.near.shutdown();
    EXPECT_TRUE(pair.far.read().empty());
    EXPECT_TRUE(pair.far.read().empty());
    EXPECT_TRUE(contains(thrown_by([&] { pair.near.write("more"); }), "write to 127.0.0.1:"));
    pair.far.write("pong");
    pair.far.close();
    EXPECT_EQ(read_to_end(pair.near), "pong");
  });
}

TEST(Tcp, ReadsIntoABufferOrAnExactCount) {
  on_loops(1, [] {
    const Pair pair;
    pair.near.write("0123456789");
    pair.near.close();
    std::array<char, 4> buffer{};
    EXPECT_EQ(std::string_view(buffer.data(), pair.far.read(buffer)), "0123");
    EXPECT_EQ(pair.far.read_exactly(0).view(), "");
    EXPECT_EQ(pair.far.read_exactly(2).view(), "45");
    EXPECT_EQ(pair.far.read_exactly(9).view(), "6789");
    EXPECT_EQ(pair.far.read(buffer), 0);
    EXPECT_THROW(pair.far.read({}), std::invalid_argument);
  });
}

TEST(Tcp, WritesOfAnySizeArriveInOrder) {
  on_loops(2, [] {
    const Pair pair;
    const std::string text = noise(8 * mib);
    const Task<> writer = spawn([&] {
      std::minstd_rand random(7);
      for (std::string_view rest = text; !rest.empty();) {
        const std::string_view part = rest.substr(0, random() % (std::size_t{2} << random() % 20));
        pair.near.write(part);
        rest.remove_prefix(part.size());
      }
      pair.near.close();
    });
    EXPECT_TRUE(pair.far.read_exactly(5 * mib) == text.substr(0, 5 * mib));
    EXPECT_TRUE(read_to_end(pair.far) == text.substr(5 * mib));
  });
}

TEST(Tcp, WritesFromManyTasksAreNotInterleaved) {
  on_loops(2, [] {
    constexpr std::size_t size = 300 * kib;
    const Pair pair;
    std::vector<Task<>> writers;
    for (char c = 'a'; c <= 'h'; ++c) {
      writers.push_back(spawn_on(c % 2, [&, c] { pair.near.write(std::string(size, c)); }));
    }
    std::set<char> seen;
    while (seen.size() < writers.size()) {
      const Bytes block = pair.far.read_exactly(size);
      ASSERT_TRUE(block == std::string(size, *block.data()));
      ASSERT_TRUE(seen.insert(*block.data()).second);
    }
    for (const Task<>& writer : writers) writer.get();
  });
}

TEST(Tcp, AReaderThatStopsHoldsBackTheWriter) {
  on_loops(1, [] {
    const Pair pair;
    pair.near.write("x");
    pair.far.read();
    const std::size_t written = fill(pair.near);
    EXPECT_LT(written, 64 * mib);
    const Task<> closing = spawn([&] { pair.near.close(); });
    EXPECT_EQ(read_to_end(pair.far).size(), written) << "a cancelled write has written nothing";
  });
}

TEST(Tcp, MoreBusySocketsThanTheLoopHasBuffers) {
  on_loops(1, [] {
    const std::vector<Pair> pairs(sanitized ? 40 : 400);
    const std::string text = noise(sanitized ? 200 * kib : 40 * kib);
    std::vector<Task<>> tasks;
    for (const Pair& pair : pairs) {
      tasks.push_back(spawn([&] { EXPECT_TRUE(pair.far.read_exactly(text.size()) == text); }));
      tasks.push_back(spawn([&] { pair.near.write(text); }));
    }
    for (const Task<>& task : tasks) task.get();
  });
}

TEST(Tcp, ASocketThatIsAlwaysReadyStarvesNoTimer) {
  on_loops(2, [] {
    const Pair pair;
    const Task<> flood = spawn_on(1, [&] {
      for (const std::string block(mib, 'x');;) pair.near.write(block);
    });
    const Task<> drain = spawn([&] {
      for (std::array<char, 1> byte{};;) pair.far.read(byte);
    });
    for (int i = 0; i < 20; ++i) sleep_for(1ms);
    EXPECT_FALSE(flood.done() || drain.done());
  });
}

TEST(Tcp, ErrorsNameTheOperationAndTheAddress) {
  on_loops(1, [] {
    const tcp::Listener listener = tcp::listen();
    const std::string address = listener.address().text();
    EXPECT_EQ(listener.address().host(), "127.0.0.1");
    EXPECT_EQ(thrown_by([&] { tcp::listen({.port = listener.port()}); }),
              "listen on " + address + ": Address already in use");
    listener.close();
    EXPECT_EQ(thrown_by([&] { tcp::connect(listener.address()); }),
              "connect to " + address + ": Connection refused");
    EXPECT_EQ(thrown_by([&] { listener.accept(); }), "accept on " + address + ": Bad file descriptor");
    EXPECT_EQ(tcp::listen({.port = listener.port()}).port(), listener.port());
  });
}

TEST(Tcp, WritingToAClosedPeerThrowsAndRaisesNoSignal) {
  on_loops(1, [] {
    const Pair pair;
    pair.far.close();
    EXPECT_THROW(
        for (;;) {
          pair.near.write("anyone?");
          pair.near.flush();
        },
        std::system_error);
  });
}

TEST(Tcp, CloseThrowsIfWhatWasWrittenIsLost) {
  on_loops(1, [] {
    const Pair pair;
    fill(pair.near);
    pair.far.close();
    EXPECT_THROW(pair.near.close(), std::system_error);
    pair.near.close();
  });
}

TEST(Tcp, AResetBehindUnreadDataEndsTheReader) {
  on_loops(1, [] {
    for (const bool was_reading : {false, true}) {
      const Pair pair;
      const auto read_all = [&] { EXPECT_THROW(read_to_end(pair.far), std::system_error); };
      pair.near.write("x");
      if (was_reading) pair.far.read();
      EXPECT_FALSE(finishes_in(20ms, [&] { pair.near.write(std::string(32 * mib, 'x')); }));
      EXPECT_TRUE(finishes_in(10s, read_all));
    }
  });
}

TEST(Tcp, CloseEndsAWaitingRead) {
  on_loops(1, [] {
    const Pair pair;
    const Task<Bytes> reader = spawn([&] { return pair.near.read(); });
    sleep_for(1ms);
    pair.near.close();
    EXPECT_THROW(reader.get(), std::system_error);
    EXPECT_TRUE(pair.far.read().empty());
  });
}

TEST(Tcp, ClosingWithInputUnreadLosesNoOutput) {
  on_loops(1, [] {
    const Pair pair;
    const std::string text = noise(mib);
    pair.far.write(std::string(200'000, 'x'));
    const Task<> closer = spawn([&] {
      pair.near.write(text);
      pair.near.close();
    });
    std::string received;
    for (Bytes piece; !(piece = pair.far.read()).empty(); sleep_for(1ms)) received.append(piece);
    EXPECT_TRUE(received == text);
    closer.get();
  });
}

TEST(Tcp, ReadsAStreamThatOutgrowsItsBufferManyTimes) {
  on_loops(1, [] {
    const Pair pair;
    const std::string text = noise(20 * mib + 1);
    const Task<> writer = spawn([&] {
      pair.near.write(text);
      pair.near.close();
    });
    EXPECT_TRUE(pair.far.read_exactly(3 * mib).view() == std::string_view(text).substr(0, 3 * mib));
    EXPECT_TRUE(pair.far.read_all().view() == std::string_view(text).substr(3 * mib));
  });
}

TEST(Tcp, BothEndsProbeASilentPeer) {
  on_loops(1, [] {
    const Pair pair;
    int probing = 0;
    for (int fd = 0; fd < 1024; ++fd) {
      int on = 0;
      sockaddr_storage peer{};
      socklen_t size = sizeof on;
      socklen_t peer_size = sizeof peer;
      if (getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, &size) == 0 &&
          getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &peer_size) == 0) {
        probing += on;
      }
    }
    EXPECT_EQ(probing, 2);
  });
}

TEST(Tcp, AcceptReportsAShortageOfDescriptorsAndOutlastsIt) {
  if (sanitized) GTEST_SKIP() << "UBSan needs descriptors of its own";
  const Reports reports;
  on_loops(1, [&] {
    const tcp::Listener listener = tcp::listen({});
    const tcp::Stream client = tcp::connect(listener.address());
    client.write("kept");
    std::optional<SpareDescriptors> shortage(0);
    const Task<Bytes> server = spawn([&] { return listener.accept().read(); });
    await([&] { return !reports.lines().empty(); });
    shortage.reset();
    EXPECT_EQ(server.get().view(), "kept");
  });
  ASSERT_EQ(reports.lines().size(), 1);
  EXPECT_TRUE(contains(reports.lines()[0], "Too many open files"));
}

TEST(TcpCancel, AReadThatRacesItsDataLosesNothing) {
  on_loops(2, [] {
    const Pair pair;
    const std::string text = noise(600);
    const Task<> writer = spawn_on(1, [&] {
      for (const char& c : text) {
        pair.near.write({&c, 1});
        sleep_for(100us);
      }
    });
    std::string received;
    for (std::size_t i = 0; received.size() < text.size(); ++i) {
      // Every other call comes from the loop that the socket is not on.
      spawn_on(i % 2, [&] {
        finishes_in(i % 5 * 50us, [&] { received += pair.far.read_exactly(3); });
      }).get();
    }
    EXPECT_TRUE(received == text);
  });
}

TEST(TcpCancel, ALargeWriteBreaksTheStreamForBothEnds) {
  on_loops(1, [] {
    const Pair pair;
    EXPECT_FALSE(finishes_in(20ms, [&] { pair.near.write(std::string(64 * mib, 'x')); }));
    EXPECT_TRUE(contains(thrown_by([&] { pair.near.write("more"); }), "a cancelled write has broken"));
    EXPECT_THROW(read_to_end(pair.far), std::system_error) << "a part must not pass for the whole";
  });
}

TEST(TcpCancel, AnAcceptThatRacesItsClientLeaksNothing) {
  on_loops(2, [] {
    constexpr int clients = 200;
    spawn_on(1, [] { this_loop::poller(); }).get();
    const tcp::Listener listener = tcp::listen();
    const auto before = open_descriptors();
    const Task<> connecting = spawn_on(1, [&] {
      for (int i = 0; i < clients; ++i) {
        tcp::connect(listener.address()).close();
        sleep_for(i % 3 * 100us);
      }
    });
    for (int accepted = 0, i = 0; accepted < clients; ++i) {
      if (finishes_in(i % 4 * 60us, [&] { listener.accept(); })) ++accepted;
    }
    connecting.get();
    EXPECT_EQ(open_descriptors(), before);
  });
}

TEST(TcpCancel, AConnectLeavesNoDescriptor) {
  on_loops(1, [] {
    const tcp::Listener listener = tcp::listen({.backlog = 0});
    const auto before = open_descriptors();
    std::vector<tcp::Stream> queued;
    while (finishes_in(30ms, [&] { queued.push_back(tcp::connect(listener.address())); })) {
    }
    await([&] { return open_descriptors() == before + std::ssize(queued); });
    EXPECT_LT(queued.size(), 5);
  });
}

}  // namespace
}  // namespace weft::test
