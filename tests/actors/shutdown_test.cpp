// The order in which `run` stops the actors that remain.
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <thread>
#include <unordered_map>

#include <weft/mutex.hpp>

#include "actors/actors.hpp"
#include "support/seccomp.hpp"

namespace weft::test {
namespace {

/// Takes lines until its `on_stop`, which is when they reach the "disk".
struct Journal {
  Lines* disk;
  Lines buffered{};

  void handle(std::string line) { buffered.push_back(std::move(line)); }
  void on_stop() { disk->insert(disk->end(), buffered.begin(), buffered.end()); }
};

struct Relay {
  std::function<void(std::string)> pass_on;

  void handle(std::string line) const {
    sleep_for(3ms);
    pass_on(std::move(line));
  }
};

/// Sends its last word to the receivers that it is given, and keeps those as a `Holder` does.
template <class Holder>
struct Writer {
  Holder receivers{};

  void handle(Holder given) { receivers = std::move(given); }
  void on_stop() const {
    sleep_for(5ms);
    for (const auto& receiver : receivers) receiver.send("last");
  }
};

using Receiver = Recipient<std::string>;
using InMember = std::array<Receiver, 1>;
using InVector = std::vector<Receiver>;
using InMap = std::map<int, Receiver>;

/// Keeps references too deep to be found.
class Hidden {
 public:
  InVector& receivers() const { return *box_->receivers; }

 private:
  struct Box {
    std::array<std::byte, 2048> padding{};
    std::unique_ptr<InVector> receivers = std::make_unique<InVector>();
  };
  std::unique_ptr<Box> box_ = std::make_unique<Box>();
};

/// Runs `body` for some seeds, with references that outlive the runtime. Gives what reached the disk each
/// time.
void expect_on_disk(const Lines& expected, ext::FunctionRef<void(Lines*, std::vector<AnyActor>&)> body) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Lines disk;
    std::vector<AnyActor> outliving;
    testing::simulate({.seed = seed, .loops = 3}, [&] { body(&disk, outliving); });
    ASSERT_EQ(disk, expected) << "seed " << seed;
  }
}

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

template <class Directory>
void expect_writers_stop_before_the_journal_in_their() {
  struct Sharing {
    std::shared_ptr<Directory> directory;
    void on_stop() const {
      sleep_for(5ms);
      directory->back().send("last");
    }
  };
  struct Listed : Journal {
    std::shared_ptr<Directory> directory;
  };
  expect_on_disk(Lines(3, "last"), [](Lines* disk, std::vector<AnyActor>& outliving) {
    const auto directory = std::make_shared<Directory>();
    for (int i = 0; i < 3; ++i) outliving.push_back(spawn_actor<Sharing>(directory));
    directory->emplace_back(spawn_actor<Journal>(disk));
    directory->emplace_back(spawn_actor<Listed>(Journal{disk}, directory));
  });
}

TEST(Shutdown, StopsAllThatShareAContainerBeforeTheActorsInIt) {
  expect_writers_stop_before_the_journal_in_their<InVector>();
  expect_writers_stop_before_the_journal_in_their<std::list<Receiver>>();
}

TEST(Shutdown, StopsPublishersBeforeTheirTopicsSubscribers) {
  struct Publisher {
    Topic<std::string> topic;
    void on_stop() const { topic.publish("last"); }
  };
  expect_on_disk(Lines(3, "last"), [](Lines* disk, std::vector<AnyActor>& outliving) {
    const Topic<std::string> topic;
    for (int i = 0; i < 3; ++i) outliving.push_back(spawn_actor<Publisher>(topic));
    topic.subscribe(spawn_actor<Journal>(disk));
  });
}

TEST(Shutdown, StopsPublishersThatSubscribeTooBeforeTheOtherSubscribers) {
  struct Peer {
    Topic<std::string> topic;
    void handle(const std::string& /*line*/) const {}
    void on_stop() const { topic.publish("last"); }
  };
  expect_on_disk(Lines(2, "last"), [](Lines* disk, std::vector<AnyActor>& /*outliving*/) {
    const Topic<std::string> topic;
    for (int i = 0; i < 2; ++i) topic.subscribe(spawn_actor<Peer>(topic));
    topic.subscribe(spawn_actor<Journal>(disk));
  });
}

