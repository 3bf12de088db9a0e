#include "http/server/route_table.hpp"

#include <algorithm>

namespace weft::http {
namespace {

Endpoint refusal(Response response) {
  return Endpoint({"", "", [response = std::move(response)](Request&) { return response; }}, true);
}

void complete(std::vector<Endpoint>& endpoints) {
  const auto find = [&](std::string_view method) {
    return std::ranges::find_if(endpoints, [&](const Endpoint& each) { return each.route.method == method; });
  };
  if (const auto get = find("GET"); get != endpoints.end() && find("HEAD") == endpoints.end()) {
    Route head = get->route;
    head.method = "HEAD";
    endpoints.emplace_back(std::move(head));
  }
  if (const auto any = find(""); any != endpoints.end()) {
    std::iter_swap(any, endpoints.end() - 1);
    return;
  }
  std::string allowed;
  for (const Endpoint& each : endpoints) allowed += (allowed.empty() ? "" : ", ") + each.route.method;
  endpoints.push_back(refusal(Response(405, "Method Not Allowed\n").add_header("Allow", allowed)));
}

}  // namespace

Endpoint::Endpoint(Route its_route, bool its_refuses)
    : route(std::move(its_route)),
      name(route.method.empty() ? route.path : route.method + ' ' + route.path),
      refuses(its_refuses) {}

RouteTable::RouteTable(Router router)
    : router_(std::move(router)),
      not_found_(refusal({404, "Not Found\n"})),
      overloaded_(
          refusal(Response(503, "too many requests are in flight\n").add_header("Retry-After", "1"))) {
  for (const Route& route : router_.routes()) paths_[route.path].emplace_back(route);
  paths_["*"].emplace_back(Route{"OPTIONS", "*", [](Request&) {}});
  for (auto& [path, endpoints] : paths_) complete(endpoints);
}

const Endpoint& RouteTable::find(const Incoming& request) const noexcept {
  const auto path = paths_.find(request.path());
  if (path == paths_.end() || request.has_escaped_slash()) return not_found_;
  const std::vector<Endpoint>& endpoints = path->second;
  return *std::find_if(endpoints.begin(), endpoints.end() - 1,
                       [&](const Endpoint& each) { return each.route.method == request.method(); });
}

}  // namespace weft::http
