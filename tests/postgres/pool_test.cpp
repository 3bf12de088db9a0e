#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <set>
#include <thread>

#include <weft/event.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/io/tls.hpp>
#include <weft/offload.hpp>
#include <weft/scope.hpp>

#include "rig.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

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
    tasks.reserve(1000);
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

// A proxy's TLS records are larger than the server's own, and than the room that libpq makes for a read.
TEST(PostgresPool, ReadsAllOfALargeTlsRecord) {
  with_database({}, [](const Database& direct) {
    const auto port = direct.query("select inet_server_port()").one<std::uint16_t>();
    const tcp::Listener listener = tcp::listen();
    std::atomic<bool> logged_in = false;
    const Task<> proxy = spawn([&] {
      tcp::Stream plain = listener.accept();
      plain.read_exactly(8), plain.write("S");
      const tls::Stream client = tls::accept(std::move(plain), Authority().issue().credentials());
      const tcp::Stream server = tcp::connect("127.0.0.1", port);
      const Task<> up = spawn([&] {
        for (Bytes part; !(part = client.read()).empty();) server.write(part);
      });
      std::string answer;
      for (Bytes part; !(part = server.read()).empty();) {
        answer += part.view();
        if (!logged_in || answer.ends_with(std::string_view("Z\0\0\0\5I", 6)))
          client.write(std::exchange(answer, {}));
      }
    });
    const Database database(url() + "?sslmode=require&port=" + std::to_string(listener.address().port()),
                            {.connections = 1});
    backend_of(database);
    logged_in = true;
    for (std::size_t rows = 1; rows <= 40; ++rows) {
      const auto select = [&] {
        return database.query("select repeat('x', 5000) from generate_series(1, $1)", rows);
      };
      EXPECT_EQ(with_timeout(20s, select).size(), rows);
    }
  });
}

TEST(PostgresPool, SettingsReachNoOtherCaller) {
  with_database({.connections = 1}, [](const Database& database) {
    const auto state = [](const postgres::Executor& on) {
      return on
          .query(
              "select concat_ws(' ', pg_backend_pid(), session_user, current_user, "
              "current_setting('search_path'), current_setting('extra_float_digits'), "
              "(select count(*) from pg_listening_channels()))")
          .one<std::string>();
    };
    const std::string fresh = state(database);
    for (const char* sql : {"set search_path = other", "/**/ SET ROLE pg_monitor", "listen news",
                            "set session authorization pg_monitor"}) {
      EXPECT_EQ(sqlstate_of([&] { database.query(sql); }), "25P01") << sql;
      EXPECT_EQ(state(database), fresh) << sql;
      database.transaction([&](const Transaction& open) { open.query(sql); });
      EXPECT_EQ(state(database), fresh) << sql;
    }
    for (int i = 0; i < 3; ++i) {
      for (const char* sql :
           {"select SET_CONFIG('search_path', 'other', false)", "reset all", "discard all"}) {
        database.query(sql);
        EXPECT_EQ(state(database), fresh) << sql;
      }
    }
    database.transaction([&](const Transaction& open) {
      open.query("set search_path = other");
      EXPECT_PRED2(contains, state(open), "other");
    });
    const auto results = database.run(postgres::Pipeline().add("set role pg_monitor").add("select user"));
    EXPECT_EQ(results.back().one<std::string>(), "pg_monitor");
    EXPECT_EQ(state(database), fresh);
  });
}

TEST(PostgresPool, TakesAPastedUrlAndRepeatsNoPassword) {
  run([] {
    EXPECT_EQ(sqlstate_of([] { Database(' ' + url() + "\r\n").query("select"); }), "none");
    for (const char* settings : {"postgres://u:se%cret@127.0.0.1", "postgres://u:se@cret@127.0.0.1/d",
                                 "postgres://u:cret/s@127.0.0.1/d", "host=127.0.0.1 password=se cret",
                                 "host=127.0.0.1 password=se cret="}) {
      const std::string refusal = thrown_by([&] { const Database refused(settings); });
      EXPECT_TRUE(contains(refusal, "bad settings") && !contains(refusal, "cret")) << refusal;
    }
    EXPECT_PRED2(contains, thrown_by([] { const Database refused("hots=127.0.0.1"); }), "hots");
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
    EXPECT_PRED2(contains, thrown_by([] { Database("postgres://u:%zz@127.0.0.1"); }), "percent");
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

TEST(PostgresPool, SendsNoCallOnAConnectionThatTheServerHasJustEnded) {
  with_database({.connections = 1}, [](const Database& observer) {
    const Database database(url(), {.connections = 1});
    for (int round = 0, backend = backend_of(database); round < 100; ++round) {
      observer.query("select pg_terminate_backend($1)", backend);
      // With no pause, so that the next call may come before the loop has seen the server's last message.
      while (!observer.query("select from pg_stat_get_activity($1)", backend).empty()) {
      }
      const int ended = std::exchange(backend, backend_of(database));
      ASSERT_NE(backend, ended);
    }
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

TEST(PostgresPool, RepeatsItsRequestToCancelWhenItsRuntimeEnds) {
  {
    Runtime runtime({.loops = 1});
    runtime.submit([] {
      sqlstate_of([] {
        Database(url()).query(
            "do $$ begin perform pg_sleep(600); exception when query_canceled then perform pg_sleep(600); "
            "end $$");
      });
    });
    run([] { await_running("do $$", 1); });
  }
  run([] { await_running("do $$", 0); });
}

TEST(PostgresPool, AThreadThatQueriesOutlivesTheRuntime) {
  std::optional<Runtime> runtime(std::in_place, Options{.loops = 2});
  const Database database = runtime->block_on([] { return Database(url()); });
  std::string ending;
  std::thread caller([&] { ending = thrown_by([&] { database.query("select pg_sleep(600)"); }); });
  run([] { await_running("select pg_sleep", 1); });
  const Database busy = runtime->block_on([] { return Database(url(), {.connections = 1}); });
  std::atomic<int> answers = 0;
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([&] {
      EXPECT_PRED2(contains, thrown_by([&] {
                     for (;; ++answers) backend_of(busy);
                   }),
                   "runtime has stopped");
    });
  }
  wait_until([&] { return answers > 20; });
  runtime.reset();
  caller.join();
  EXPECT_PRED2(contains, ending, "runtime has stopped");
}

TEST(PostgresPool, ACleanupRunsAsTheRuntimeEnds) {
  for (const std::size_t loops : {1, 2}) {
    int cleaned = 0;
    Event ready;
    run({.loops = loops}, [&] {
      spawn([&cleaned, &ready, database = Database(url())] {
        const auto cleanup =
            defer([&] { cleaned = database.query("select 1 from pg_sleep(0.01)").one<int>(); });
        backend_of(database);
        ready.set();
        sleep_until(never);
      }).detach();
      ready.wait();
    });
    EXPECT_EQ(cleaned, 1);
  }
}

TEST(PostgresPool, SurvivesACrashUnderLoadAndRepeatsNoWrite) {
  with_database({}, [](const Database& database) {
    database.query("create table t (a int)");
    std::atomic<int> next = 0, stored = 0, failed = 0;
    std::atomic<bool> stop = false;
    std::vector<Task<std::vector<int>>> writers;
    writers.reserve(20);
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

}  // namespace
}  // namespace weft::test
