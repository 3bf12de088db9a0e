// Entities on the embedded store, beside SQLite used by hand and a plain actor. Prints the seconds of one
// operation, a checksum and the peak memory.
#include <sqlite3.h>
#include <sys/resource.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <ranges>
#include <string>
#include <vector>

#include <weft/actor.hpp>
#include <weft/entities.hpp>
#include <weft/map_concurrent.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

namespace {

using namespace weft;  // NOLINT(google-build-using-namespace)

struct Deposit {
  long amount = 0;
};
BOOST_DESCRIBE_STRUCT(Deposit, (), (amount))

/// A deposit of one, with a text.
struct Note {
  std::string text = std::string(4096, 'x');
};
BOOST_DESCRIBE_STRUCT(Note, (), (text))

struct Transfer {
  std::string to;
};
BOOST_DESCRIBE_STRUCT(Transfer, (), (to))

struct Balance {};

struct Account {
  using Events = std::variant<Deposit, Note>;
  long state = 0;

  void apply(Deposit deposit) { state += deposit.amount; }
  void apply(const Note& /*note*/) { ++state; }
  void handle(const Note& note) { entities::persist(this, note); }
  void handle(Deposit deposit) { entities::persist(this, deposit); }
  void handle(const Transfer& transfer) const { entities::all<Account>()[transfer.to].send(Deposit{1}); }
  long handle(Balance /*balance*/) const { return state; }
};

struct Case {
  std::string name;
  long keys;
  long count;
  std::filesystem::path file;
};

struct Result {
  double seconds;
  long checksum;
};

double seconds_of(auto work) {
  const TimePoint start = now();
  work();
  return std::chrono::duration<double>(now() - start).count();
}

/// Inserts each event into a table with no index, with the same guarantee, `batch` to a transaction.
Result by_hand(const Case& each, long batch) {
  sqlite3* database = nullptr;
  sqlite3_open(each.file.c_str(), &database);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> closing(database, sqlite3_close_v2);
  const auto expect = [&](bool ok) { ok ? void() : throw std::runtime_error(sqlite3_errmsg(database)); };
  const auto execute = [&](const char* sql) {
    expect(sqlite3_exec(database, sql, nullptr, nullptr, nullptr) == SQLITE_OK);
  };
  execute(
      "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
      "CREATE TABLE events(key TEXT, number INTEGER, event TEXT)");
  sqlite3_stmt* insert = nullptr;
  expect(sqlite3_prepare_v2(database, "INSERT INTO events VALUES(?, ?, ?)", -1, &insert, nullptr) ==
         SQLITE_OK);
  const double seconds = seconds_of([&] {
    for (long done = 0; done < each.count;) {
      execute("BEGIN");
      for (const long end = std::min(done + batch, each.count); done < end; ++done) {
        const std::string key = std::to_string(done % each.keys);
        const Bytes event = each.name == "write" ? json::write(Deposit{1}) : json::write(Note{});
        sqlite3_bind_text(insert, 1, key.c_str(), -1, SQLITE_STATIC);
        sqlite3_bind_int64(insert, 2, done / each.keys);
        sqlite3_bind_text(insert, 3, event.data(), static_cast<int>(event.size()), SQLITE_STATIC);
        expect(sqlite3_step(insert) == SQLITE_DONE);
        sqlite3_reset(insert);
      }
      execute("COMMIT");
    }
  });
  sqlite3_finalize(insert);
  return {seconds, sqlite3_total_changes(database) / each.count};
}

Result reading(const Case& each, auto read) {
  long total = 0;
  const double seconds = seconds_of([&] {
    for (long i = 0; i < each.count; ++i) total += read(i % each.keys);
  });
  return {seconds, total / each.count};
}

Result with_actors(const Case& each) {
  const Registry<std::string, Account> registry;
  std::vector<std::string> keys;
  std::vector<ActorRef<Account>> actors;
  actors.reserve(each.keys);
  for (long key = 0; key < each.keys; ++key)
    actors.push_back(registry.get_or_spawn(keys.emplace_back(std::to_string(key)), 1L));
  if (each.name == "read") return reading(each, [&](long key) { return actors[key].ask(Balance{}); });
  return reading(each, [&](long key) { return registry.get_or_spawn(keys[key]).ask(Balance{}); });
}

Result with_entities(const Case& each) {
  entities::Host host(each.file);
  const auto accounts = host.open<Account>(
      "account", each.name == "churn" ? entities::Options{.max_active = 10'000} : entities::Options{});
  if (each.name == "churn") {
    const double seconds = seconds_of([&] {
      map_concurrent(std::views::iota(0L, each.count), each.keys,
                     [&](long key) { accounts[key].ask(Deposit{1}); });
    });
    return {seconds, accounts[each.count / 2].ask(Balance{})};
  }
  std::vector<std::string> keys;
  std::vector<entities::Ref<Account>> refs;
  refs.reserve(each.keys);
  for (long key = 0; key < each.keys; ++key) refs.push_back(accounts[keys.emplace_back(std::to_string(key))]);
  const auto for_each_key = [&](auto work) {
    map_concurrent(std::views::iota(0L, each.keys), each.keys, work);
  };
  for_each_key([&](long key) { refs[key].ask(Deposit{1}); });
  if (each.name == "read") return reading(each, [&](long key) { return refs[key].ask(Balance{}); });
  if (each.name == "lookup")
    return reading(each, [&](long key) { return accounts[keys[key]].ask(Balance{}); });

  const long rounds = each.count / each.keys;
  const double seconds = seconds_of([&] {
    for_each_key([&](long key) {
      for (long round = 0; round < rounds; ++round) {
        const auto account = accounts[keys[key]];
        each.name == "write"      ? account.ask(Deposit{1})
        : each.name == "transfer" ? account.ask(Transfer{keys[(key + 1) % each.keys]})
                                  : account.ask(Note{});
      }
    });
    for (const auto& account : refs) {
      while (account.ask(Balance{}) <= rounds) sleep_for(std::chrono::milliseconds(1));
    }
  });
  return {seconds, (refs.back().ask(Balance{}) - 1) / rounds};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6)
    throw std::invalid_argument(
        "usage: weft|actor|single|batched write|write-4KiB|transfer|read|lookup|churn KEYS COUNT FOLDER");
  const std::string program = argv[1];
  const auto folder = std::filesystem::path(argv[5]) / "entities";
  const Case each{argv[2], std::stol(argv[3]), std::stol(argv[4]), folder / "store.db"};
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  const Result result = program == "weft"    ? run([&] { return with_entities(each); })
                        : program == "actor" ? run([&] { return with_actors(each); })
                                             : by_hand(each, program == "batched" ? each.keys : 1);
  std::filesystem::remove_all(folder);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%g %ld %ld\n", result.seconds / static_cast<double>(each.count), result.checksum,
              usage.ru_maxrss);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-entities: %s\n", error.what());
  return 1;
}