TEST(Shutdown, OrdersAnyNumberOfActorsThatShareAContainer) {
  struct Services {
    std::map<int, int> settings{{1, 1}, {2, 2}};
    InVector journals{};
  };
  struct First {
    std::shared_ptr<Services> services;
    void on_stop() const { services->journals.front().send("last"); }
  };
  struct Other : First {};
  Lines disk;
  std::vector<AnyActor> outliving;
  testing::simulate({}, [&] {
    const auto services = std::make_shared<Services>();
    outliving.push_back(spawn_actor<First>(services));
    for (int i = 1; i < 1100; ++i) outliving.push_back(spawn_actor<Other>(First{services}));
    services->journals.emplace_back(spawn_actor<Journal>(&disk));
  });
  EXPECT_EQ(disk.size(), 1100);
}

TEST(Shutdown, AMapWinsOverASharedTopicThatRefersBack) {
  struct Child : Journal {
    Topic<std::string> bus;
  };
  struct Parent {
    Lines* disk;
    Topic<std::string> bus{};
    InMap children{};
    void on_start() {
      bus.subscribe(self(this));
      for (int i = 0; i < 3; ++i) children[i] = spawn_actor<Child>(Journal{disk}, bus);
    }
    void handle(const std::string& /*line*/) const {}
    void on_stop() const {
      for (const auto& [key, child] : children) child.send("last");
    }
  };
  expect_on_disk(Lines(3, "last"),
                 [](Lines* disk, std::vector<AnyActor>& /*outliving*/) { spawn_actor<Parent>(disk); });
}

TEST(Shutdown, SharingOneContainerGivesNoReferenceToTheOthersBesideIt) {
  static const Receiver* global = nullptr;
  struct Alerting : Journal {
    Topic<std::string> alerts;
  };
  struct Worker {
    void on_stop() const { global->send("last"); }
  };
  struct Impl {
    Topic<std::string> alerts;
    std::vector<AnyActor> workers;
  };
  struct Parent {
    std::unique_ptr<Impl> impl{};
    void handle(Impl given) { impl = std::make_unique<Impl>(std::move(given)); }
    void on_stop() const {}
  };
  Receiver journal;
  global = &journal;
  expect_on_disk({"last"}, [&](Lines* disk, std::vector<AnyActor>& outliving) {
    const auto parent = spawn_actor<Parent>();
    const Topic<std::string> alerts;
    alerts.subscribe(spawn_actor<Relay>());
    journal = spawn_actor<Alerting>(Journal{disk}, alerts);
    parent.send(Impl{alerts, {spawn_actor<Worker>()}});
    outliving = {parent};
  });
  global = nullptr;
}

using Topics = std::map<int, Topic<std::string>>;

/// Publishes to the first of the topics that it shares with others.
struct SharingHub {
  Topic<std::string> own{};
  std::shared_ptr<Topics> topics;

  void handle(const std::string& /*line*/) const {}
  void on_stop() const { topics->at(0).publish("last"); }
};

void expect_hubs_stop_before_subscribers(bool hub_subscribes) {
  struct Publisher {
    Topic<std::string> topic;
    void on_stop() const { topic.publish("last"); }
  };
  expect_on_disk(Lines(3, "last"), [&](Lines* disk, std::vector<AnyActor>& outliving) {
    const auto topics = std::make_shared<Topics>();
    const auto hub = spawn_actor<SharingHub>(SharingHub{.topics = topics});
    outliving = {hub, spawn_actor<SharingHub>(SharingHub{.topics = topics}),
                 spawn_actor<Publisher>((*topics)[0])};
    if (hub_subscribes) topics->at(0).subscribe(hub);
    topics->at(0).subscribe(spawn_actor<Journal>(disk));
  });
}

TEST(Shutdown, FollowsASharedContainerInsideAnother) { expect_hubs_stop_before_subscribers(false); }
TEST(Shutdown, FollowsASharedContainerInsideAnotherThatRefersBack) {
  expect_hubs_stop_before_subscribers(true);
}

TEST(Shutdown, FollowsASharedContainerToOneThatAnotherActorAlsoKeepsInAMember) {
  expect_on_disk(Lines(2, "last"), [](Lines* disk, std::vector<AnyActor>& outliving) {
    const auto topics = std::make_shared<Topics>();
    outliving = {spawn_actor<SharingHub>((*topics)[0], topics),
                 spawn_actor<SharingHub>(SharingHub{.topics = topics})};
    topics->at(0).subscribe(spawn_actor<Journal>(disk));
  });
}

