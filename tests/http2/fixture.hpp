#pragma once

#include <string>

#include <weft/event.hpp>
#include <weft/flow.hpp>

#include "http2/peer.hpp"

namespace weft::test {

/// The routes that most tests use, and what their handlers have seen.
struct Http2 : ::testing::Test {
  Http2() {
    routes.get("/hello", [](http::Request&) { return "hello"; });
    routes.any("/echo", [](http::Request& r) { return r.body(); });
    routes.post("/relay", [](http::Request& r) { return http::Response(r.body_stream()); },
                {.stream_body = true});
    routes.get("/wait", [this](http::Request&) {
      ++waiting;
      gate.wait();
      return "through";
    });
    routes.get("/endless", [this](http::Request&) {
      return http::Response(flow::generate([this] {
        return Generator<std::string>([this](Yield<std::string>& give) {
          const auto note = defer([this] { flow_ended.set(); });
          for (;; produced += 1000) give(std::string(1000, 'x'));
        });
      }));
    });
  }

  void serve(const http::ServerOptions& options, ext::FunctionRef<void(const http::Server&)> body) {
    const auto run_it = [&] { body(http::listen(options, routes)); };
    simulated ? in_virtual_time(run_it) : on_loops(1, run_it);
  }
  void talk(const http::ServerOptions& options, ext::FunctionRef<void(Peer&)> body) {
    serve(options, [&](const http::Server& server) {
      Peer peer(server);
      body(peer);
    });
  }

  bool simulated = false;
  http::Router routes;
  Event gate;
  Event flow_ended;
  int waiting = 0;
  std::size_t produced = 0;
};

}  // namespace weft::test
