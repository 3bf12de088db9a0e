// The simulated network, below any protocol.
#include <array>
#include <thread>

#include <weft/io/ext/server_socket.hpp>
#include <weft/scope.hpp>
#include <weft/testing/network.hpp>
#include <weft/timer.hpp>

#include "explore.hpp"
#include "io/pair.hpp"

namespace weft::test {
namespace {

using testing::Host;

/// The end of what `call` throws, which names no port, or "ok".
std::string outcome(ext::FunctionRef<void()> call) {
  const std::string text = thrown_by([&] { with_timeout(10s, call); });
  return text == "nothing thrown" ? "ok\n" : text.substr(text.rfind(": ") + 2) + '\n';
}

/// Provokes each answer that a local socket can give.
std::string transcript() {
  std::string text;
  const auto note = [&](const char* what, ext::FunctionRef<void()> call) {
    text += what + (": " + outcome(call));
  };
  const tcp::Listener listener = tcp::listen();
  note("a taken port", [&] { tcp::listen({.port = listener.port()}); });
  note("a taken port on all addresses", [&] { tcp::listen({.host = "0.0.0.0", .port = listener.port()}); });
  note("another loopback address", [&] { tcp::listen({.host = "127.0.0.2", .port = listener.port()}); });
  note("a half close", [&] {
    const Pair pair(listener);
    pair.near.write("question");
    pair.near.shutdown();
    text += pair.far.read_all();
    pair.far.write("answer");
    pair.far.close();
    text += pair.near.read_all();
  });
  note("a write to a closed peer", [&] {
    const Pair pair(listener);
    pair.far.close();
    pair.near.read();
    const auto closing = defer([&] { thrown_by([&] { pair.near.close(); }); });
    for (;; sleep_for(1ms)) pair.near.write("anyone?");
  });
  const tcp::Stream queued = tcp::connect(listener.address());
  const Address address = listener.address();
  listener.close();
  note("a client that was never accepted", [&] { queued.read(); });
  note("and again", [&] { queued.shutdown(); });
  note("a closed port", [&] { tcp::connect(address); });

  const std::string path = "@weft-simulation-" + std::to_string(getpid());
  note("no such name", [&] { uds::connect(path); });
  note("no such file", [&] { uds::connect(::testing::TempDir() + path); });
  const uds::Listener local = uds::listen({.path = path});
  note("a taken name", [&] { uds::listen({.path = path}); });
  note("a close with unread input", [&] {
    const uds::Stream near = uds::connect(path);
    near.write("unread");
    near.flush();
    local.accept();
    near.read();
  });
  note("a write to a closed pair", [&] {
    const auto [near, far] = uds::pair();
    text += std::to_string(near.peer().uid);
    far.close();
    near.write("anyone?");
    near.flush();
  });

  const udp::Socket socket = udp::bind();
  const udp::Socket client = udp::connect(socket.address());
  note("a taken UDP port", [&] { udp::bind({.port = socket.port()}); });
  note("a long datagram", [&] { client.send(noise(65'508)); });
  note("datagrams", [&] {
    client.send("");
    client.send(noise(65'507));
    text += std::to_string(socket.receive().from == client.address());
    text += std::to_string(socket.receive().data == noise(65'507));
  });
  socket.close();
  client.send("anyone?");
  note("a closed UDP port", [&] { client.receive(); });
  note("a broadcast", [&] { udp::bind().send_to("hello", {"127.255.255.255", address.port()}); });
  return text;
}

TEST(Network, AnswersAsTheKernelDoes) {
  std::string real;
  on_loops(1, [&] { real = transcript(); });
  for_seeds({.seeds = 10}, [&] { EXPECT_EQ(transcript(), real); });
}

/// Sends back what each client sends to port 7.
void echo() {
  const tcp::Listener listener = tcp::listen({.host = "::", .port = 7});
  scope([&](Scope& clients) {
    for (;;) {
      clients.spawn([stream = listener.accept()] {
        thrown_by([&] {
          for (Bytes data; !(data = stream.read()).empty();) stream.write(data);
        });
        thrown_by([&] { stream.close(); });
      });
    }
  });
}

std::string round_trip(const tcp::Stream& stream, const std::string& text = "ping") {
  stream.write(text);
  return std::string(stream.read_exactly(text.size()));
}

/// How `call` fails, and after how many seconds.
std::string failure(ext::FunctionRef<void()> call) {
  const Stopwatch watch;
  const std::string text = thrown_by(call);
  return text.substr(text.rfind(": ") + 2) + " after " + std::to_string((watch.ms() + 500) / 1000);
}

TEST(Network, ReachesNothingReal) {
  on_loops(1, [] {
    const tcp::Listener real = tcp::listen();
    const udp::Socket real_datagrams = udp::bind();
    const io::Fd real_socket = io::listen_on({});
    std::thread([&] {
      in_order([&] {
        EXPECT_EQ(outcome([&] { tcp::connect(real.address()); }), "Connection refused\n");
        EXPECT_EQ(outcome([&] { tcp::listen({.port = real.port()}); }), "ok\n");
        udp::bind().send_to("hello", real_datagrams.address());
        EXPECT_EQ(outcome([&] { io::share_listener(real_socket); }), "Bad file descriptor\n");
        EXPECT_THROW(io::ServerSocket(real_socket.get()), std::logic_error);
      });
    }).join();
    EXPECT_FALSE(finishes_in(5ms, [&] { real.accept(); }));
    EXPECT_FALSE(finishes_in(5ms, [&] { real_datagrams.receive(); }));
  });
}

TEST(Network, HostsHaveTheirOwnAddressesNamesAndLoopback) {
  in_order([] {
    const Host one("one", echo);
    Host two("two", echo);
    EXPECT_EQ(testing::address_of(two), "10.0.0.3");
    EXPECT_EQ(tcp::connect("Two.", 7).peer().text(), "10.0.0.3:7");
    EXPECT_EQ(round_trip(tcp::connect("fd00::2", 7)), "ping");
    EXPECT_EQ(outcome([] { tcp::connect("localhost", 7); }), "Connection refused\n");
    EXPECT_EQ(two.run([] { return round_trip(tcp::connect("localhost", 7)); }), "ping");
    EXPECT_EQ(outcome([] { tcp::connect("10.0.0.4", 7); }), "Network is unreachable\n");
    EXPECT_EQ(outcome([] { tcp::listen({.host = "10.0.0.2"}); }), "Cannot assign requested address\n");
    EXPECT_THROW(resolve("three", 7), ResolveError);

    const tcp::Listener inward = tcp::listen({.port = 8});
    const tcp::Listener outward = tcp::listen({.host = "0.0.0.0", .port = 9});
    EXPECT_EQ(outcome([&] { two.run([] { tcp::connect("main", 8); }); }), "Connection refused\n");
    two.run([] { tcp::connect("main", 9); });
    EXPECT_EQ(outward.accept().peer().host(), "10.0.0.3");

    testing::add_name(two, "echo.test");
    testing::add_name(one, "echo.test");
    EXPECT_EQ(tcp::connect("echo.test", 7).peer().host(), "10.0.0.3");
    two.crash();
    EXPECT_EQ(tcp::connect("echo.test", 7).peer().host(), "10.0.0.2");
  });
}

TEST(Network, RefusesWhatMakesNoSense) {
  EXPECT_THROW(testing::heal_all(), std::logic_error);
  in_order([] {
    EXPECT_EQ(thrown_by([] { testing::partition("main", "mian"); }),
              "the simulation has no host named \"mian\"");
    EXPECT_THROW(testing::set_all_links({.loss = 5}), std::invalid_argument);
    EXPECT_THROW(testing::set_all_links({.bandwidth = 0}), std::invalid_argument);
    EXPECT_THROW(testing::set_all_links({.latency = std::chrono::hours::max()}), std::invalid_argument);
  });
}

TEST(Network, LatencyAndBandwidthTakeVirtualTime) {
  in_order([] {
    const Host server("server", echo);
    testing::set_link("main", server, {.latency = 40ms});
    testing::set_link_one_way(server, "main", {.latency = 10ms, .bandwidth = 100'000});
    const Stopwatch watch;
    const tcp::Stream stream = tcp::connect("server", 7);
    EXPECT_EQ(watch.ms(), 50);
    round_trip(stream);
    EXPECT_EQ(watch.ms(), 100);
    round_trip(stream, noise(50'000));
    EXPECT_EQ(watch.ms(), 650);
  });
}

TEST(Network, APartitionHoldsDataBackAndThenTimesConnectionsOut) {
  in_order([] {
    const Host server("server", echo);
    const std::array streams{tcp::connect("server", 7), tcp::connect("server", 7)};
    testing::partition("main", server);
    const Timer healer = set_timeout(5s, [&] { testing::heal("main", server); });
    const Stopwatch watch;
    EXPECT_EQ(round_trip(streams[0]), "ping");
    EXPECT_EQ(watch.ms() / 100, 62);  // 0.2 + 0.4 + 0.8 + 1.6 + 3.2 seconds.

    sleep_for(1h);
    for (const tcp::Stream& stream : streams) round_trip(stream);
    sleep_for(1s);
    testing::partition("main", server);
    const Task<std::string> idle = spawn([&] { return failure([&] { streams[0].read(); }); });
    const Task<std::string> busy = spawn([&] { return failure([&] { round_trip(streams[1]); }); });
    EXPECT_EQ(failure([] { tcp::connect("server", 7); }), "Connection timed out after 127");
    EXPECT_EQ(idle.get(), "Connection timed out after 119");
    EXPECT_EQ(busy.get(), "Connection timed out after 929");
  });
}

TEST(Network, AOneWayPartitionLetsTheOtherWayThrough) {
  in_order([] {
    Host client("client");
    const tcp::Listener listener = tcp::listen({.host = "0.0.0.0"});
    const tcp::Stream near = client.run([&] { return tcp::connect("main", listener.port()); });
    const tcp::Stream far = listener.accept();
    testing::partition_one_way("main", client);
    client.run([&] { near.write("heard"); });
    EXPECT_EQ(far.read(), "heard");
    far.write("unheard");
    client.run([&] {
      EXPECT_FALSE(finishes_in(10s, [&] { near.read(); }));
      EXPECT_EQ(failure([&] { tcp::connect("main", listener.port()); }), "Connection timed out after 127");
    });
  });
}

TEST(Network, ACrashedHostIsSilentAndResetsOldConnectionsOnceItIsBack) {
  for_seeds({.seeds = 5}, [] {
    Host server("server", echo);
    const std::array streams{tcp::connect("server", 7), tcp::connect("server", 7), tcp::connect("server", 7)};
    sleep_for(10ms);
    server.restart();
    EXPECT_EQ(failure([&] { round_trip(streams[0]); }), "Connection reset by peer after 0");
    EXPECT_EQ(failure([&] { streams[1].read(); }), "Connection reset by peer after 60");
    const tcp::Stream later = tcp::connect("server", 7);
    EXPECT_EQ(round_trip(later), "ping");
    sleep_for(10ms);
    server.crash();
    EXPECT_EQ(failure([&] { later.read(); }), "Connection timed out after 120");
    EXPECT_PRED2(contains, testing::event_log(), "times out on the connection main:32771 -> server:7");
  });
}

TEST(Network, AnIdleConnectionDoesNotHideAHang) {
  const auto wait_for_each_other = [] {
    const Host server("server", echo);
    tcp::connect("server", 7).read();
  };
  EXPECT_PRED2(contains, thrown_by([&] { in_order(wait_for_each_other); }), "everything is waiting");
}

TEST(Network, APeerThatDoesNotReadHoldsTheWriterBack) {
  for_seeds({.seeds = 8}, [] {
    const Pair pair;
    const auto [near, far] = uds::pair();
    for (const auto& [writer, reader] :
         {std::pair<const ByteStream*, const ByteStream*>(&pair.near, &pair.far), {&near, &far}}) {
      const std::size_t written = fill(*writer);
      EXPECT_LT(written, mib);
      EXPECT_EQ(reader->read_exactly(written).size(), written);
    }
  });
}

TEST(Network, TheSeedCutsReadsShort) {
  int whole = 0;
  for_seeds({.seeds = 40}, [&] {
    const Pair pair;
    pair.near.write("a short message");
    whole += pair.far.read() == "a short message" ? 1 : 0;
    pair.near.flush();
  });
  EXPECT_GT(whole, 10);
  EXPECT_LT(whole, 40);
}

TEST(Network, DatagramsAreLostReorderedAndBroadcast) {
  in_order([] {
    Host sender("sender");
    const udp::Socket socket = udp::bind({.host = "0.0.0.0", .port = 53});
    const auto received = [&](int count, const char* to) {
      sender.run([&] {
        const udp::Socket own = udp::bind({.host = "0.0.0.0", .broadcast = true});
        for (int i = 0; i < count; ++i) own.send_to(std::to_string(i), {to, 53});
      });
      sleep_for(1s);
      std::vector<int> all;
      while (finishes_in(1s, [&] { all.push_back(std::stoi(std::string(socket.receive().data))); })) {
      }
      return all;
    };
    EXPECT_EQ(received(1, "255.255.255.255").size(), 1);
    EXPECT_LT(received(1000, "10.0.0.1").size(), 300);
    testing::set_link("main", sender, {.loss = 0.5});
    const std::vector<int> some = received(200, "10.0.0.1");
    EXPECT_NEAR(static_cast<double>(some.size()), 100, 25);
    EXPECT_FALSE(std::ranges::is_sorted(some));
  });
}

TEST(Network, ExploreStreamsArriveWholeOrFail) {
  const std::string text = noise(100 * kib);
  explore(100, [&] {
    Host server("server", echo);
    const bool is_harmful = testing::random(2) == 0;
    testing::set_all_links({.latency = 1ms * testing::random(50),
                            .bandwidth = 10'000 * (1 + testing::random(1000)),
                            .loss = 0.1 * static_cast<double>(testing::random(3)),
                            .resets = is_harmful ? 0.002 : 0});
    const Task<> trouble = spawn([&] {
      sleep_for(1ms * testing::random(500));
      is_harmful ? server.restart() : testing::partition_one_way(server, "main");
      sleep_for(1s * testing::random(20));
      testing::heal_all();
    });
    std::string echoed;
    const std::string error = thrown_by([&] {
      const tcp::Stream stream = tcp::connect("server", 7);
      const auto closing = defer([&] { thrown_by([&] { stream.close(); }); });
      const Task<std::string> writer = spawn([&] {
        return thrown_by([&] {
          stream.write(text);
          stream.shutdown();
        });
      });
      for (Bytes more; !(more = stream.read()).empty();) echoed += more;
    });
    require(text.starts_with(echoed), "the bytes have changed");
    require(error == "nothing thrown" ? echoed == text : is_harmful, "the stream is cut short: " + error);
  });
}

}  // namespace
}  // namespace weft::test
