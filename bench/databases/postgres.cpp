// Queries by primary key, from an HTTP server and by hand.
//
//     bench-postgres server                         starts PostgreSQL with a table, and prints its URL
//     bench-postgres http URL PORT                  serves /queries/N, and /plain/N without the database
//     bench-postgres bare|corked URL N REQUESTS     prints the CPU seconds of one request's N queries
#include <libpq-fe.h>
#include <netinet/tcp.h>

#include <array>
#include <charconv>
#include <memory>
#include <random>

#include <weft/http.hpp>
#include <weft/postgres.hpp>
#include <weft/runtime.hpp>

#include "../../examples/servers/servers.hpp"
#include "common.hpp"

namespace {

namespace postgres = weft::postgres;

constexpr int table_size = 10'000;
constexpr const char* select_world = "select id, number from world where id = $1";

struct World {
  int id = 0;
  int number = 0;
};
BOOST_DESCRIBE_STRUCT(World, (), (id, number))

int random_id() {
  static std::minstd_rand random;
  return static_cast<int>(random() % table_size) + 1;
}

void run_server() {
  const PostgresServer server;
  postgres::Database(server.url())
      .run(postgres::Pipeline()
               .add("create table world as select id, id + 1 number from generate_series(1, " +
                    std::to_string(table_size) + ") id")
               .add("alter table world add primary key (id)")
               .add("analyze world"));
  announce(server.url());
}

/// The answer to each request is the number of its rows that were right.
void serve(const std::string& url, std::uint16_t port) {
  const postgres::Database database(url);
  weft::http::Router routes;
  routes.get("/plain/{n}",
             [](weft::http::Request& request) { return std::to_string(request.param<int>("n")); });
  routes.get("/queries/{n}", [&](weft::http::Request& request) {
    postgres::Pipeline queries;
    for (int n = request.param<int>("n"); n > 0; --n) queries.add(select_world, random_id());
    int right = 0;
    for (const postgres::Result& result : database.run(std::move(queries))) {
      const auto world = result.one<World>();
      right += world.number - world.id;
    }
    return std::to_string(right);
  });
  weft::http::listen({.port = port}, routes).join();
}

/// One connection sends the queries of 128 requests, with a sync after each request, and then reads them all.
void by_hand(const std::string& url, int queries, int requests, bool corked) {
  constexpr int in_flight = 128;
  const std::unique_ptr<PGconn, void (*)(PGconn*)> owned(PQconnectdb(url.c_str()), PQfinish);
  PGconn* const connection = owned.get();
  PQclear(PQprepare(connection, "s", select_world, 0, nullptr));
  require(PQenterPipelineMode(connection) == 1, "cannot connect");
  const auto cork = [&](int value) {
    if (corked) setsockopt(PQsocket(connection), IPPROTO_TCP, TCP_CORK, &value, sizeof value);
  };
  const auto number_in = [](const PGresult* result, int column) {
    const char* text = PQgetvalue(result, 0, column);
    int value = 0;
    std::from_chars(text, text + PQgetlength(result, 0, column), value);
    return value;
  };
  const double start = cpu_seconds();
  int done = 0;
  for (; done < requests; done += in_flight) {
    cork(1);
    for (int query = 1; query <= in_flight * queries; ++query) {
      std::array<char, 16> id{};
      std::to_chars(id.begin(), id.end(), random_id());
      const char* value = id.data();
      PQsendQueryPrepared(connection, "s", 1, &value, nullptr, nullptr, 0);
      if (query % queries == 0) PQpipelineSync(connection);
    }
    cork(0);
    for (int query = 1; query <= in_flight * queries; ++query) {
      PGresult* const result = PQgetResult(connection);
      require(PQntuples(result) == 1 && number_in(result, 1) - number_in(result, 0) == 1, "a wrong row");
      PQclear(result);
      PQgetResult(connection);
      if (query % queries == 0) PQclear(PQgetResult(connection));
    }
  }
  std::printf("%g\n", (cpu_seconds() - start) / done);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "server") {
    weft::run(run_server);
  } else if (words[0] == "http") {
    weft::run([&] { serve(words.at(1), static_cast<std::uint16_t>(std::stoi(words.at(2)))); });
  } else {
    by_hand(words.at(1), std::stoi(words.at(2)), std::stoi(words.at(3)), words[0] == "corked");
  }
}
