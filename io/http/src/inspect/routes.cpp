#include <weft/http/inspect.hpp>

#include <chrono>
#include <string>

#include <weft/inspect.hpp>
#include <weft/io/json.hpp>
#include <weft/task.hpp>

#include "inspect/page.hpp"

namespace weft::http {

namespace {

constexpr unsigned longest_look_ms = 10'000;

Response typed(Response response, std::string_view type) {
  response.set_header("Content-Type", type);
  response.set_header("Cache-Control", "no-store");
  response.set_header("X-Content-Type-Options", "nosniff");
  return response;
}

std::chrono::milliseconds look_length(const Request& request) {
  const unsigned ms = request.query("ms", 1000U);
  if (ms > longest_look_ms) throw Error(400, "ms must be at most " + std::to_string(longest_look_ms));
  return std::chrono::milliseconds(ms);
}

json::Array describe(const std::vector<ActorInfo>& actors) {
  json::Array rows;
  for (const ActorInfo& actor : actors) {
    rows.emplace_back(json::Object{{"name", actor.name},
                                   {"load", actor.load},
                                   {"queued", actor.queued},
                                   {"capacity", actor.capacity},
                                   {"waiting", actor.waiting},
                                   {"restarts", actor.restarts}});
  }
  return rows;
}

json::Object describe(const char* name, const PoolStats& pool) {
  return {{"name", name},
          {"threads", pool.threads},
          {"awake", pool.awake},
          {"queued", pool.queued},
          {"jobs", pool.jobs}};
}

Response figures(Request& request) {
  const Stats found = stats({.sample = look_length(request)});
  json::Array loops;
  for (const LoopStats& loop : found.loops) {
    loops.emplace_back(json::Object{{"index", loops.size()},
                                    {"load", loop.load},
                                    {"lag", loop.lag.count()},
                                    {"ready", loop.ready},
                                    {"parked", loop.parked},
                                    {"steals", loop.steals},
                                    {"stalls", loop.stalls}});
  }
  const json::Object all{
      {"uptime", found.uptime.count()},
      {"actors", found.actors},
      {"messages", found.messages},
      {"loops", std::move(loops)},
      {"pools", json::Array{describe("offload", found.offload), describe("blocking", found.blocking)}},
      {"busiest", describe(found.busiest)},
      {"fullest", describe(found.fullest)}};
  return typed(json::write(all, {.replace_invalid_utf8 = true}), "application/json");
}

Response trace(Request& request) {
  const std::chrono::milliseconds length = look_length(request);
  return typed(record_trace([&] { sleep_for(length); }), "application/json")
      .set_header("Content-Disposition", "attachment; filename=weft-trace.json");
}

}  // namespace

Response prometheus(Request& /*request*/) {
  return typed(to_prometheus(stats({.top = 0})), "text/plain; version=0.0.4; charset=utf-8");
}

Router live_page() {
  Router routes;
  routes.get("/", [](Request&) {
    return typed(page_html, "text/html; charset=utf-8")
        .set_header("Content-Security-Policy",
                    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
                    "connect-src 'self'; img-src data:; frame-ancestors 'none'");
  });
  routes.get("/stats", figures);
  routes.get("/dump", [](Request&) { return typed(dump().text(), "text/plain; charset=utf-8"); });
  routes.get("/trace", trace);
  return routes;
}

}  // namespace weft::http
