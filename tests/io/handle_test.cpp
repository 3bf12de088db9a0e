#include <memory>
#include <optional>

#include <weft/offload.hpp>
#include <weft/timer.hpp>

#include "io/pair.hpp"

namespace weft::test {
namespace {

TEST(Handle, AWaitKeepsTheRuntimeAliveUnlessItIsUnreferenced) {
  for (const bool referenced : {true, false}) {
    std::string outcome = referenced ? "data" : "";
    on_loops(1, [&] {
      outcome.clear();
      auto pair = std::make_shared<Pair>();
      pair->far.unref();
      if (referenced) pair->far.ref();
      spawn([pair, &outcome] { outcome = pair->far.read(); }).detach();
      set_timeout(referenced ? 20ms : 1h, [pair] { pair->near.write("data"); }).unref();
    });
    EXPECT_EQ(outcome, referenced ? "data" : "");
  }
}

TEST(Handle, UnrefReachesAWaitThatHasBegunOnAnotherLoop) {
  bool ended = false;
  on_loops(2, [&] {
    auto listener = std::make_shared<tcp::Listener>(tcp::listen());
    spawn_on(1, [listener, &ended] {
      const auto note = defer([&] { ended = true; });
      listener->accept();
    }).detach();
    sleep_for(20ms);
    listener->unref();
  });
  EXPECT_TRUE(ended || IsSkipped());
}

TEST(Handle, ACloseCallbackRunsAfterTheImmediatesOfItsTurn) {
  on_loops(1, [] {
    Pair pair;
    std::string order;
    pair.near.on_close([&] { order += "close "; });
    // One in each turn, since a busy machine may put off a task that would queue it.
    const std::function<void()> look = [&, closed = pair.near.closed()] {
      closed.done() ? void(order += "immediate ") : set_immediate(look);
    };
    set_immediate(look);
    pair.near = {};
    EXPECT_EQ(order, "");
    await([&] { return contains(order, "close"); });
    EXPECT_EQ(order, "immediate close ");
  });
}

TEST(Handle, CloseCallbacksRunOnceHoweverTheSocketEnds) {
  int calls = 3;
  on_loops(1, [&] {
    calls = 0;
    const tcp::Listener listener = tcp::listen();
    const Pair pair(listener);
    listener.on_close([&] { ++calls; });
    pair.far.on_close([&] { ++calls; });  // It is never used.
    pair.near.on_close([&] { ++calls; });
    pair.near.close();
    pair.near.close();
  });
  EXPECT_EQ(calls, 3);
}

TEST(Handle, DroppingAStreamStillSendsWhatWasWritten) {
  on_loops(1, [] {
    Pair pair;
    const std::size_t written = fill(pair.near);
    pair.near = {};
    EXPECT_EQ(read_to_end(pair.far).size(), written);
  });
}

TEST(Handle, ADroppedStreamReportsWhatItCouldNotSend) {
  const Reports reports;
  on_loops(1, [&] {
    Pair pair;
    fill(pair.near);
    const Future<> closed = std::exchange(pair.near, {}).closed();
    pair.far.close();
    closed.get();
    ASSERT_EQ(reports.lines().size(), 1);
    EXPECT_TRUE(contains(reports.lines()[0], "write to 127.0.0.1:"));
  });
}

TEST(Handle, AnyThreadMayUseAndDropOne) {
  on_loops(2, [] {
    Pair pair;
    blocking([&] {
      pair.near.write("from a plain thread");
      EXPECT_EQ(pair.far.read_exactly(4).view(), "from");
      pair.near = {};
    });
    EXPECT_EQ(spawn_on(1, [&] { return read_to_end(pair.far); }).get(), " a plain thread");
  });
}

TEST(Handle, OutlivesTheRuntimeAndSaysSo) {
  const auto before = open_descriptors();
  std::optional<Pair> pair;
  on_loops(2, [&] { pair.emplace(); });
  if (IsSkipped()) return;
  EXPECT_THROW(pair->near.read(), RuntimeStopped);
  EXPECT_THROW(pair->far.write("x"), RuntimeStopped);
  EXPECT_TRUE(pair->near.closed().done());
  pair->near.unref();
  run([&] { EXPECT_THROW(pair->near.read(), RuntimeStopped); });
  pair.reset();
  EXPECT_EQ(open_descriptors(), before);
}

TEST(Handle, AFailingRunEndsWhateverItsSocketsAreDoing) {
  const Reports reports;
  const Stopwatch watch;
  const std::string error = thrown_by([] {
    on_loops(2, [] {
      auto pair = std::make_shared<Pair>();
      fill(pair->near);
      spawn_on(1, [pair] { pair->near.read(); }).detach();
      sleep_for(5ms);
      fail_with("stop");
    });
  });
  EXPECT_TRUE(error == "stop" || IsSkipped()) << error;
  EXPECT_LT(watch.ms(), 20'000);
}

TEST(Handle, MisuseIsALogicError) {
  EXPECT_EQ(thrown_by([] { tcp::Stream().read(); }), "the socket handle is empty");
  EXPECT_THROW(tcp::listen(), std::logic_error);
  EXPECT_THROW(tcp::connect("127.0.0.1", 1), std::logic_error);
}

}  // namespace
}  // namespace weft::test
