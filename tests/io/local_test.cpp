// Unix sockets and UDP.
#include <atomic>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include "io/pair.hpp"
#include "socket_file.hpp"

namespace weft::test {
namespace {

std::string fresh_path() { return ::testing::TempDir() + "weft-" + std::to_string(getpid()) + ".sock"; }

TEST(Uds, CarriesBytesBothWaysByPathOrAbstractNameOrAsAPair) {
  const auto exchange = [](const uds::Stream& near, const uds::Stream& far) {
    const std::string text = noise(mib);
    const Task<> writer = spawn([&] {
      near.write(text);
      near.shutdown();
    });
    EXPECT_TRUE(far.read_all() == text);
    EXPECT_EQ(far.peer().pid, getpid());
    EXPECT_EQ(far.peer().uid, geteuid());
    far.write("thanks");
    far.close();
    EXPECT_EQ(near.read_all(), "thanks");
  };
  on_loops(1, [&] {
    for (const std::string& path : {fresh_path(), '@' + fresh_path()}) {
      const uds::Listener listener = uds::listen({.path = path});
      const uds::Stream near = uds::connect(listener.path());
      exchange(near, listener.accept());
    }
    const auto [near, far] = uds::pair();
    exchange(near, far);
  });
}

TEST(Uds, AListenerOwnsItsFileAndNoOther) {
  on_loops(1, [] {
    const std::string path = fresh_path();
    const std::string taken = "listen on " + path + ": Address already in use";
    ASSERT_EQ(io::LocalAddress(path).bind(io::open_local()), 0);
    EXPECT_EQ(thrown_by([&] { uds::connect(path); }), "connect to " + path + ": Connection refused");

    const uds::Listener listener = uds::listen({.path = path, .mode = 0660});
    EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms(0660));
    EXPECT_EQ(thrown_by([&] { uds::listen({.path = path}); }), taken);
    EXPECT_FALSE(finishes_in(5ms, [&] { listener.accept(); }));
    listener.close();
    EXPECT_FALSE(std::filesystem::exists(path));

    {
      const uds::Listener replaced = uds::listen({.path = path});
      std::filesystem::remove(path);
      std::ofstream(path) << "precious";
    }
    EXPECT_EQ(thrown_by([&] { uds::listen({.path = path}); }), taken);
    EXPECT_TRUE(std::filesystem::remove(path));
    EXPECT_PRED2(contains, thrown_by([] { uds::connect(std::string(108, 'x')); }), "at most 107 bytes");
  });
}

TEST(Uds, ADepartingServerNeverRemovesItsSuccessorsFile) {
  const uds::ListenOptions options{.path = fresh_path()};
  int lost = 0;
  for (int round = 0; round < 200; ++round) {
    const io::Fd old_socket = io::open_local();
    const io::Fd new_socket = io::open_local();
    io::SocketFile old_file = io::listen_at(old_socket, options, true);
    io::SocketFile new_file(new_socket, io::LocalAddress(options.path + '~'));
    std::atomic<bool> started{false};
    std::thread departing([&] {
      started = true;
      for (const TimePoint end = now() + round % 50 * 200ns; now() < end;) {
      }
      old_file.remove();
    });
    while (!started) std::this_thread::yield();
    new_file.move_to(options.path);
    departing.join();
    lost += std::filesystem::exists(options.path) ? 0 : 1;
  }
  EXPECT_EQ(lost, 0);
}

TEST(Uds, ConnectWaitsForRoomInTheBacklog) {
  on_loops(1, [] {
    const uds::Listener listener = uds::listen({.path = fresh_path(), .backlog = 0});
    const uds::Stream first = uds::connect(listener.path());
    EXPECT_FALSE(finishes_in(5ms, [&] { uds::connect(listener.path()); }));
    const Task<> second = spawn([&] { uds::connect(listener.path()).write("second"); });
    yield();
    listener.accept();
    EXPECT_EQ(listener.accept().read_all(), "second");
  });
}

TEST(Udp, KeepsDatagramsWholeAndSaysWhoSentThem) {
  on_loops(2, [] {
    for (const char* host : {"127.0.0.1", "::1"}) {
      if (!has_loopback(host)) continue;
      const udp::Socket server = udp::bind({.host = host});
      const Task<> echo = spawn_on(1, [&] {
        for (;;) {
          const udp::Datagram datagram = server.receive();
          server.send_to(datagram.data, datagram.from);
        }
      });
      const udp::Socket client = udp::connect(host, server.port());
      for (const std::size_t size : {0, 1, 1500, 65'507}) {
        client.send(noise(size));
        const udp::Datagram answer = client.receive();
        EXPECT_TRUE(answer.data == noise(size));
        EXPECT_EQ(answer.from, server.address());
      }
    }
  });
}

TEST(Udp, AReceiveThatRacesItsDatagramLosesNothing) {
  on_loops(1, [] {
    const udp::Socket socket = udp::bind();
    for (int round = 0; round < 30; ++round) {
      const Task<udp::Datagram> racer = spawn([&] { return socket.receive(); });
      yield();
      socket.send_to(std::to_string(round), socket.address());
      for (int turns = 0; turns < round % 3; ++turns) sleep_for(1us);
      racer.cancel();
      racer.wait();
      EXPECT_EQ((racer.state() == FutureState::cancelled ? socket.receive() : racer.get()).data,
                std::to_string(round));
    }
  });
}

TEST(Udp, ErrorsNameTheirCause) {
  on_loops(1, [] {
    const udp::Socket socket = udp::bind();
    const std::string at = socket.address().text();
    EXPECT_EQ(thrown_by([&] { udp::bind({.port = socket.port()}); }),
              "bind to " + at + ": Address already in use");
    EXPECT_PRED2(contains, thrown_by([&] { socket.send_to(noise(70'000), socket.address()); }),
                 "Message too long");
    EXPECT_THROW(socket.send("where to?"), std::logic_error);

    const udp::Socket client = udp::connect(socket.address());
    const Task<std::string> waiting = spawn([&] { return thrown_by([&] { socket.receive(); }); });
    yield();
    socket.close();
    EXPECT_EQ(waiting.get(), "receive on " + at + ": Bad file descriptor");
    client.send("anyone?");
    EXPECT_EQ(thrown_by([&] { client.receive(); }), "receive from " + at + ": Connection refused");
  });
}

TEST(Udp, BroadcastsOnlyIfAsked) {
  on_loops(1, [] {
    const udp::Socket all = udp::bind({.host = "127.255.255.255", .receive_buffer = 1 << 16});
    EXPECT_PRED2(contains, thrown_by([&] { udp::bind().send_to("hello", all.address()); }),
                 "Permission denied");
    udp::bind({.broadcast = true}).send_to("hello", all.address());
    EXPECT_EQ(all.receive().data, "hello");
  });
}

}  // namespace
}  // namespace weft::test
