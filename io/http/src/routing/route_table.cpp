#include "routing/route_table.hpp"

#include <algorithm>

#include "filters/forwarded.hpp"
#include "message/limits.hpp"
#include "message/syntax.hpp"

namespace weft::http {
namespace {

Response no_content(Request& /*request*/) { return Response(204); }

Response overload(Request& /*request*/) { return Error(503, "too many requests are in flight").response(); }

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = to_lower(c);
  return lower;
}

}  // namespace

Router RouteTable::with_own_filters(Router router, const ServerOptions& options) {
  if (!options.trusted_proxies.empty())
    router.filters_.insert(router.filters_.begin(), resolve_client_address(options));
  return router;
}

RouteTable::RouteTable(const Router& router)
    : unmatched_(refusal(router.enclose({"", "", &no_content}))),
      whole_server_(router.enclose({"OPTIONS", "*", &no_content})),
      overloaded_({"", "", &overload}, true),
      short_of_memory_({"", "", [](Request& /*request*/) { return no_memory().response(); }}, true) {
  for (const Route& own : router.routes()) {
    const Route route = router.enclose(own);
    paths_.insert(route.path, entries_.emplace_back(route, *this));
    lower_case_paths_.insert(lower_case(route.path), entries_.back());
  }
}

const RouteEndpoint& RouteTable::find(IncomingRequest& request) const noexcept {
  if (request.path() == "*") [[unlikely]]
    return whole_server_;
  const RouteEntry* entry = match(request.segmented_path(), request.method());
  if (entry == nullptr || entry->endpoint.route.method.empty()) [[unlikely]] {
    if (const RouteEntry* asked = match_preflight(request, entry)) {
      request.set_route(asked->preflight.route.path);
      return asked->preflight;
    }
    if (entry == nullptr) return unmatched_;
  }
  request.set_route(entry->endpoint.route.path);
  return entry->endpoint;
}

inline const RouteTable::RouteEntry* RouteTable::pick(const std::vector<const RouteEntry*>& entries,
                                                      std::string_view method) noexcept {
  const RouteEntry* next_best = nullptr;
  for (const RouteEntry* entry : entries) {
    const std::string_view its = entry->endpoint.route.method;
    if (its == method) return entry;
    if (its.empty() ? next_best == nullptr : its == "GET" && method == "HEAD") next_best = entry;
  }
  return next_best;
}

const RouteTable::RouteEntry* RouteTable::match(std::string_view path,
                                                std::string_view method) const noexcept {
  return paths_.search(path, [method](const auto& entries) { return pick(entries, method); });
}

bool RouteTable::agrees(const Request& request, std::string_view reading) const {
  const std::string_view method = request.method();
  const bool is_as_sent = reading == request.segmented_path();
  if (is_as_sent && entries_.size() == 1) return true;
  const RouteEntry* const own = match(request.segmented_path(), method);
  if (!is_as_sent && match(reading, method) != own) return false;
  // The search meets the more specific routes first.
  const auto comes_after_another = [&](std::string_view path) {
    bool met_another = false;
    const auto find_own = [&](const auto& entries) -> const RouteEntry* {
      if (std::ranges::count(entries, own) > 0) return own;
      met_another = met_another || pick(entries, method) != nullptr;
      return nullptr;
    };
    return lower_case_paths_.search(path, find_own) != nullptr && met_another;
  };
  std::string path = lower_case(reading);
  if (comes_after_another(path)) return false;
  path.ends_with('/') ? path.pop_back() : path.push_back('/');
  return !comes_after_another(path);
}

bool RouteTable::goes_straight_to_proxy(const Request& request) const noexcept {
  const RouteEntry* const entry = match(request.segmented_path(), request.method());
  return entry != nullptr && entry->endpoint.route.handler.is_proxy() &&
         entry->endpoint.route.filters.size() == own_filters_;
}

const RouteTable::RouteEntry* RouteTable::match_preflight(const Request& request,
                                                          const RouteEntry* any) const noexcept {
  if (request.method() != "OPTIONS") return nullptr;
  const std::optional<std::string_view> method = request.header("Access-Control-Request-Method");
  const RouteEntry* asked = method ? match(request.segmented_path(), *method) : nullptr;
  if (asked == nullptr || any == nullptr) return asked;
  const Route& route = asked->endpoint.route;
  const bool has_own_filters = route.filters.size() > unmatched_.route.filters.size();
  return has_own_filters && route.path != any->endpoint.route.path ? asked : nullptr;
}

std::string RouteTable::allowed_methods(const Request& request) const {
  std::vector<std::string_view> methods;
  const auto has = [&](std::string_view method) { return std::ranges::count(methods, method) > 0; };
  paths_.search(request.segmented_path(),
                [&](const std::vector<const RouteEntry*>& entries) -> const RouteEntry* {
                  for (const RouteEntry* entry : entries) {
                    const std::string_view method = entry->endpoint.route.method;
                    if (!method.empty() && !has(method)) methods.push_back(method);
                  }
                  return nullptr;
                });
  if (has("GET") && !has("HEAD")) methods.emplace_back("HEAD");
  std::string list;
  for (const std::string_view method : methods) list.append(list.empty() ? "" : ", ").append(method);
  return list;
}

RouteEndpoint RouteTable::refusal(Route route) const {
  route.options = {};
  route.handler = [this](Request& request) {
    const std::string allowed = allowed_methods(request);
    if (allowed.empty()) return unmatched_.refuse(404, "Not Found", request);
    return unmatched_.refuse(405, "Method Not Allowed", request).set_header("Allow", allowed);
  };
  return RouteEndpoint(std::move(route), true);
}

}  // namespace weft::http
