// The embedded store's file.
#include <sqlite3.h>

#include <csignal>
#include <fstream>
#include <ranges>

#include <weft/flow.hpp>
#include <weft/map_concurrent.hpp>

#include "entities/entities.hpp"

namespace weft::test {
namespace {

/// Runs the statements as another program would, and gives the last value.
std::string sql(const std::filesystem::path& file, const std::string& statements) {
  std::filesystem::create_directories(file.parent_path());
  sqlite3* database = nullptr;
  sqlite3_open(file.c_str(), &database);
  std::string last;
  const auto note = [](void* into, int /*columns*/, char** values, char** /*names*/) {
    *static_cast<std::string*>(into) = values[0];
    return 0;
  };
  EXPECT_EQ(sqlite3_exec(database, statements.c_str(), note, &last, nullptr), SQLITE_OK)
      << sqlite3_errmsg(database);
  sqlite3_close(database);
  return last;
}

TEST(Sqlite, DamageStopsOneKeyWhichCanBeErased) {
  for (const char* damage :
       {"UPDATE log SET lines = replace(lines, '7', '8') WHERE offset = 2",
        "DELETE FROM log WHERE offset = 2", "UPDATE log SET previous = 0 WHERE offset = 2"}) {
    const Scratch scratch;
    run({.loops = 1}, [&] {
      if (Host host(scratch.file); true) {
        const auto accounts = host.open<Account>("account");
        for (const char* key : {"bad", "bad", "bad", "good"}) accounts[key].ask(Add{7});
      }
      sql(scratch.file, damage);
      Host host(scratch.file);
      const auto accounts = host.open<Account>("account");
      EXPECT_EQ(thrown_by([&] { accounts["bad"].ask(Add{1}); }),
                "the history of account \"bad\" cannot be read: record 2 is missing or damaged");
      EXPECT_EQ(accounts["good"].ask(Add{1}), 8);
      accounts["bad"].erase();
      EXPECT_EQ(accounts["bad"].ask(Add{1}), 1);
      EXPECT_EQ(accounts.events({.follow = false}).to_vector().size(), 3);
    });
  }
}

TEST(Sqlite, KeepsInTheOutboxOnlyWhatACorruptKeyHasYetToTake) {
  const Reports reports;
  const Scratch scratch;
  run({.loops = 1}, [&] {
    if (Host host(scratch.file); true) host.open<Account>("account")["bad"].ask(Add{7});
    sql(scratch.file, "UPDATE log SET crc = 0");
    Host host(scratch.file);
    const auto accounts = host.open<Account>("account");
    accounts["a"].ask(Add{100});
    accounts["a"].ask(Transfer{"bad", 1});
    for (long sent = 1; sent <= 10; ++sent) {
      accounts["a"].ask(Transfer{"good", 1});
      EXPECT_TRUE(eventually([&] { return accounts["good"].ask(Get{}) == sent; }));
    }
  });
  // The host may have closed before it had noted the last.
  EXPECT_EQ(sql(scratch.file, "SELECT count(*) FROM outbox WHERE offset < (SELECT max(offset) - 1 FROM log)"),
            "1");
}

TEST(Sqlite, RefusesAFileThatIsNotItsOwnAndLeavesItAlone) {
  const Scratch scratch;
  run({.loops = 1}, [&] {
    sql(scratch.file, "CREATE TABLE theirs(x)");
    EXPECT_TRUE(
        contains(thrown_by([&] { Host{scratch.file}; }), "store.db: it is a database of another program"));
    EXPECT_EQ(sql(scratch.file, "PRAGMA journal_mode"), "delete");
    std::ofstream(scratch.file) << std::string(5000, 'x');
    EXPECT_TRUE(contains(thrown_by([&] { Host{scratch.file}; }), "not a database"));
    Host{scratch.folder}.close();
    sql(scratch.folder / "entities.db", "PRAGMA user_version = 2");
    EXPECT_TRUE(contains(thrown_by([&] { Host{scratch.folder}; }), "format version 2, from a later release"));
  });
  in_order([&] { EXPECT_THROW(Host{scratch.file}, std::logic_error); });
}

TEST(Sqlite, KeepsOnlyWhatIsNeededAndNeverUsesAnOffsetAgain) {
  const Scratch scratch;
  run({.loops = 2}, [&] {
    std::uint64_t erased_offset = 0;
    if (Host host(scratch.file); true) {
      const auto counters = host.open<Counter>("counter");
      map_concurrent(std::views::iota(0, 20'000), 100, [&](int i) { counters[i % 10].ask(Add{1}); });
      const auto account = host.open<Account>("account")["a"];
      account.ask(Add{1});
      erased_offset = account.events({.follow = false}).to_vector().at(0).offset;
      account.erase();
    }
    EXPECT_LT(std::stoi(sql(scratch.file, "SELECT sum(length(lines)) FROM log")), 10 * 4500);
    EXPECT_EQ(sql(scratch.file,
                  "SELECT count(*) FROM (SELECT kind FROM log UNION ALL SELECT kind FROM heads UNION ALL "
                  "SELECT kind FROM snapshots) WHERE kind = 'account'"),
              "0");
    Host host(scratch.file);
    EXPECT_EQ(host.open<Counter>("counter")[3].ask(Get{}), 2000);
    const auto account = host.open<Account>("account")["a"];
    account.ask(Add{1});
    EXPECT_GT(account.events({.follow = false}).to_vector().at(0).offset, erased_offset);
  });
}

TEST(Sqlite, ManyKeysPassThroughFewActiveOnes) {
  const Scratch scratch;
  run({.loops = 2}, [&] {
    for (long life = 1; life <= 2; ++life) {
      Host host(scratch.file);
      const auto accounts = host.open<Account>("account", {.max_active = 100});
      map_concurrent(std::views::iota(0, 6000), 200,
                     [&](int key) { EXPECT_EQ(accounts[key].ask(Add{1}), life); });
      EXPECT_EQ(accounts.keys().to_vector().size(), 6000);
    }
  });
}

TEST(Sqlite, AFullDiskFailsWritesUntilThereIsRoom) {
  const Scratch scratch;
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const auto previous = std::signal(SIGXFSZ, SIG_IGN);
  run({.loops = 2}, [&] {
    std::array<long, 20> acknowledged{};
    const auto expect_acknowledged = [&](const entities::Entities<Account>& accounts) {
      for (std::size_t key = 0; key < 20; ++key) EXPECT_EQ(accounts[key].ask(Get{}), acknowledged[key]);
    };
    if (Host host(scratch.file); true) {
      const auto accounts = host.open<Account>("account");
      const rlimit small{150'000, usual.rlim_max};
      setrlimit(RLIMIT_FSIZE, &small);
      int failures = 0;
      map_concurrent(std::views::iota(0, 2000), 50, [&](int i) {
        try {
          accounts[i % 20].ask(Add{1});
          ++acknowledged[i % 20];
        } catch (const entities::StoreError&) {
          ++failures;
        }
      });
      expect_acknowledged(accounts);
      setrlimit(RLIMIT_FSIZE, &usual);
      EXPECT_GT(failures, 0);
      EXPECT_EQ(accounts[0].ask(Add{1}), ++acknowledged[0]);
    }
    Host host(scratch.file);
    expect_acknowledged(host.open<Account>("account"));
  });
  static_cast<void>(std::signal(SIGXFSZ, previous));
}

// The first release of the format wrote this store. Its times have been moved to 2023, so that its reminder
// is due.
TEST(Sqlite, OpensFormatVersion1Whole) {
  const Scratch scratch;
  std::ifstream dump(WEFT_STORES "/version-1.sql");
  sql(scratch.file, std::string(std::istreambuf_iterator<char>(dump), {}));
  run({.loops = 1}, [&] {
    Host host(scratch.file);
    const auto accounts = host.open<Account>("account");
    EXPECT_EQ(host.open<Counter>("counter")["c"].ask(Get{}), 42);
    EXPECT_EQ(accounts["long"].ask(Get{}), 200);
    EXPECT_EQ(accounts["long"].events({.follow = false}).to_vector().size(), 200);
    EXPECT_EQ(accounts["payer"].ask(Add{50}, {.request_id = "first"}), 50);
    EXPECT_EQ(accounts["payer"].ask(Get{}), 43);
    EXPECT_TRUE(eventually([&] { return accounts["payee"].ask(Get{}) == 7; }));
    EXPECT_TRUE(eventually([&] { return accounts["reminded"].ask(Get{}) == 9; }));
    EXPECT_EQ(accounts.keys().to_vector(), (Lines{"long", "payee", "payer", "reminded"}));
  });
}

}  // namespace
}  // namespace weft::test
