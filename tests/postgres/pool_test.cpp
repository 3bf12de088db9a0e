#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <set>

#include <weft/ext/at_exit.hpp>
#include <weft/ext/span_queue.hpp>
#include <weft/offload.hpp>
#include <weft/scope.hpp>

#include "rig.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

int rows_in_t(const Database& database) { return database.query("select count(*) from t").one<int>(); }
int backend_of(const postgres::Executor& on) { return on.query("select pg_backend_pid()").one<int>(); }

TEST(PostgresTransactions, CommitOnlyIfAllWentWell) {
  with_database({.connections = 1}, [](const Database& database) {
    database.query("create table t (a int unique deferrable initially deferred)");
    const auto inserting = [&](ext::FunctionRef<void(const Transaction&)> then) {
      return sqlstate_of([&] {
        database.transaction(
            [&](const Transaction& open) { open.query("insert into t values (1)"), then(open); });
      });
    };
    const auto failing = [](const Transaction& open) { open.query("select 1 / 0"); };
    EXPECT_EQ(inserting(failing), "22012");
    EXPECT_EQ(inserting([&](const Transaction& open) { sqlstate_of([&] { failing(open); }); }), "25P02");
    EXPECT_EQ(inserting([](const Transaction& open) { open.query("insert into t values (1)"); }), "23505");
    EXPECT_EQ(inserting([](const Transaction& open) { open.query("rollback"); }), "25P01");
    EXPECT_THROW(inserting([](const Transaction&) { throw std::domain_error(""); }), std::domain_error);
    EXPECT_THROW(with_timeout(20ms, [&] { inserting([](const Transaction&) { sleep_for(1h); }); }), TimedOut);
    EXPECT_EQ(
        sqlstate_of([&] { database.run(postgres::Pipeline().add("begin").add("insert into t values (1)")); }),
        "25001");
    EXPECT_EQ(sqlstate_of([&] {
                database.transaction([](const Transaction& open) { open.query("delete from t"); },
                                     {.read_only = true});
              }),
              "25006");
    EXPECT_EQ(rows_in_t(database), 0);

    std::optional<Transaction> kept;
    EXPECT_EQ(inserting([&](const Transaction& open) {
                kept = open;
                open.query("savepoint s");
                sqlstate_of([&] { failing(open); });
                open.query("rollback to s");
              }),
              "none");
    EXPECT_EQ(sqlstate_of([&] { kept->query("delete from t"); }), "25P01");
    EXPECT_EQ(rows_in_t(database), 1);
  });
}

TEST(PostgresTransactions, ALostCommitIsReportedAsUnknown) {
  with_database({}, [](const Database& database) {
    database.query("create table t (a int)");
    database.query(
        "create function die() returns trigger language plpgsql as "
        "'begin perform pg_terminate_backend(pg_backend_pid()), pg_sleep(60); end'");
    database.query(
        "create constraint trigger die after insert on t initially deferred for each row execute function "
        "die()");
    EXPECT_EQ(sqlstate_of([&] {
                database.transaction([](const Transaction& open) { open.query("insert into t values (1)"); });
              }),
              "08007");
  });
}

TEST(PostgresPool, ServesAllLoopsAndThreadsWithinItsLimit) {
  with_database({.connections = 3}, [](const Database& database) {
    const auto ask = [&](int n) {
      const auto [twice, backend] =
          database.query("select $1::int * 2, pg_backend_pid()", n).one<std::pair<int, int>>();
      EXPECT_EQ(twice, 2 * n);
      if (n % 50 == 0) {
        EXPECT_EQ(sqlstate_of([&] { database.query("select $1::int * 2, pg_backend_pid()", "x"); }), "22P02");
      }
      return backend;
    };
    std::vector<Task<int>> tasks;
    for (int n = 0; n < 1000; ++n)
      tasks.push_back(
          spawn_on(n % 2, [&, n] { return n % 100 == 1 ? blocking([&] { return ask(n); }) : ask(n); }));
    std::set<int> backends;
    for (const Task<int>& task : tasks) backends.insert(task.get());
    EXPECT_LE(backends.size(), 3U);
  });
}

