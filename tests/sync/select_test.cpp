#include <weft/select.hpp>

#include <array>
#include <memory>
#include <string>

#include "races.hpp"

namespace weft::test {
namespace {

/// A handler that returns `value`, whatever it is given.
auto gives(int value) {
  return [value](auto&&...) { return value; };
}

const auto item_or_zero = [](std::optional<int> item) { return item.value_or(0); };

TEST(Select, WaitsForTheFirstReadyCaseAndLeavesTheOthersAlone) {
  in_order([] {
    const Channel<int> in;
    const Channel<std::unique_ptr<int>> out;
    auto item = std::make_unique<int>(5);
    const auto either = [&] {
      return select(on_receive(in, item_or_zero), on_send(out, std::move(item), gives(-1)));
    };

    const auto receiving = started(either);
    EXPECT_TRUE(in.try_send(7));
    EXPECT_FALSE(out.try_receive()) << "the select has been decided, though it has not run yet";
    EXPECT_EQ(receiving.get(), 7);
    ASSERT_NE(item, nullptr);

    const auto sending = started(either);
    EXPECT_EQ(**out.receive(), 5);
    EXPECT_FALSE(in.try_send(8));
    EXPECT_EQ(sending.get(), -1);
    EXPECT_EQ(item, nullptr);
  });
}

TEST(Select, TheEarliestLimitAppliesAndAReadyChannelWinsOverIt) {
  in_order([] {
    const Channel<int> channel(1);
    const TimePoint start = now();
    EXPECT_EQ(select(on_timeout(3s, gives(3)), on_receive(channel, item_or_zero),
                     on_deadline(start + 2s, gives(2)), on_timeout(1s, gives(1)).when(false)),
              2);
    EXPECT_EQ(std::chrono::floor<std::chrono::milliseconds>(now() - start), 2s);
    EXPECT_EQ(select(on_timeout(0s, gives(-1)), on_receive(channel, item_or_zero)), -1);
    channel.send(7);
    EXPECT_EQ(select(on_timeout(0s, gives(-1)), on_receive(channel, item_or_zero)), 7);
  });
}

TEST(Select, WithOtherwiseItNeverWaits) {
  in_order([] {
    const Channel<std::string> channel(1);
    const std::string text = "copied";
    const auto offer = [&] { return select(on_send(channel, text, gives(1)), otherwise(gives(0))); };
    EXPECT_TRUE(heeds_cancellation([&] { select(on_send(channel, text, gives(1))); }));
    const NoWait no_wait;
    EXPECT_EQ(offer(), 1);
    EXPECT_EQ(offer(), 0);
    EXPECT_EQ(channel.try_receive(), text);
  });
}

TEST(Select, AClosedChannelIsReady) {
  in_order([] {
    const Channel<int> channel;
    const auto receiver = started([=] { return select(on_receive(channel, item_or_zero)); });
    channel.close();
    EXPECT_EQ(receiver.get(), 0);
    EXPECT_FALSE(select(on_send(channel, 1, [](bool sent) { return sent; })));
  });
}

TEST(Select, DoesNotMeetItself) {
  in_order([] {
    const Channel<int> channel;
    const auto both = [=] {
      return select(on_send(channel, 7, gives(1)), on_receive(channel, item_or_zero),
                    on_timeout(1s, gives(0)));
    };
    EXPECT_EQ(both(), 0);
    const auto other = started(both);
    const int mine = both();
    EXPECT_EQ(mine + other.get(), 8);
  });
}

TEST(Select, NoCaseIsAnError) {
  const Channel<int> channel;
  EXPECT_TRUE(contains(thrown_by([&] { select(on_receive(channel, gives(0)).when(false)); }), "no case"));
  EXPECT_TRUE(contains(thrown_by([] { receive_any(std::vector<Channel<int>>()); }), "no case"));
}

TEST(Select, ReadyChannelsHaveEqualChancesWhereverIdleOnesStand) {
  in_order([] {
    const std::vector<Channel<int>> channels(6);
    for (const int ready : {0, 4, 5}) channels[ready].close();
    std::array<int, 6> wins{};
    for (int i = 0; i < 3000; ++i) ++wins[receive_any(channels).index];
    for (const int ready : {0, 4, 5}) EXPECT_NEAR(wins[ready], 1000, 150);
  });
}

TEST(Select, ASeedReplaysItsChoices) {
  const auto choices = [](std::uint64_t seed) {
    return testing::simulate({.seed = seed}, [] {
      const Channel<int> closed;
      closed.close();
      std::vector<std::size_t> chosen(64);
      for (std::size_t& index : chosen) index = receive_any<int>({closed, closed}).index;
      return chosen;
    });
  };
  EXPECT_EQ(choices(1), choices(1));
  EXPECT_NE(choices(1), choices(2));
}

TEST(Select, AnIdleChannelMayGoWhileItIsParked) {
  in_order([] {
    const Channel<int> data;
    auto idle = std::make_unique<Channel<int>>();
    const auto task =
        started([&] { return select(on_receive(data, item_or_zero), on_receive(*idle, gives(-1))); });
    data.send(7);
    idle->close();
    idle.reset();
    EXPECT_EQ(task.get(), 7);
  });
}

TEST_P(Race, SelectsOnBothSidesLoseAndDoubleNothing) {
  play([] {
    constexpr int senders = 3;
    const int each = rounds(8);
    Ledger ledger(senders * each);
    const std::array channels{Channel<Parcel>(0), Channel<Parcel>(draw(3))};
    std::atomic<int> sending = senders;
    const auto limit = [] { return on_timeout(100us * draw(3), [] {}); };
    const auto send = [&](int sender) {
      for (int id = sender * each; id < (sender + 1) * each; ++id) {
        Parcel parcel(ledger, id);
        for (bool sent = false; !sent; dawdle()) {
          const auto note = [&](bool accepted) { sent = accepted; };
          const int first = draw(2);
          attempt([&] {
            // NOLINTBEGIN(bugprone-use-after-move): only the case that sends moves it
            select(on_send(channels[first], std::move(parcel), note),
                   on_send(channels[1 - first], std::move(parcel), note), limit().when(draw(2) == 0));
            // NOLINTEND(bugprone-use-after-move)
          });
          EXPECT_NE(parcel.intact(), sent);
        }
      }
      if (--sending > 0) return;
      for (const auto& channel : channels) channel.close();
    };
    const auto receive = [&] {
      for (std::array open{true, true}; open[0] || open[1]; dawdle()) {
        const auto from = [&](int i) {
          return on_receive(channels[i], [&open, i](std::optional<Parcel> parcel) {
            open[i] = parcel.has_value();
            if (parcel) parcel->deliver();
          });
        };
        attempt([&] { select(from(0).when(open[0]), from(1).when(open[1]), limit().when(draw(2) == 0)); });
      }
    };
    together(senders + 3, [&](int i) { i < senders ? send(i) : receive(); });
    for (int id = 0; id < senders * each; ++id) {
      ASSERT_EQ(ledger.delivered(id), 1);
      ASSERT_EQ(ledger.destroyed(id), 1);
    }
  });
}

}  // namespace
}  // namespace weft::test
