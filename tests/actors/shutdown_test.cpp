// The order in which `run` stops the actors that remain.
#include <list>
#include <optional>

#include "actors/shutdown.hpp"

namespace weft::test {
namespace {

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
