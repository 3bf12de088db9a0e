// The order of stops among actors that share a container or a topic.
#include <list>
#include <unordered_map>

#include "actors/shutdown.hpp"

namespace weft::test {
namespace {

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

struct Publisher {
  Topic<std::string> topic;
  void on_stop() const { topic.publish("last"); }
};

TEST(Shutdown, StopsPublishersBeforeTheirTopicsSubscribers) {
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

}  // namespace
}  // namespace weft::test
