// Flows across nodes.
#include "cluster/book.hpp"

namespace weft::test {
namespace {

TEST(ClusterFlow, KeepsOrderDemandAndCancellation) {
  on_loops([] {
    const Pair net;
    std::atomic<int> made = 0;
    std::atomic<int> begun = 0;
    std::atomic<int> ended = 0;
    const Flow<int> endless = flow::create<int>([&](flow::Emitter<int>& emit) {
      ++begun;
      const auto end = defer([&] { ++ended; });
      if (trace.get() == nullptr) sleep_until(never);
      for (;;) emit(made++);
    });
    const Exposure exposure = net.there.publish("numbers", endless);
    const Flow<int> numbers = net.here.subscribe<int>("numbers", {.window = {.messages = 8}});
    int read = 0;
    trace.with("t", [&] {
      numbers.take(1000).for_each([&](int number) {
        EXPECT_EQ(number, read++);
        EXPECT_LE(made, number + 8 + 1);
      });
    });
    EXPECT_EQ(read, 1000);
    eventually([&] { return ended == 1; });

    // A source that is waiting is cancelled too.
    Task<> reader = spawn([&] { numbers.count(); });
    eventually([&] { return begun == 2; });
    reader = {};
    eventually([&] { return ended == 2; });
    EXPECT_THROW(with_timeout(100ms, [&] { numbers.count(); }), TimedOut);
    eventually([&] { return ended == begun; });
  });
}

TEST(ClusterFlow, EndsAsItsSourceDoes) {
  on_loops([] {
    const Pair net;
    const auto read = [&](const char* name) {
      std::string items;
      const std::string end = thrown_by(
          [&] { net.here.subscribe<int>(name).for_each([&](int n) { items += std::to_string(n); }); });
      return items + ' ' + end;
    };
    const Flow<int> three = flow::range(0, 3);
    const Exposure whole = net.there.publish("whole", three);
    const Exposure empty = net.there.publish("empty", flow::empty<int>());
    const Exposure failing = net.there.publish(
        "failing", Flow<int>(flow::concat(three, flow::fail<int>(std::runtime_error("oh")))));
    EXPECT_EQ(read("whole"), "012 nothing thrown");
    EXPECT_EQ(read("empty"), " nothing thrown");
    EXPECT_EQ(read("failing"), "012 oh");
    EXPECT_EQ(read("missing"), " nobody publishes 'missing'");
    EXPECT_EQ(cause_of([&] { net.here.subscribe<Note>("whole").count(); }), Cause::malformed);

    const Channel<int> source;
    const Exposure single = net.there.publish("single", flow::from(source), {.max_subscribers = 1});
    const Task<std::string> reader = spawn([&] { return read("single"); });
    source.send(7);
    EXPECT_EQ(read("single"), " 'single' has too many subscribers");
    single.close();
    EXPECT_EQ(reader.get(), "7 'single' is no longer published");
  });
}

TEST(ClusterFlow, NeverSkipsAnItemOrWaitsForTheDead) {
  on_loops([] {
    const Pair net(1s);
    const Peer peer(net.broker);
    peer.subscribe("weft.v1.flow.numbers");
    for (const bool gap : {true, false}) {
      std::vector<int> items;
      const Task<> reader =
          spawn([&] { net.here.subscribe<int>("numbers").for_each([&](int n) { items.push_back(n); }); });
      Peer::Message request;
      while (!contains(request.payload, "subscribe")) request = peer.next();
      peer.publish(request.from, "peer.1", "{\"kind\":\"send\",\"count\":2}\n0\n1\n");
      if (gap) peer.publish(request.from, "peer.1", "{\"kind\":\"send\",\"sent\":3,\"sent_bytes\":6}\n3\n");
      EXPECT_PRED2(contains, thrown_by([&] { reader.get(); }), gap ? "lost 1 item" : "lost its publisher");
      EXPECT_EQ(items, up_to(2));
    }

    Event cancelled;
    const Exposure exposure = net.there.publish("ticks", flow::create<int>([&](flow::Emitter<int>& emit) {
                                                  const auto end = defer([&] { cancelled.set(); });
                                                  for (;;) emit(0);
                                                }));
    peer.publish("weft.v1.flow.ticks", "peer.2", R"({"kind":"subscribe","window":1,"window_bytes":9})");
    EXPECT_TRUE(cancelled.wait_for(60s));
  });
}

}  // namespace
}  // namespace weft::test
