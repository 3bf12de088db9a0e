// A JSON service for notes. Bearer tokens say who is asking, PostgreSQL keeps the notes, and Redis counts
// each user's requests for all copies of the service. It answers gRPC's health checks, and can export traces.
// What the command line does not name, it provides for itself: the two servers, and an issuer of tokens.
#include <strings.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <map>
#include <optional>
#include <string>

#include <weft/grpc/health.hpp>
#include <weft/http.hpp>
#include <weft/http/otlp.hpp>
#include <weft/http/tokens.hpp>
#include <weft/io/crypto.hpp>
#include <weft/log.hpp>
#include <weft/redis.hpp>

#include "../servers/servers.hpp"
#include "notes.hpp"

namespace {

using namespace std::chrono_literals;
namespace http = weft::http;
namespace postgres = weft::postgres;
namespace redis = weft::redis;
using http::Request;
using http::Response;

struct Settings {
  std::uint16_t port = 8080;
  std::string postgres;
  std::string redis;
  std::string issuer;
  std::string audience = "notes";
  std::map<std::string, std::string> fixed_tokens;  // By user.
  int quota = 6000;
  std::string collector;
};

Response problem(int status, const std::string& text) {
  return {status, weft::json::Object{{"error", text}}};
}

const weft::ContextKey<std::string> fixed_user;

/// Takes one of the command line's fixed tokens, or else a signed one.
http::Filter authenticate(const Settings& settings, const http::TokenVerifier& verifier) {
  return [&settings, signed_token = http::bearer_auth(verifier)](Request& request, http::Next next) {
    const std::string_view value = request.header("Authorization").value_or("");
    if (strcasecmp(std::string(value.substr(0, 7)).c_str(), "Bearer ") == 0) {
      const std::string_view given = value.substr(std::min(value.find_first_not_of(' ', 7), value.size()));
      for (const auto& [user, token] : settings.fixed_tokens) {
        if (weft::constant_time_equal(given, token)) return fixed_user.with(user, next);
      }
    }
    return signed_token(request, next);
  };
}

std::string_view current_user() {
  if (const std::string* user = fixed_user.get()) return *user;
  const std::string_view subject = http::current_claims().subject();
  return subject.empty() ? throw http::Error(403, "the token names no user") : subject;
}

/// Each user's first request starts a minute.
http::Filter limit_requests(const redis::Client& counts, int quota) {
  return [counts, quota](Request&, http::Next next) {
    const std::string key = "notes:requests:" + std::string(current_user());
    const auto replies =
        counts.transaction(redis::Pipeline().add("SET", key, 0, "EX", 60, "NX").add("INCR", key));
    if (replies[1].integer <= quota) return next();
    return problem(429, "too many requests in one minute").set_header("Retry-After", "60");
  };
}

Draft read_draft(const Request& request) {
  auto draft = request.json<Draft>();
  if (draft.title.empty()) throw http::Error(422, "title is empty");
  return draft;
}

http::Router note_routes(const postgres::Database& database) {
  const auto mine = [&database] { return Notes{database, current_user()}; };
  http::Router routes;
  routes.get("/", [mine](Request& r) { return mine().find(r.query<Search>({.allow_missing = true})); });
  routes.post("/", [mine](Request& r) {
    const Note note = mine().add(read_draft(r));
    return Response(201, note).set_header("Location", "/notes/" + std::to_string(note.id));
  });
  routes.get("/{id}", [mine](Request& r) { return mine().get(r.param<int>("id")); });
  routes.put("/{id}", [mine](Request& r) { return mine().replace(r.param<int>("id"), read_draft(r)); });
  routes.del("/{id}", [mine](Request& r) { mine().remove(r.param<int>("id")); });
  return routes;
}

Response unavailable(const std::exception& error) {
  weft::log(weft::LogLevel::error, error.what());
  return problem(503, "a database has failed");
}

void map_errors(http::Router& routes) {
  routes.on_error<NoSuchNote>([](const NoSuchNote& error, Request&) { return problem(404, error.what()); });
  routes.on_error<http::Error>([](const http::Error& error, Request&) {
    return problem(error.status(), error.status() == 401 ? "a valid token is needed" : error.what());
  });
  routes.on_error<redis::Error>([](const redis::Error& error, Request&) { return unavailable(error); });
  routes.on_error<postgres::Error>([](const postgres::Error& error, Request&) {
    return error.sqlstate.starts_with("22") ? problem(422, "a value cannot be stored") : unavailable(error);
  });
}

bool both_answer(const postgres::Database& database, const redis::Client& counts) try {
  weft::tracing::untraced(
      [&] { weft::with_timeout(2s, [&] { database.query("select"), counts.command("PING"); }); });
  return true;
} catch (const std::runtime_error&) {
  return false;
}

void serve(const Settings& settings) {
  const weft::Signals stop{SIGINT, SIGTERM};
  std::optional<PostgresServer> own_postgres;
  std::optional<RedisServer> own_redis;
  const postgres::Database database(settings.postgres.empty() ? own_postgres.emplace().url()
                                                              : settings.postgres);
  const redis::Client counts(settings.redis.empty() ? own_redis.emplace().url() : settings.redis);
  Notes::create_table(database);

  const http::TokenIssuer own_issuer("weft-rest", settings.audience);
  const http::TokenVerifier verifier =
      settings.issuer.empty()
          ? own_issuer.verifier()
          : http::TokenVerifier({.issuer = settings.issuer, .audience = settings.audience});
  const weft::grpc::Health health;

  http::Router routes;
  routes.use(http::request_id()).use(http::access_log());
  routes.mount("/notes", note_routes(database)
                             .use(http::compression())
                             .use(http::deadline(5s))
                             .use(authenticate(settings, verifier))
                             .use(limit_requests(counts, settings.quota)));
  routes.get("/health", [&](Request&) {
    return both_answer(database, counts) ? Response(200, "ok") : problem(503, "a database does not answer");
  });
  health.add_to(routes);
  map_errors(routes);

  const http::Server server = http::listen({.port = settings.port}, routes);
  std::cout << "listening on http://" << server.address().text() << '\n';
  if (settings.issuer.empty())
    std::cout << "a token to try: " << own_issuer.issue({{"sub", "guest"}}, 24h) << '\n';
  std::cout << std::flush;

  weft::Task<> checks = weft::spawn([&] {
    for (;; weft::sleep_for(1s)) health.set_serving("", both_answer(database, counts));
  });
  stop.wait();
  checks = {};
  health.shutdown();
  server.shutdown(5s);
  server.join();
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  CLI::App app(
      "Serves GET and POST /notes, and GET, PUT and DELETE /notes/ID, to clients with a bearer token.");
  app.add_option("--port", settings.port, "The port on 127.0.0.1, or 0 for any that is free")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  app.add_option("--postgres", settings.postgres,
                 "A database's URL; without it, notes last until the service ends")
      ->envname("DATABASE_URL");
  app.add_option("--redis", settings.redis, "A Redis server's URL")->envname("REDIS_URL");
  app.add_option("--issuer", settings.issuer, "The URL of an OpenID Connect provider");
  app.add_option("--audience", settings.audience, "The audience that tokens must name")
      ->capture_default_str();
  app.add_option("--user", settings.fixed_tokens, "A user's name and a fixed token; may be repeated");
  app.add_option("--quota", settings.quota, "Requests for each user in a minute")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--collector", settings.collector,
                 "Sends traces to this collector, such as http://localhost:4318")
      ->envname("OTEL_EXPORTER_OTLP_ENDPOINT");
  CLI11_PARSE(app, argc, argv);
  try {
    std::optional<weft::tracing::Exporter> exporter;
    if (settings.collector.ends_with('/')) settings.collector.pop_back();
    if (!settings.collector.empty())
      exporter.emplace(weft::tracing::ExporterOptions{.service_name = "notes",
                                                      .endpoint = settings.collector + "/v1/traces"});
    weft::run([&] { serve(settings); });
  } catch (const std::exception& error) {
    std::cerr << "weft-rest: " << error.what() << '\n';
    return 1;
  }
}
