// Calls that are cancelled, share a connection, stream or are traced.
#include <csignal>
#include <set>

#include <weft/ext/at_exit.hpp>
#include <weft/ext/span_queue.hpp>
#include <weft/io/tcp.hpp>
#include <weft/scope.hpp>

#include "rig.hpp"

namespace weft::test {
namespace {

TEST(PostgresCancel, StopsTheStatementOnTheServerAndKeepsTheConnection) {
  with_database({.connections = 1}, [](const Database& database) {
    database.query("create table t (a int)");
    const int backend = backend_of(database);
    const auto slow = [](const postgres::Executor& on) {
      on.query("insert into t select 1 from pg_sleep(600)");
    };
    for (const bool in_transaction : {false, true}) {
      const Task<> task = spawn([&] { in_transaction ? database.transaction(slow) : slow(database); });
      await_running("insert", 1);
      task.cancel();
      task.wait();
      EXPECT_EQ(task.state(), FutureState::cancelled);
      await_running("insert", 0);
    }
    EXPECT_EQ(backend_of(database), backend);
    EXPECT_EQ(rows_in_t(database), 0);
  });
}

TEST(PostgresCancel, ADeadlineEndsTheWaitForAServerThatHangs) {
  with_database({.connections = 1}, [](const Database& database) {
    database.query("create table t (a int)");
    const auto carry_on_after_a_timeout = [](const Transaction& open) {
      const int backend = backend_of(open);
      ASSERT_EQ(kill(backend, SIGSTOP), 0);
      const ext::AtExit resume([backend] { kill(backend, SIGCONT); });
      EXPECT_THROW(with_timeout(200ms, [&] { open.query("insert into t values (1)"); }), TimedOut);
    };
    EXPECT_EQ(sqlstate_of([&] { database.transaction(carry_on_after_a_timeout); }), "25P02");
    EXPECT_EQ(rows_in_t(database), 0);
  });
}

TEST(PostgresCancel, FailsNobodyElse) {
  with_database({.connections = 2}, [](const Database& database) {
    database.query("create table t (a int)");
    database.query(
        "create function put(a int, pause float8) returns int language sql as "
        "'insert into t values (a); select a from pg_sleep(pause)'");
    std::vector<Task<>> tasks;
    tasks.reserve(20);
    for (int i = 0; i < 20; ++i) {
      tasks.push_back(spawn_on(i % 2, [&, i] {
        for (int a = i * 20; a < i * 20 + 20; ++a) {
          const auto put = [&](double pause) {
            return database.query("select put($1, $2)", a, pause).one<int>();
          };
          if (i >= 4) {
            EXPECT_EQ(put(0), a);
          } else {
            thrown_by([&] { with_timeout(a * 50us, [&] { put(a % 20 == 19 ? 600 : 0.001); }); });
          }
        }
      }));
    }
    for (const Task<>& task : tasks) task.get();
    EXPECT_EQ(database.query("select from t where a >= 80").size(), 320U);
    await_running("select put", 0);
  });
}

TEST(PostgresSharing, QuickSelectsShareAConnectionBesideIdleOnesAndSlowerOnesDoNot) {
  with_database({.connections = 3}, [](const Database& database) {
    const auto backends_of = [&](const char* sql) {
      std::set<int> backends;
      scope([&](Scope& tasks) {
        for (int i = 0; i < 3; ++i) tasks.spawn([&] { backends.insert(database.query(sql).one<int>()); });
      });
      return backends.size();
    };
    const char* const slower = "select pg_backend_pid() from pg_sleep(0.002)";
    wait_until([&] { return backends_of(slower) == 3; });
    for (int round = 0; round < 10; ++round) EXPECT_GT(backends_of(slower), 1);
    wait_until([&] { return backends_of("select pg_backend_pid()") == 1; });
  });
}

TEST(PostgresSharing, ASelectThatTurnsSlowHoldsUpNobodyAndTakesEffectOnce) {
  with_database({}, [](const Database& locker) {
    locker.query("create table t (a int)");
    // Until the slow one has had others behind it, which needs a machine that is quick for a moment.
    wait_until([&] {
      locker.run(postgres::Pipeline().add("delete from t").add("create sequence runs"));
      const Database database(url() + "?options=-c%20synchronous_commit%3Doff", {.connections = 2});
      const auto put = [&](int key) {
        database.query(
            "with put as (insert into t values ($1)) "
            "select case when $1 = 1 then nextval('runs') end, pg_advisory_xact_lock_shared($1)",
            key);
      };
      const auto put_many = [&] {
        scope([&](Scope& tasks) {
          for (int i = 0; i < 20; ++i) tasks.spawn([&] { put(0); });
        });
      };
      database.transaction([&](const Transaction&) { backend_of(database); });  // Opens both connections.
      put_many();
      Task<> slow;
      locker.transaction([&](const Transaction& open) {
        open.query("select pg_advisory_xact_lock(1)");
        slow = spawn([&] { put(1); });
        put_many();
      });
      slow.get();
      EXPECT_EQ(rows_in_t(locker), 41);
      const int runs = locker.query("select last_value from runs").one<int>();
      locker.query("drop sequence runs");
      return runs == 2;
    });
  });
}

TEST(PostgresFlows, AStreamFetchesOnlyWhatIsRead) {
  with_database({.connections = 1, .max_result = 4'000'000}, [](const Database& database) {
    const char* const endless = "select generate_series(1, $1::int8)";
    EXPECT_EQ(database.stream<int>(endless, std::int64_t{1} << 60).take(5000).to_vector().back(), 5000);
    const char* const large = "select repeat('x', 10000) from generate_series(1, 3000)";
    EXPECT_EQ(sqlstate_of([&] { database.query(large); }), "54000");
    EXPECT_EQ(database.stream<std::string>(large).count(), 3000U);
    EXPECT_EQ(sqlstate_of([&] { database.stream<int>("select 1 / (99 - generate_series(1, 99))").count(); }),
              "22012");

    database.query("create table t (a int)");
    database.transaction([&](const Transaction& open) {
      open.stream<int>(endless, 1000).take(30).for_each([&](int a) {
        open.query("insert into t values ($1)", a);
      });
    });
    EXPECT_EQ(rows_in_t(database), 30);
  });
}

TEST(PostgresFlows, ListeningGoesOnAfterALostConnection) {
  with_database({}, [](const Database& database) {
    const std::string channel = "Odd \"name\"; --";
    int starts = 0;
    const auto notifications = database.listen({channel}, [&] {
      database.query("select pg_notify($1, n::text) from generate_series(1, $2) n", channel, ++starts * 1000);
    });
    int expected = 0;
    notifications.take(3000).for_each([&](const postgres::Notification& notification) {
      EXPECT_EQ(notification.channel, channel);
      EXPECT_EQ(notification.payload, std::to_string(++expected));
      if (starts > 1 || expected < 1000) return;
      expected = 0;
      database.query("select pg_terminate_backend(pid) from pg_stat_activity where query ^@ 'listen'");
    });
    EXPECT_EQ(starts, 2);
    EXPECT_THROW(static_cast<void>(database.listen({std::string(64, 'x')})), std::invalid_argument);
  });
}

TEST(PostgresFlows, ADeadlineEndsTheWaitToListen) {
  run([] {
    const tcp::Listener silent = tcp::listen();
    const Database database("postgres://u@" + silent.address().text() + "?connect_timeout=60");
    const TimePoint start = now();
    EXPECT_THROW(with_timeout(50ms, [&] { database.listen({"news"}).first(); }), TimedOut);
    EXPECT_LT(now() - start, 30s);
  });
}

TEST(PostgresInspection, CallsHaveSpansWithoutTheirParameters) {
  with_database({}, [](const Database& database) {
    const double errors = total_of("weft_postgres_errors_total");
    ext::SpanQueue queue({1, true, 1000, 1 << 20, 1000});
    EXPECT_EQ(sqlstate_of([&] { database.query("select $1::int", "secret"); }), "22P02");
    const std::string spans = queue.take().spans;
    for (const char* part : {"SELECT", "select $1::int", "postgresql", "22P02"})
      EXPECT_PRED2(contains, spans, part);
    EXPECT_FALSE(contains(spans, "secret"));
    EXPECT_EQ(total_of("weft_postgres_errors_total"), errors + 1);
  });
}

}  // namespace
}  // namespace weft::test
