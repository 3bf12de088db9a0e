// This program's `getaddrinfo` is the one below, so no name ever reaches a name server.
#include <dlfcn.h>
#include <netdb.h>

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "io/pair.hpp"

namespace {

std::atomic<int> lookups_begun{0};
std::atomic<int> lookups_hanging{0};
std::atomic<bool> hang{false};

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  static const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  addrinfo numeric = *hints;
  numeric.ai_flags |= AI_NUMERICHOST;
  if (numeric.ai_flags == hints->ai_flags) return real(host, service, hints, found);
  ++lookups_begun;
  const std::string_view name = host;
  if (name.ends_with("slow.test")) {
    ++lookups_hanging;
    hang.wait(true);
    --lookups_hanging;
  }
  if (name == "missing.test") return EAI_NONAME;
  if (name == "flaky.test") return EAI_AGAIN;
  return real("127.0.0.1", service, &numeric, found);
}

namespace weft::test {
namespace {

/// While it lives, lookups of names that end in "slow.test" hang.
struct Outage {
  Outage() { hang = true; }
  ~Outage() {
    hang = false;
    hang.notify_all();
    while (lookups_hanging > 0) std::this_thread::yield();
  }
};

TEST(Resolve, GivesAddressesOrTheCause) {
  using Addresses = std::vector<Address>;
  const int before = lookups_begun;
  EXPECT_EQ(resolve("[::1]", 80), Addresses{Address("::1", 80)});
  EXPECT_EQ(resolve("app.LocalHost.", 80), (Addresses{Address("127.0.0.1", 80), Address("::1", 80)}));
  for (const char* host : {"", "8080", "0x7f.1", "db.test:5432", "http://db.test", "db.test\n"}) {
    EXPECT_THROW(resolve(host, 1), std::invalid_argument) << host;
  }
  EXPECT_EQ(lookups_begun, before);
  EXPECT_EQ(resolve("db.test", 5432), Addresses{Address("127.0.0.1", 5432)});
  for (const std::string name : {"missing.test", "flaky.test"}) {
    try {
      resolve(name, 1);
      ADD_FAILURE();
    } catch (const ResolveError& error) {
      EXPECT_PRED2(contains, error.what(), "resolve " + name + ": ");
      EXPECT_EQ(error.temporary(), name == "flaky.test");
    }
  }
}

TEST(Resolve, AResolverThatHangsHoldsUpNothing) {
  const Outage outage;
  on_loops(1, [] {
    const int before = lookups_begun;
    std::vector<Task<>> callers(100);
    for (Task<>& caller : callers) caller = spawn([] { tcp::connect("slow.test", 1); });
    await([] { return lookups_hanging == 1; });
    EXPECT_FALSE(finishes_in(1ms, [] { resolve("slow.test", 2); }));
    EXPECT_EQ(resolve("db.test", 1).size(), 1);
    EXPECT_EQ(lookups_begun, before + 2);
  });
}

TEST(Resolve, BoundsItsThreadsAndSkipsWhatNobodyWantsAnyMore) {
  on_loops(1, [] {
    const int before = lookups_begun;
    Task<std::vector<Address>> patient;
    {
      const Outage outage;
      std::vector<Task<>> callers(100);
      for (Task<>& caller : callers) {
        caller =
            spawn([name = std::to_string(&caller - callers.data()) + ".slow.test"] { resolve(name, 1); });
      }
      patient = spawn([] { return resolve("db.test", 1); });
      await([] { return lookups_hanging == 64; });
    }
    EXPECT_EQ(patient.get().size(), 1);
    EXPECT_EQ(lookups_begun, before + 65);
  });
}

TEST(Resolve, KeepsTheRuntimeAlive) {
  bool answered = false;
  on_loops(1, [&] { spawn([&] { answered = !resolve("db.test", 1).empty(); }).detach(); });
  EXPECT_TRUE(answered);
}

TEST(Connect, ResolvesNamesAndNamesWhatItTried) {
  on_loops(1, [] {
    const tcp::Listener listener = tcp::listen();
    const Address address = listener.address();
    EXPECT_EQ(tcp::connect("db.test", address.port()).peer(), address);
    EXPECT_THROW(tcp::connect("missing.test", 1), ResolveError);
    listener.close();
    EXPECT_EQ(thrown_by([&] { tcp::connect("db.test", address.port()); }),
              "connect to db.test at " + address.text() + ": Connection refused");
  });
}

TEST(Connect, ReachesLocalhostOverIpv6) {
  on_loops(1, [] {
    if (!has_loopback("::1")) GTEST_SKIP() << "there is no IPv6";
    const Pair pair(tcp::listen({.host = "::1"}));
    pair.near.write("six");
    pair.near.shutdown();
    EXPECT_EQ(pair.far.read_all(), "six");
    const tcp::Listener listener = tcp::listen({.host = "::1"});
    EXPECT_EQ(tcp::connect("localhost", listener.port()).peer(), listener.address());
  });
}

TEST(Connect, PassesOverAddressesThatRefuseOrNeverAnswer) {
  on_loops(1, [] {
    // With a full backlog, the kernel ignores whoever connects.
    const tcp::Listener silent = tcp::listen({.backlog = 0});
    const tcp::Stream queued = tcp::connect(silent.address());
    const tcp::Listener live = tcp::listen();
    const Address refusing("127.0.0.2", live.port());
    const auto before = open_descriptors();
    EXPECT_EQ(tcp::connect(std::vector{refusing, silent.address(), refusing, live.address()}).peer(),
              live.address());
    EXPECT_FALSE(finishes_in(10ms, [&] { tcp::connect(std::vector{refusing, silent.address()}); }));
    await([&] { return open_descriptors() == before; });
  });
}

}  // namespace
}  // namespace weft::test
