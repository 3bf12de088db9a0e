#include "rig.hpp"

#include "servers/servers.hpp"

namespace weft::test {
namespace {

struct Host {
  Host() {
    runtime.block_on([this] { server.emplace(); });
  }
  ~Host() {
    runtime.block_on([this] { server.reset(); });
  }

  Runtime runtime{{.loops = 1}};
  std::optional<PostgresServer> server;
};

Host* host = nullptr;

struct Environment : ::testing::Environment {
  void SetUp() override { host = new Host; }
  void TearDown() override { delete host; }
};
const auto* const environment = ::testing::AddGlobalTestEnvironment(new Environment);

}  // namespace

std::string url() { return host->server->url(); }
void stop_server() {
  host->runtime.block_on([] { host->server->stop(); });
}
void start_server() {
  host->runtime.block_on([] { host->server->start(); });
}

void with_database(const postgres::Options& options, ext::FunctionRef<void(const Database&)> body) {
  run({.loops = 2}, [&] {
    const Database database(url(), options);
    database.run(postgres::Pipeline().add("drop schema public cascade").add("create schema public"));
    with_timeout(120s, [&] { body(database); });
  });
}

std::string sqlstate_of(ext::FunctionRef<void()> body) try {
  body();
  return "none";
} catch (const postgres::Error& error) {
  return error.sqlstate;
}

void await_running(const std::string& sql, int count) {
  const Database observer(url());
  const char* const running = "select count(*) from pg_stat_activity where query ^@ $1 and state = 'active'";
  wait_until([&] { return observer.query(running, sql).one<int>() == count; });
}

}  // namespace weft::test
