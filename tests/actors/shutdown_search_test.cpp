// Where in an actor `run` finds the references that order its stop.
#include <deque>
#include <list>
#include <optional>
#include <set>
#include <thread>
#include <unordered_map>

#include <weft/mutex.hpp>

#include "actors/shutdown.hpp"
#include "support/seccomp.hpp"

namespace weft::test {
namespace {

template <class Holder>
void expect_writer_stops_before_newer_journal() {
  expect_on_disk({"last"}, [](Lines* disk, std::vector<AnyActor>& outliving) {
    const auto writer = spawn_actor<Writer<Holder>>();
    const auto journal = spawn_actor<Journal>(disk);
    writer.send(Holder{Receiver(journal)});
    outliving = {writer, journal};
  });
}

TEST(Shutdown, StopsAnActorBeforeANewerOneInAMember) { expect_writer_stops_before_newer_journal<InMember>(); }
TEST(Shutdown, StopsAnActorBeforeANewerOneInAVector) { expect_writer_stops_before_newer_journal<InVector>(); }

/// Spawns its journals when it starts, so that they are newer. `Holder` is filled with `add`.
template <class Holder>
void expect_parent_stops_before_journals(int count, void (*add)(Holder&, int, Receiver)) {
  struct Newest : Journal {};
  struct Parent {
    Lines* disk;
    int count;
    void (*add)(Holder&, int, Receiver);
    Holder journals{};
    Hidden hidden{};

    void on_start() {
      for (int i = 0; i < count; ++i) {
        // The newest class stops first unless this very reference is found.
        hidden.receivers().push_back(i + 1 < count ? Receiver(spawn_actor<Journal>(disk))
                                                   : spawn_actor<Newest>(Journal{disk}));
        add(journals, i, hidden.receivers().back());
      }
    }
    void on_stop() const {
      sleep_for(5ms);
      for (const Receiver& journal : hidden.receivers()) journal.send("last");
    }
  };
  expect_on_disk(Lines(count, "last"), [&](Lines* disk, std::vector<AnyActor>& outliving) {
    outliving = {spawn_actor<Parent>(disk, count, add)};
  });
}

template <class Map>
void expect_parent_stops_before_journals_in_map() {
  expect_parent_stops_before_journals<Map>(100, [](Map& map, int i, Receiver journal) {
    map[std::to_string(i * 37 % 100) + std::string(i, '.')] = std::move(journal);
  });
}

TEST(Shutdown, StopsAnActorBeforeNewerOnesInAMap) {
  expect_parent_stops_before_journals_in_map<std::map<std::string, Receiver>>();
  expect_parent_stops_before_journals_in_map<std::unordered_map<std::string, Receiver>>();
}

TEST(Shutdown, StopsAnActorBeforeNewerOnesInAListOrADeque) {
  const auto push = [](auto& list, int /*index*/, Receiver journal) { list.push_back(std::move(journal)); };
  expect_parent_stops_before_journals<std::list<Receiver>>(100, push);
  expect_parent_stops_before_journals<std::deque<Receiver>>(100, push);
  // The newest is then in a block between others, and the last block is empty.
  const auto insert = [](std::deque<Receiver>& deque, int /*index*/, Receiver journal) {
    deque.insert(deque.begin() + std::ssize(deque) / 2, std::move(journal));
  };
  expect_parent_stops_before_journals<std::deque<Receiver>>(5 * (512 / sizeof(Receiver)), insert);
  expect_parent_stops_before_journals<std::map<int, std::deque<Receiver>>>(
      100, [](auto& queues, int i, Receiver journal) { queues[i % 2].push_front(std::move(journal)); });
}

TEST(Shutdown, StopsAnActorBeforeNewerOnesInTheSharedObjectsOfAContainer) {
  expect_parent_stops_before_journals<std::map<int, Topic<std::string>>>(
      100, [](auto& topics, int i, Receiver journal) {
        const Receiver subscriber = std::move(journal);
        topics[i % 30].subscribe(subscriber);
      });
  expect_parent_stops_before_journals<std::vector<std::shared_ptr<Receiver>>>(
      100, [](auto& boxes, int /*index*/, Receiver journal) {
        boxes.push_back(std::make_shared<Receiver>(std::move(journal)));
      });
}

TEST(Shutdown, StopsAnActorBeforeANewerOneBehindAPointer) {
  const auto box = [](auto& pointer, int /*index*/, Receiver journal) {
    pointer = std::make_unique<Receiver>(std::move(journal));
  };
  expect_parent_stops_before_journals<std::unique_ptr<Receiver>>(1, box);
  expect_parent_stops_before_journals<std::shared_ptr<Receiver>>(1, box);
  expect_parent_stops_before_journals<std::function<void()>>(
      1, [](std::function<void()>& function, int /*index*/, Receiver journal) {
        function = [kept = std::move(journal)] {};
      });
}

TEST(Shutdown, StopsAnActorBeforeNewerOnesInVectorsInsideOtherContainers) {
  expect_parent_stops_before_journals<std::vector<InVector>>(
      100, [](std::vector<InVector>& rows, int i, Receiver journal) {
        rows.resize(i / 7 + 1);
        rows.back().push_back(std::move(journal));
      });
  // The last of these rows lies across the end of the first KiB.
  expect_parent_stops_before_journals<std::vector<InVector>>(
      43, [](std::vector<InVector>& rows, int /*index*/, Receiver journal) {
        rows.push_back({std::move(journal)});
      });
  const auto by_topic = [](auto& topics, int i, Receiver journal) {
    topics[std::to_string(i % 30)].push_back(std::move(journal));
  };
  expect_parent_stops_before_journals<std::map<std::string, InVector>>(100, by_topic);
  expect_parent_stops_before_journals<std::unordered_map<std::string, InVector>>(100, by_topic);
  expect_parent_stops_before_journals<std::unique_ptr<InVector>>(
      100, [](std::unique_ptr<InVector>& boxed, int /*index*/, Receiver journal) {
        if (!boxed) boxed = std::make_unique<InVector>();
        boxed->push_back(std::move(journal));
      });
}

TEST(Shutdown, StopsAnActorBeforeNewerOnesInNestedMapsSetsAndLists) {
  struct ById {
    bool operator()(const Receiver& a, const Receiver& b) const { return a.id() < b.id(); }
  };
  using Set = std::set<Receiver, ById>;
  using Table = std::unordered_map<int, Receiver>;
  const auto by_topic = [](auto& topics, int i, Receiver journal) {
    auto& topic = topics[std::to_string(i % 30)];
    topic.insert(topic.end(), std::move(journal));
  };
  expect_parent_stops_before_journals<std::map<std::string, Set>>(100, by_topic);
  expect_parent_stops_before_journals<std::unordered_map<std::string, Set>>(100, by_topic);
  expect_parent_stops_before_journals<std::map<std::string, std::list<Receiver>>>(100, by_topic);
  const auto by_row = [](auto& rows, int i, Receiver journal) {
    rows.resize(i / 2 + 1);
    rows.back()[i] = std::move(journal);
  };
  expect_parent_stops_before_journals<std::vector<InMap>>(100, by_row);
  expect_parent_stops_before_journals<std::vector<Table>>(100, by_row);
  expect_parent_stops_before_journals<std::list<Table>>(100, by_row);

  struct Impl {
    std::string name = "a name that is too long to lie in its string";
    std::map<int, std::unordered_map<int, std::vector<InMap>>> rooms{};
  };
  expect_parent_stops_before_journals<std::unique_ptr<Impl>>(
      100, [](std::unique_ptr<Impl>& impl, int i, Receiver journal) {
        if (!impl) impl = std::make_unique<Impl>();
        impl->rooms[i % 3][i % 7].push_back({{i, std::move(journal)}});
      });
}

TEST(Shutdown, FindsTheOnlyReferenceAmongManyActorsOfAClass) {
  struct Impl {
    std::vector<int> data{1, 2};
    InVector journals{};
  };
  struct Pimpl {
    std::unique_ptr<Impl> impl = std::make_unique<Impl>();
    void handle(Receiver given) const { impl->journals.push_back(std::move(given)); }
    void on_stop() const {
      for (const Receiver& journal : impl->journals) journal.send("last");
    }
  };
  Lines disk;
  std::vector<ActorRef<Pimpl>> outliving;
  testing::simulate({}, [&] {
    for (int i = 0; i < 1100; ++i) outliving.push_back(spawn_actor<Pimpl>());
    outliving.back().send(Receiver(spawn_actor<Journal>(&disk)));
  });
  EXPECT_EQ(disk, Lines{"last"});
}

TEST(Shutdown, FindsTheLastOfADequeWhoseOtherActorsHaveEnded) {
  expect_parent_stops_before_journals<std::deque<Receiver>>(
      1, [](auto& deque, int /*index*/, Receiver journal) {
        for (int dead = 0; dead < 200; ++dead) deque.emplace_back(spawn_actor<Relay>()).kill();
        deque.push_back(std::move(journal));
      });
}

TEST(Shutdown, FindsAReferenceAmongThoseOfActorsThatHaveEnded) {
  expect_parent_stops_before_journals<InMap>(5, [](InMap& map, int i, Receiver journal) {
    map[i * 10] = std::move(journal);
    for (int dead = 1; dead < 10; ++dead) (map[i * 10 + dead] = spawn_actor<Relay>()).kill();
  });
}

TEST(Shutdown, TakesNeitherADestroyedReferenceNorTheLoopForOneToASender) {
  static const Receiver* global = nullptr;
  struct Untidy : Journal {
    Mutex mutex{};
    std::unique_ptr<std::optional<AnyActor>> former = std::make_unique<std::optional<AnyActor>>();
    using Journal::handle;
    void handle(AnyActor sender) const {
      former->emplace(std::move(sender));
      former->reset();
    }
  };
  struct Sender {
    void on_stop() const { global->send("last"); }
  };
  Receiver journal;
  global = &journal;
  expect_on_disk({"last"}, [&](Lines* disk, std::vector<AnyActor>& outliving) {
    const auto untidy = spawn_actor<Untidy>(Journal{disk});
    journal = untidy;
    outliving = {spawn_actor<Sender>()};
    untidy.send(outliving.front());
  });
  global = nullptr;
}

TEST(Shutdown, KeepsItsOrderInASandboxThatForbidsReadingAProcess) {
  std::jthread([] {
    if (!forbid_syscall(SYS_process_vm_readv, EPERM)) GTEST_SKIP() << "no seccomp";
    expect_writer_stops_before_newer_journal<InMember>();
    expect_writer_stops_before_newer_journal<InVector>();
    expect_parent_stops_before_journals_in_map<std::map<std::string, Receiver>>();
  }).join();
}

TEST(Shutdown, FindsAVectorBehindANumberThatCouldBeAnAddress) {
  struct Padded {
    std::size_t batch = 64;
    InVector receivers{};
    void handle(InVector given) { receivers = std::move(given); }
    void on_stop() const { receivers.front().send("last"); }
  };
  expect_on_disk({"last"}, [](Lines* disk, std::vector<AnyActor>& outliving) {
    const auto writer = spawn_actor<Padded>();
    writer.send(InVector{spawn_actor<Journal>(disk)});
    outliving = {writer};
  });
}

}  // namespace
}  // namespace weft::test