TEST(PostgresPool, SpeaksTls) {
  with_database({}, [](const Database& admin) {
    const Issued issued = Authority().issue();
    const auto folder = admin.query("show data_directory").one<std::string>();
    for (const auto& [name, text] : {std::pair("/server.crt", issued.chain), {"/server.key", issued.key}}) {
      const auto object = admin.query("select lo_from_bytea(0, $1)", text).one<unsigned>();
      admin.query("select lo_export($1, $2)", object, folder + name);
      ASSERT_EQ(chmod((folder + name).c_str(), 0600), 0);
    }
    const auto configure = [&](const char* sql) { admin.query(sql), admin.query("select pg_reload_conf()"); };
    configure("alter system set ssl = on");
    const Database database(url() + "?sslmode=require");
    wait_until([&] { return sqlstate_of([&] { backend_of(database); }) == "none"; });
    configure("alter system reset ssl");
    const std::string large(2'000'000, 'x');
    EXPECT_TRUE(database.query("select $1", large).one<std::string>() == large);
  });
}

TEST(PostgresPool, WaitingForAConnectionEnds) {
  with_database({}, [](const Database&) {
    const Database database(url(), {.connections = 1, .wait_timeout = 50ms});
    wait_until([&] {
      std::string inner;
      sqlstate_of([&] {
        database.transaction([&](const Transaction&) { inner = sqlstate_of([&] { backend_of(database); }); });
      });
      return inner == "53300";
    });
    EXPECT_EQ(sqlstate_of([] { Database(url() + "_none").query("select"); }), "08001");
    const std::string refusal = thrown_by([] { Database("postgres://u:se%cret@127.0.0.1"); });
    EXPECT_TRUE(contains(refusal, "percent") && !contains(refusal, "cret")) << refusal;
  });
}

TEST(PostgresPool, ExpiresAndChecksConnections) {
  with_database({.connections = 1}, [](const Database& observer) {
    const auto await_end = [&](int backend) {
      wait_until(
          [&] { return observer.query("select from pg_stat_activity where pid = $1", backend).empty(); });
    };
    const Database idle(url(), {.idle_timeout = 10ms});
    await_end(backend_of(idle));
    const Database aging(url(), {.max_lifetime = 10ms});
    wait_until([&, first = backend_of(aging)] { return backend_of(aging) != first; });
    const int dropped = backend_of(Database(url()));
    await_end(dropped);

    const Database database(url());
    const int ended = backend_of(database);
    observer.query("select pg_terminate_backend($1)", ended);
    await_end(ended);
    EXPECT_NE(backend_of(database), ended);
  });
}

TEST(PostgresPool, NeitherKeepsItsRuntimeAliveNorLeavesAStatementRunning) {
  const Database database = run([] {
    const Database made(url());
    backend_of(made);
    return made;
  });
  EXPECT_THROW(backend_of(database), RuntimeStopped);
  EXPECT_EQ(total_of("weft_postgres_connections"), 0);
  {
    Runtime runtime({.loops = 1});
    runtime.submit([] { sqlstate_of([] { Database(url()).query("select pg_sleep(600)"); }); });
    run([] { await_running("select pg_sleep", 1); });
  }
  run([] { await_running("select pg_sleep", 0); });
}

TEST(PostgresPool, SurvivesACrashUnderLoadAndRepeatsNoWrite) {
  with_database({}, [](const Database& database) {
    database.query("create table t (a int)");
    std::atomic<int> next = 0, stored = 0, failed = 0;
    std::atomic<bool> stop = false;
    std::vector<Task<std::vector<int>>> writers;
    for (int i = 0; i < 20; ++i) {
      writers.push_back(spawn_on(i % 2, [&, i] {
        std::vector<int> confirmed;
        while (!stop) {
          const int a = ++next;
          const auto insert = [a](const postgres::Executor& on) { on.query("insert into t values ($1)", a); };
          if (sqlstate_of([&] {
                backend_of(database), i < 10 ? insert(database) : database.transaction(insert);
              }) == "none") {
            confirmed.push_back(a), ++stored;
          } else {
            ++failed, sleep_for(10ms);
          }
        }
        return confirmed;
      }));
    }
    wait_until([&] { return stored > 100; });
    stop_server();
    wait_until([&] { return failed > 40; });
    start_server();
    EXPECT_EQ(sqlstate_of([&] { backend_of(database); }), "none");
    wait_until([&, goal = stored + 100] { return stored > goal; });
    stop = true;
    for (const auto& writer : writers) {
      const std::vector<int> confirmed = writer.get();
      EXPECT_EQ(database.query("select from t where a = any($1)", confirmed).size(), confirmed.size());
    }
    EXPECT_TRUE(database.query("select from t group by a having count(*) > 1").empty());
  });
}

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
    EXPECT_THROW(database.listen({std::string(64, 'x')}), std::invalid_argument);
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
