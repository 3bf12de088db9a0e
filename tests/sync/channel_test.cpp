#include <weft/channel.hpp>

#include <array>
#include <memory>
#include <ranges>
#include <string>
#include <thread>

#include "races.hpp"

namespace weft::test {
namespace {

TEST(Channel, MayBeAMemberOfWhatItCarriesAndLeftOutOfAnInitializer) {
  struct Node {
    int id = 0;
    Channel<Node> children{1};
    Channel<int> reply = {};
  };
  const Node parent{.id = 1};
  EXPECT_EQ(parent.reply.capacity(), 0);
  ASSERT_TRUE(parent.children.try_send(Node{.id = 2}));
  EXPECT_EQ(parent.children.receive().value_or(parent).id, 2);
}

static_assert(std::ranges::input_range<Channel<std::unique_ptr<int>>>);

template <class T>
std::vector<T> drain(const Channel<T>& channel) {
  std::vector<T> items;
  for (T& item : channel) items.push_back(std::move(item));
  return items;
}

TEST(Channel, BuffersUpToItsCapacityAndServesSendersInOrder) {
  in_order([] {
    const Channel<int> channel(2);
    std::vector<Task<bool>> senders;
    senders.reserve(5);
    for (int i = 0; i < 5; ++i) senders.push_back(started([=] { return channel.send(i); }));
    EXPECT_TRUE(senders[1].done());
    EXPECT_FALSE(senders[2].done());
    EXPECT_EQ(channel.receive(), 0);
    EXPECT_FALSE(channel.try_send(9)) << "the room belongs to a waiting sender";
    EXPECT_EQ(channel.size(), 2);
    for (int i = 1; i < 5; ++i) EXPECT_EQ(channel.try_receive(), i);
    EXPECT_EQ(channel.try_receive(), std::nullopt);
    for (const auto& sender : senders) EXPECT_TRUE(sender.get());
  });
}

TEST(Channel, ARendezvousNeedsBothSidesAndServesReceiversInOrder) {
  in_order([] {
    const Channel<std::unique_ptr<int>> channel;
    auto item = std::make_unique<int>(1);
    EXPECT_FALSE(channel.try_send(std::move(item)));
    ASSERT_NE(item, nullptr);  // NOLINT(bugprone-use-after-move)
    const auto first = started([=] { return **channel.receive(); });
    const auto second = started([=] { return **channel.receive(); });
    EXPECT_TRUE(channel.try_send(std::move(item)));
    EXPECT_TRUE(channel.send(std::make_unique<int>(2)));
    EXPECT_EQ(first.get(), 1);
    EXPECT_EQ(second.get(), 2);
    EXPECT_THROW(with_timeout(1s, [&] { channel.send(nullptr); }), TimedOut);
    EXPECT_FALSE(channel.try_receive());
  });
}

TEST(Channel, ClosingWakesEveryoneAndKeepsWhatIsBuffered) {
  in_order([] {
    const Channel<std::string> full(1);
    const Channel<std::string> empty(1);
    full.send("kept");
    const auto sender = started([=] { return full.send("refused"); });
    const auto receiver = started([=] { return empty.receive(); });
    full.close();
    empty.close();
    empty.close();
    EXPECT_FALSE(sender.get());
    EXPECT_EQ(receiver.get(), std::nullopt);
    EXPECT_TRUE(empty.closed());
    EXPECT_FALSE(empty.send("late"));
    EXPECT_FALSE(empty.try_send("late"));
    EXPECT_EQ(drain(full), std::vector<std::string>{"kept"});
  });
}

TEST(Channel, ACancelledCallerHasNoEffectEvenIfItCouldFinishAtOnce) {
  in_order([] {
    const Channel<int> channel(2);
    channel.send(1);
    EXPECT_TRUE(heeds_cancellation([&] { channel.send(2); }));
    EXPECT_TRUE(heeds_cancellation([&] { channel.receive(); }));
    EXPECT_EQ(channel.size(), 1);
    const NoWait no_wait;
    EXPECT_THROW(channel.receive(), std::logic_error);
    EXPECT_TRUE(channel.try_send(2));
    EXPECT_EQ(channel.try_receive(), 1);
  });
}

TEST(Channel, AnAlwaysReadyChannelStarvesNoOtherTask) {
  run({.loops = 1}, [] {
    const Channel<int> channel(1);
    const auto other = spawn([] { sleep_for(1ms); });
    while (!other.done()) ASSERT_TRUE(channel.send(1) && channel.receive());
  });
}

TEST(Channel, KeepsOrderAcrossChunksAndDestroysWhatIsLeft) {
  for (const std::size_t capacity : {1, 3, 100, 1000}) {
    Ledger ledger(5000);
    int sent = 0;
    {
      const Channel<Parcel> channel(capacity);
      int received = 0;
      for (int round = 1; round < 60; ++round) {
        for (int i = 0; i < 2 * round && channel.size() < capacity; ++i) channel.send({ledger, sent++});
        for (int i = 0; i < round && channel.size() > 1; ++i)
          ASSERT_EQ(channel.receive()->deliver(), received++);
      }
    }
    for (int id = 0; id < sent; ++id) ASSERT_EQ(ledger.destroyed(id), 1);
  }
}

TEST(Channel, AllocatesOnlyAsItIsUsed) {
  const std::size_t before = resident_bytes();
  std::vector<Channel<int>> channels;
  for (int i = 0; i < 1000; ++i) channels.emplace_back(Channel<int>::unbounded).send(i);
  for (int i = 0; i < 1000; ++i) EXPECT_EQ(channels[i].receive(), i);
  EXPECT_LT(resident_bytes(), before + (32 << 20));
}

/// It has no move, and its copy throws on demand.
struct Brittle {
  explicit Brittle(const bool& flag) : breaks(&flag) {}
  Brittle(const Brittle& other) : breaks(other.breaks) {
    if (*breaks) throw std::runtime_error("copy failed");
  }
  const bool* breaks;
};

TEST(Channel, ACopyThatThrowsLeavesTheReceiverWaiting) {
  in_order([] {
    bool breaks = true;
    const Channel<Brittle> channel;
    const auto receiver = started([=] { return channel.receive().has_value(); });
    EXPECT_THROW(channel.send(Brittle(breaks)), std::runtime_error);
    EXPECT_THROW(channel.try_send(Brittle(breaks)), std::runtime_error);
    breaks = false;
    EXPECT_TRUE(channel.try_send(Brittle(breaks)));
    EXPECT_TRUE(receiver.get());
  });
}

template <std::size_t Alignment>
void carry_aligned() {
  struct alignas(Alignment) Wide {
    explicit Wide(char mark) { bytes.back() = mark; }
    Wide(const Wide& other) noexcept : bytes(other.bytes) {
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(this) % Alignment, 0);
    }
    std::array<char, 2000> bytes{};
  };
  const Channel<Wide> channel(3);
  for (const char mark : {'a', 'b', 'c'}) channel.send(Wide(mark));
  for (const char mark : {'a', 'b', 'c'}) EXPECT_EQ(channel.receive()->bytes.back(), mark);
}

TEST(Channel, CarriesLargeAndAlignedItems) {
  carry_aligned<64>();
  carry_aligned<256>();
}

TEST(Channel, WorksBetweenPlainThreadsWithNoRuntime) {
  const Channel<int> channel;
  const std::jthread sender([=] {
    for (int i = 0; i < 3; ++i) channel.send(i);
    channel.close();
  });
  EXPECT_EQ(drain(channel), (std::vector{0, 1, 2}));
}

TEST(Channel, LosingTheLastHandleDuringAWaitIsAnError) {
  in_order([] {
    auto channel = std::make_unique<Channel<int>>();
    const auto receiver = started([&] { channel->receive(); });
    channel.reset();
    EXPECT_TRUE(contains(thrown_by([&] { receiver.get(); }), "destroyed during a wait"));
  });
}

TEST_P(Race, AChannelDeliversWhatWasSentOnceAndInOrder) {
  play([] {
    for (const int capacity : {0, 1, 3}) {
      constexpr int senders = 3;
      const int each = rounds(6);
      Ledger ledger(senders * each);
      std::vector<int> sent(static_cast<std::size_t>(senders) * each);
      const Channel<Parcel> channel(capacity);
      std::atomic<int> sending = senders;
      const auto send = [&](int sender) {
        for (int id = sender * each; id < (sender + 1) * each; ++id) {
          Parcel parcel(ledger, id);
          if (draw(4) == 0) {
            sent[id] = channel.try_send(std::move(parcel));
          } else {
            attempt([&] { sent[id] = channel.send(std::move(parcel)); });
          }
          dawdle();
        }
        // The last but one closes it, so that closing races too.
        if (--sending == 1) channel.close();
      };
      const auto receive = [&] {
        std::array<int, senders> latest{-1, -1, -1};
        for (bool open = true; open; dawdle()) {
          attempt([&] {
            const std::optional<Parcel> parcel = channel.receive();
            open = parcel.has_value();
            if (!open) return;
            const int id = parcel->deliver();
            EXPECT_LT(std::exchange(latest[id / each], id), id);
          });
        }
      };
      together(senders + 2, [&](int i) { i < senders ? send(i) : receive(); });
      for (int id = 0; id < senders * each; ++id) {
        ASSERT_EQ(ledger.delivered(id), sent[id]);
        ASSERT_EQ(ledger.destroyed(id), 1);
      }
    }
  });
}

TEST_P(Race, AReceiverMayDestroyTheChannelAtOnce) {
  play([] {
    for (int round = 0; round < rounds(6); ++round) {
      auto channel = std::make_unique<Channel<int>>(draw(2));
      together(2, [&, borrowed = channel.get()](int i) {
        dawdle();
        if (i == 0) {
          EXPECT_TRUE(borrowed->send(round));
        } else {
          persist([&] { EXPECT_EQ(channel->receive(), round); });
          channel.reset();
        }
      });
    }
  });
}

}  // namespace
}  // namespace weft::test