TEST(Shutdown, ReadsOnPastTopicsThatOthersHold) {
  struct Holder {
    Topic<std::string> topic;
    void on_stop() const {}
  };
  struct Hub {
    Topics topics;
    void on_stop() const {
      for (const auto& [key, topic] : topics) topic.publish("last");
    }
  };
  expect_on_disk(Lines(100, "last"), [](Lines* disk, std::vector<AnyActor>& outliving) {
    Topics topics;
    for (int i = 0; i < 100; ++i) outliving.push_back(spawn_actor<Holder>(topics[i]));
    outliving.push_back(spawn_actor<Hub>(topics));
    for (const auto& [key, topic] : topics) topic.subscribe(spawn_actor<Journal>(disk));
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

TEST(Shutdown, ReportsALastMessageThatComesTooLate) {
  struct Newest : Journal {};
  struct Parent {
    Lines* disk;
    Hidden hidden{};
    void on_start() const { hidden.receivers().emplace_back(spawn_actor<Newest>(Journal{disk})); }
    void on_stop() const { hidden.receivers().front().send("last"); }
  };
  const Reports reports;
  Lines disk;
  AnyActor outliving;
  testing::simulate({}, [&] { outliving = spawn_actor<Parent>(&disk); });
  ASSERT_EQ(reports.lines().size(), 1);
  EXPECT_TRUE(contains(reports.lines().front(), "Parent"));
  EXPECT_TRUE(contains(reports.lines().front(), "Newest"));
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

TEST(Shutdown, AMemberWinsOverACaptureThatRefersBack) {
  struct Child : Journal {
    std::function<void()> call_parent;
  };
  struct Parent {
    Lines* disk;
    Receiver child{};
    void on_start() {
      child = spawn_actor<Child>(Journal{disk}, [me = self(this)] {});
    }
    void on_stop() const { child.send("last"); }
  };
  expect_on_disk({"last"},
                 [](Lines* disk, std::vector<AnyActor>& /*outliving*/) { spawn_actor<Parent>(disk); });
}

template <class Directory>
void expect_clients_stop_before_the_server_in() {
  struct Server : Journal {
    std::shared_ptr<Directory> directory;
  };
  struct Client : Server {
    void on_stop() const { this->directory->front().send("last"); }
  };
  expect_on_disk(Lines(5, "last"), [](Lines* disk, std::vector<AnyActor>& /*outliving*/) {
    const Server server{{disk}, std::make_shared<Directory>()};
    server.directory->emplace_back(spawn_actor<Server>(server));
    for (int i = 1; i <= 5; ++i) server.directory->emplace_back(spawn_actor<Client>(server));
  });
}

TEST(Shutdown, ASharedContainerDoesNotPutItsOldestHolderFirst) {
  expect_clients_stop_before_the_server_in<std::list<Receiver>>();
  expect_clients_stop_before_the_server_in<InVector>();
}

TEST(Shutdown, TakesNoMapForSharedBecauseItsItemsShareAnObject) {
  struct Newest : Journal {};
  struct Entry {
    std::shared_ptr<std::array<int, 8>> settings;
    Receiver journal;
  };
  using Entries = std::unordered_map<int, Entry>;
  struct Parent {
    Entries entries{};
    void handle(Entries given) { entries = std::move(given); }
    void on_stop() const {
      for (const auto& [key, entry] : entries) entry.journal.send("last");
    }
  };
  expect_on_disk(Lines(6, "last"), [](Lines* disk, std::vector<AnyActor>& outliving) {
    const auto settings = std::make_shared<std::array<int, 8>>();
    const auto first = spawn_actor<Parent>();
    const auto second = spawn_actor<Parent>();
    const auto entry = [&] { return Entry{settings, spawn_actor<Journal>(disk)}; };
    second.send(Entries{{0, entry()}, {1, entry()}, {2, entry()}});
    first.send(Entries{{0, entry()}, {1, {settings, spawn_actor<Newest>(Journal{disk})}}, {2, entry()}});
    outliving = {first, second};
  });
}

TEST(Shutdown, StopsTheChildrenThatReferBackToAParentTogether) {
  struct Child {
    Receiver parent;
    void on_stop() const {
      sleep_for(5ms);
      parent.send("goodbye");
    }
  };
  struct Parent : Journal {
    TimePoint* stopped;
    std::map<int, AnyActor> children{};
    void on_start() {
      for (int i = 0; i < 200; ++i) children[i] = spawn_actor<Child>(Receiver(self(this)));
    }
    void on_stop() {
      Journal::on_stop();
      *stopped = now();
    }
  };
  Lines disk;
  TimePoint began;
  TimePoint stopped;
  testing::simulate({.loops = 2}, [&] {
    began = now();
    spawn_actor<Parent>(Journal{&disk}, &stopped);
  });
  EXPECT_EQ(disk, Lines(200, "goodbye"));
  EXPECT_LT(stopped - began, 10ms);
}

TEST(Shutdown, KeepsItsOrderInASandboxThatForbidsReadingAProcess) {
  std::jthread([] {
    if (!forbid_syscall(SYS_process_vm_readv, EPERM)) GTEST_SKIP() << "no seccomp";
    expect_writer_stops_before_newer_journal<InMember>();
    expect_writer_stops_before_newer_journal<InVector>();
    expect_parent_stops_before_journals_in_map<std::map<std::string, Receiver>>();
  }).join();
}

TEST(Shutdown, FollowsReferencesThroughActorsWithNoHook) {
  struct Forwarder {
    Receiver next{};
    void handle(Receiver given) { next = std::move(given); }
    void handle(std::string line) const {
      sleep_for(3ms);
      next.send(std::move(line));
    }
  };
  const auto check = []<class Holder>() {
    expect_on_disk({"last"}, [](Lines* disk, std::vector<AnyActor>& outliving) {
      const auto writer = spawn_actor<Writer<Holder>>();
      const auto forwarder = spawn_actor<Forwarder>();
      forwarder.send(Receiver(spawn_actor<Journal>(disk)));
      writer.send(Holder{Receiver(forwarder)});
      outliving = {writer};
    });
  };
  check.operator()<InMember>();
  check.operator()<std::list<Receiver>>();
}

TEST(Shutdown, StopsACycleBeforeWhatItRefersTo) {
  struct Member {
    AnyActor partner{};
    Receiver journal{};
    void handle(std::pair<AnyActor, Receiver> given) { std::tie(partner, journal) = std::move(given); }
    void on_stop() const { journal.send("last"); }
  };
  expect_on_disk({"last", "last"}, [](Lines* disk, std::vector<AnyActor>& /*outliving*/) {
    const auto a = spawn_actor<Member>();
    const auto b = spawn_actor<Member>();
    const Receiver journal = spawn_actor<Journal>(disk);
    a.send(std::pair<AnyActor, Receiver>(b, journal));
    b.send(std::pair<AnyActor, Receiver>(a, journal));
  });
}

TEST(Shutdown, KeepsOpenWhatAHiddenReferenceMayReach) {
  struct Nested {
    Hidden hidden{};
    void handle(Receiver given) const { hidden.receivers().push_back(std::move(given)); }
    void on_stop() const {
      sleep_for(5ms);
      hidden.receivers().front().send("last");
    }
  };
  expect_on_disk({"last"}, [](Lines* disk, std::vector<AnyActor>& outliving) {
    const auto journal = spawn_actor<Journal>(disk);
    const auto writer = spawn_actor<Nested>();
    const Supervisor supervisor;
    const auto relay =
        supervisor.spawn<Relay>([journal](std::string line) { journal.send(std::move(line)); });
    writer.send(Receiver(relay));
    outliving = {writer};
  });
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

TEST(Shutdown, KeepsAParentOpenForItsChildsCallback) {
  struct Child {
    std::function<void()> say_goodbye;
    void on_stop() const { say_goodbye(); }
  };
  struct Parent {
    Lines* disk;
    AnyActor child{};
    void on_start() {
      child = spawn_actor<Child>([me = self(this)] { me.send(std::string("goodbye")); });
    }
    void handle(std::string line) const { disk->push_back(std::move(line)); }
  };
  expect_on_disk({"goodbye"},
                 [](Lines* disk, std::vector<AnyActor>& /*outliving*/) { spawn_actor<Parent>(disk); });
}

TEST(Shutdown, LetsANewerActorsEndFreeOneThatWaitsForIt) {
  struct Batcher {
    Reply<> pending{};
    void handle(int /*number*/, Reply<> reply) { pending = std::move(reply); }
    void on_stop() { pending.set_value(); }
  };
  struct Parent {
    Lines* disk;
    ActorRef<Batcher> batcher{};
    void on_start() {
      batcher = spawn_actor<Batcher>();
      batcher.ask(1);
      disk->emplace_back("answered");
    }
  };
  expect_on_disk({"answered"},
                 [](Lines* disk, std::vector<AnyActor>& /*outliving*/) { spawn_actor<Parent>(disk); });
}

TEST(Shutdown, StopsUnrelatedActorsTogether) {
  struct Saver {
    std::vector<TimePoint>* times;
    std::string state = "some state";
    void on_stop() const {
      sleep_for(5ms);
      times->push_back(now());
    }
  };
  std::vector<TimePoint> times;
  const Registry<int, Saver> registry;
  std::optional<Supervisor> supervisor;
  TimePoint ended;
  testing::simulate({.loops = 2}, [&] {
    supervisor.emplace();
    for (int key = 0; key < 1000; key += 2) {
      registry.get_or_spawn(key, &times);
      supervisor->spawn<Saver>(&times);
    }
    ended = now();
  });
  ASSERT_EQ(times.size(), 1000);
  EXPECT_LT(times.back() - ended, 10ms);
}

}  // namespace
}  // namespace weft::test
