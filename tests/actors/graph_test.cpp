// Random graphs of actors that send, ask, fail, restart and are killed.
#include <map>
#include <random>

#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "actors.hpp"

namespace weft::test {
namespace {

struct Node;

/// What became of a message. Each has a slot of its own, so sanitizers see any sharing that is weft's.
struct Fate {
  bool accepted = false;
  bool asked = false;  ///< An ask that threw may have been accepted or not.
  std::atomic<int> ends{0};
};

struct World {
  static constexpr std::size_t most_messages = 20'000;

  std::vector<ActorRef<Node>> nodes;
  std::vector<Fate> fates = std::vector<Fate>(most_messages);
  std::atomic<std::size_t> next_id{0};
  std::atomic<int> in_flight{0};
  /// For each node, the last message from each sender. It outlives restarts.
  std::vector<std::map<std::size_t, std::size_t>> latest;
  std::vector<int> inside;
};

/// Counts itself for as long as it exists.
struct Parcel {
  std::size_t id;
  std::size_t sender;
  std::uint32_t seed;
  int hops;
  Token token;
};

void pass_on(World& world, std::size_t sender, std::minstd_rand& random, int hops);

struct Node {
  World* world;
  std::size_t index;

  void handle(Parcel parcel) const {
    EXPECT_EQ(++world->inside[index], 1);
    const auto leave = defer([this] { --world->inside[index]; });
    ++world->fates[parcel.id].ends;
    std::size_t& latest = world->latest[index][parcel.sender];
    EXPECT_LE(latest, parcel.id);
    latest = parcel.id;

    std::minstd_rand random(parcel.seed);
    random.discard(2);
    const std::size_t loop = this_loop::index();
    if (random() % 8 == 0) yield();
    if (random() % 16 == 0) spawn([loop] { EXPECT_EQ(this_loop::index(), loop); }).detach();
    if (random() % 40 == 0) fail_with("planned");
    for (auto copies = random() % 3; parcel.hops > 0 && copies > 0; --copies) {
      pass_on(*world, index, random, parcel.hops - 1);
    }
    EXPECT_EQ(this_loop::index(), loop);
  }
};

void pass_on(World& world, std::size_t sender, std::minstd_rand& random, int hops) {
  const std::size_t id = world.next_id++;
  if (id >= World::most_messages) return;
  const ActorRef<Node>& target = world.nodes[random() % world.nodes.size()];
  Parcel parcel{id, sender, static_cast<std::uint32_t>(random()), hops, Token(world.in_flight)};
  Fate& fate = world.fates[id];
  try {
    const auto way = random() % 8;
    if (way == 0) {
      fate.accepted = static_cast<bool>(target.try_send(std::move(parcel)));
    } else if (way < 3) {
      fate.asked = true;
      target.ask(std::move(parcel));
      fate.accepted = true;
    } else {
      target.send(std::move(parcel));
      fate.accepted = true;
    }
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the fate says so
  }
}

void play(std::uint32_t seed, int parcels) {
  std::minstd_rand random(seed + 1);
  random.discard(2);
  const std::size_t size = 2 + random() % 7;
  World world;
  world.latest.resize(size);
  world.inside.resize(size);
  set_dead_letter_handler([&](const DeadLetter& letter) {
    if (const Parcel* parcel = letter.as<Parcel>()) ++world.fates[parcel->id].ends;
  });

  const auto options = [&] {
    return SupervisorOptions{.strategy = static_cast<Strategy>(random() % 3),
                             .max_restarts = random() % 4 == 0 ? 5 : World::most_messages,
                             .backoff = 0ms};
  };
  const Supervisor top(options());
  const Supervisor branch = top.branch(options());
  world.nodes.reserve(size);
  for (std::size_t index = 0; index < size; ++index) {
    ActorOptions node{.capacity = 1 + random() % 4, .max_overdraft = random() % 50};
    if (random() % 4 == 0) node.when_full = static_cast<WhenFull>(random() % 4);
    if (random() % 8 == 0) node.capacity_bytes = 2 * sizeof(Parcel);
    if (random() % 8 == 0) node.loop = random() % this_loop::count();
    world.nodes.push_back((random() % 2 == 0 ? top : branch).spawn<Node>(node, &world, index));
  }

  scope([&](Scope& tasks) {
    for (std::size_t source = 0; source < 3; ++source) {
      tasks.spawn_on(source % this_loop::count(), [&, source, own = std::minstd_rand(random())]() mutable {
        for (int i = 0; i < parcels; ++i) pass_on(world, size + source, own, 6);
        const AnyActor& victim = world.nodes[own() % size];
        if (own() % 3 == 0) own() % 2 == 0 ? victim.kill() : victim.stop();
      });
    }
  });
  top.stop();
  top.join();
  set_dead_letter_handler({});

  EXPECT_EQ(world.in_flight, 0);
  for (const Fate& fate : world.fates)
    ASSERT_TRUE(fate.accepted ? fate.ends == 1 : fate.ends <= (fate.asked ? 1 : 0));
}

TEST(Graphs, KeepTheirBooksInTheSimulator) {
  const Reports reports;
  for_seeds({.seeds = sanitized ? 60 : 500, .loops = 3},
            [] { play(static_cast<std::uint32_t>(testing::seed()), 20); });
  for (const std::string& line : reports.lines()) ASSERT_TRUE(contains(line, "planned")) << line;
}

TEST(Graphs, KeepTheirBooksOnRealThreads) {
  const Reports reports;
  run({.loops = 3}, [] {
    for (std::uint32_t seed = 0; seed < (sanitized ? 15 : 100) && !HasFailure(); ++seed) play(seed, 300);
  });
  for (const std::string& line : reports.lines()) ASSERT_TRUE(contains(line, "planned")) << line;
}

}  // namespace
}  // namespace weft::test
