// No path gets past a guard by being read in another way by the upstream.
#include "client/other_server.hpp"
#include "proxy/rig.hpp"

namespace weft::test {
namespace {

http::Response forbid(http::Request& /*request*/) { return http::Response(403); }

bool is_admin(const http::Request& request) { return request.path().starts_with("/admin/"); }

/// The three ways to guard /admin/: with a route, with a filter, and in a handler.
std::vector<http::Router> guarded_routers(const http::Handler& proxy) {
  std::vector<http::Router> routers(3);
  routers[0].any("/{*path}", proxy).any("/admin/{*rest}", &forbid);
  routers[1].any("/{*path}", proxy).use([](http::Request& request, http::Next next) {
    return is_admin(request) ? forbid(request) : next();
  });
  routers[2].any("/{*path}", [proxy](http::Request& request) {
    return is_admin(request) ? forbid(request) : proxy(request);
  });
  return routers;
}

TEST(ProxyPaths, NoSpellingThatNginxResolvesPassesAGuard) {
  on_loops(1, [] {
    OtherServer nginx;
    nginx.start_nginx("");
    const auto ask = [](const Address& address, const std::string& target) {
      return Client(tcp::connect(address)).ask(request("GET " + target)).body;
    };
    std::vector<std::string> working;
    for (const std::string start :
         {"/", "//", "/%2f", "/./", "/%2e/", "/x/../", "/x/%2E%2e/", "/x%2f..%2f", "/x/..;/", "/x%5c..%5c",
          "/;/", "http://test/", "http://test//", "http://test/x/../"}) {
      for (const char* name : {"admin", "%61dmin", "admin;x"}) {
        for (const char* separator : {"/", "//", "%2F", "%2f/", "/./", "\\", "%5c"}) {
          const std::string target = start + name + separator + "page";
          if (ask(nginx.address(), target) == "secret") working.push_back(target);
        }
      }
    }
    EXPECT_GE(working.size(), 100);
    for (const http::Router& routes : guarded_routers(http::proxy({url_of(nginx.address())}))) {
      const http::Server server = http::listen({}, routes);
      for (const std::string& target : working) EXPECT_NE(ask(server.address(), target), "secret") << target;
      EXPECT_EQ(Client(server).ask(request("GET /files/a%2Fb?next=//admin/page;")).status, 200);
    }
  });
}

/// The statuses of GETs for `targets`, through the routes that `fill` makes with a proxy.
std::string statuses(const std::vector<std::string>& targets, const http::ProxyOptions& options,
                     ext::FunctionRef<void(http::Router&, const http::Handler&)> fill) {
  std::string all;
  on_loops(1, [&] {
    const http::Server upstream = http::listen({}, http::Router().any("/{*path}", [](http::Request&) {}));
    http::Router routes;
    fill(routes, http::proxy({url_of(upstream.address())}, options));
    const http::TestClient client(routes);
    for (const std::string& target : targets) all += std::to_string(client.get(target).status()) + ' ';
  });
  return all;
}

TEST(ProxyPaths, WhatOtherServersResolveIsRefusedToo) {
  const auto guard = [](http::Router& routes, const http::Handler& proxy) {
    routes.any("/{*path}", proxy).any("/admin/{*rest}", &forbid).get("/Api/metrics", &forbid);
  };
  for (const std::string target :
       {"/admin;x/page", "/admin%3Bx/page", "/;x/admin/page", "/x/..;/admin/page", "/x/.;y/z",
        "/admin%5Cpage", "/admin\\page", "/%5cadmin/page", "//host/admin/page", "/ADMIN/page", "/admin",
        "/api/metrics", "/Api/metrics/", "/Api/metrics;x", "/Api;x%2Fy/metrics"})
    EXPECT_EQ(statuses({target}, {}, guard), "400 ") << target;
  EXPECT_EQ(
      statuses({"/", "/a//b", "/a;b/c%2Fd%5Ce", "/Administrator/", "/x/admin/page", "/Api/"}, {}, guard),
      "204 204 204 204 204 204 ");
}

TEST(ProxyPaths, APathCannotLeaveTheOnlyRoutesThatAreOpen) {
  const auto open = [](http::Router& routes, const http::Handler& proxy) {
    routes.get("/Users/{id}", proxy).get("/Users/{id}/", proxy).get("/public/{*rest}", proxy);
  };
  EXPECT_EQ(statuses({"/Users/7", "/Users/7/", "/public/", "/public//a;b", "/Users/7%2Fkeys", "/Users/;x",
                      "/public/..;/a"},
                     {}, open),
            "204 204 204 204 400 400 400 ");
}

TEST(ProxyPaths, BehindAFilterDoubtfulPathsNeedAnOption) {
  const auto filtered = [](http::Router& routes, const http::Handler& proxy) {
    routes.use(http::request_id()).any("/{*path}", proxy).any("/admin/{*rest}", &forbid);
  };
  const std::vector<std::string> targets{"/a%2Fb", "/a//b", "/a;b", "/a%5Cb", "//admin/page"};
  EXPECT_EQ(statuses(targets, {}, filtered), "204 400 400 400 400 ");
  EXPECT_EQ(statuses(targets, {.strict_paths = false}, filtered), "204 204 204 204 400 ");
}

}  // namespace
}  // namespace weft::test
