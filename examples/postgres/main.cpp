// Queries PostgreSQL through libpq from tasks that share four connections. It changes nothing in the
// database.
//
//     example-postgres "host=localhost dbname=test"
#include <cstdio>
#include <set>

#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "database.hpp"

using namespace std::chrono_literals;

namespace {

void expect(bool holds, const std::string& claim) {
  if (!holds) throw std::runtime_error("it is not true that " + claim);
  std::puts(claim.c_str());
}

void share_connections(const Database& database) {
  std::set<std::string> sessions;
  int sum = 0;
  weft::scope([&](weft::Scope& tasks) {
    for (int n = 1; n <= 100; ++n) {
      tasks.spawn([&, n] {
        const Rows rows = database.query("select $1::int * 2, pg_backend_pid()", {std::to_string(n)});
        sum += std::stoi(*rows[0][0]);
        sessions.insert(*rows[0][1]);
      });
    }
  });
  expect(sum == 10100 && sessions.size() <= 4, "a hundred queries shared four connections");

  const std::string large(4'000'000, '\'');
  expect(database.query("select $1::text, null", {large}) == Rows{{large, std::nullopt}},
         "4 MB went there and back");
}

void cancel_a_query(const Database& database) {
  const std::string slow = "select pg_sleep(600)";
  const auto await_running = [&](std::size_t count) {
    const char* sql = "select from pg_stat_activity where query = $1 and state = 'active'";
    while (database.query(sql, {slow}).size() != count) weft::sleep_for(5ms);
  };
  weft::Task<Rows> task = weft::spawn([&] { return database.query(slow); });
  await_running(1);
  task.cancel();
  task.wait();
  weft::with_timeout(60s, [&] { await_running(0); });
  expect(task.state() == weft::FutureState::cancelled, "a cancelled query stopped on the server");
}

void survive_failures(const Database& database) {
  int failures = 0;
  for (const char* sql : {"select 1 / 0", "select pg_terminate_backend(pg_backend_pid())"}) {
    try {
      database.query(sql);
    } catch (const std::runtime_error&) {
      ++failures;
    }
  }
  expect(failures == 2 && database.query("select 1") == Rows{{"1"}},
         "the pool outlived an error and a lost connection");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    weft::run([&] {
      const Database database(argc > 1 ? argv[1] : "", 4);
      share_connections(database);
      cancel_a_query(database);
      survive_failures(database);
    });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
