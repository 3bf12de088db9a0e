// test-soak-server FOLDER: the service that `run` abuses. It prints its port, and drains on SIGTERM.
#include <csignal>
#include <iostream>
#include <string>
#include <vector>

#include <weft/http.hpp>
#include <weft/weft.hpp>

namespace {

using namespace weft;
using namespace std::chrono_literals;
using http::Request;

struct Poison {};

struct Squarer {
  long handle(long number) const {
    if (number % 4 == 0) yield();
    return number * number;
  }
  void handle(Poison) const { throw std::runtime_error("poisoned on purpose"); }
};

/// Far slower than its callers.
struct Clerk {
  long handle(long number) const {
    sleep_for(2ms);
    return number;
  }
};

struct Echo {
  ws::Socket socket;
  ws::Message message;
};

struct Room {
  void handle(const Echo& echo) const { echo.socket.send(echo.message); }
};

/// An actor, a job and a sleep, all under a time limit that may end them anywhere.
std::string race(const ActorPool<Squarer>& squarers, long microseconds) {
  try {
    return with_timeout(std::chrono::microseconds(microseconds), [&] {
      const auto [asked, computed, own] =
          all(spawn([&] { return squarers.ask(microseconds); }),
              spawn_anywhere([=] { return offload([=] { return microseconds; }); }), spawn([] {
                sleep_for(500us);
                return spawn_actor<Squarer>().ask(3L);
              }));
      return std::to_string(asked + computed + own);
    });
  } catch (const TimedOut&) {
    return "late";
  }
}

/// Asks with little patience, and again at once, which is how overload feeds itself.
std::string pester(const ActorRef<Clerk>& clerk, long number) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    try {
      return std::to_string(with_timeout(20ms, [&] { return clerk.ask(number); }));
    } catch (const TimedOut&) {  // NOLINT(bugprone-empty-catch): that is the retry
    }
  }
  return "late";
}

http::Router make_routes(const fs::Root& folder, const ActorPool<Squarer>& squarers) {
  http::Router routes;
  routes.get("/metrics", http::prometheus);
  routes.mount("/inspect", http::live_page());
  routes.get("/square/{n}", [=](Request& r) { return std::to_string(squarers.ask(r.param<long>("n"))); });
  routes.get("/race/{us}", [=](Request& r) { return race(squarers, r.param<long>("us")); });
  const auto clerk = spawn_actor<Clerk>({.capacity = 16});
  routes.get("/clerk/{n}", [=](Request& r) { return pester(clerk, r.param<long>("n")); });
  routes.get("/backlog", [=](Request&) {
    const ActorStats stats = clerk.stats();
    return std::to_string(stats.queued + stats.waiting);
  });
  routes.post("/poison", [=](Request&) { squarers.send(Poison{}); });
  routes.post("/gzip", [](Request& r) { return gzip(r.body()); });
  routes.get("/nap/{ms}", [](Request& r) { sleep_for(r.param<int>("ms") * 1ms); },
             {.cancel_on_disconnect = true});
  routes.get("/count/{n}", [](Request& r) {
    return flow::range(0, r.param<int>("n"))
        .hop()
        .buffer(500)
        .map_parallel(
            [](const std::vector<int>& numbers) {
              std::string text;
              for (const int number : numbers) text += std::to_string(number) + '\n';
              return text;
            },
            4);
  });
  routes.put("/files/{name}",
             [=](Request& r) { fs::replace(folder / r.param("name"), r.body(), {.sync = false}); });
  routes.put("/full", [](Request& r) { fs::write("/dev/full", r.body()); });
  routes.get("/ws", [room = spawn_actor<Room>({.capacity = 8})](Request& r) {
    return ws::upgrade(
        r, [=](const ws::Socket& socket, const ws::Message& message) { room.send(Echo{socket, message}); },
        {.ping_interval = 2s, .answer_timeout = 5s});
  });
  return routes;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // A limit on the size of files stands for a full disk.
  // Stacks so large that a cap on address space can refuse them and still leave room for the heap.
  run({.loops = 2, .stack_size = std::size_t{256} << 20}, [&] {
    const Signals stop{SIGTERM};
    const Supervisor supervisor({.max_restarts = 1'000'000, .within = 1s, .max_backoff = 10ms});
    std::vector<ActorRef<Squarer>> squarers(4);
    for (auto& squarer : squarers) squarer = supervisor.spawn<Squarer>({.capacity = 4});
    const http::Server server =
        http::listen({.header_timeout = 5s, .stall_timeout = 5s, .idle_timeout = 5s},
                     make_routes(fs::Root(argv[1]), ActorPool<Squarer>(squarers, Routing::round_robin)));
    std::cout << server.port() << '\n' << std::flush;
    stop.wait();
    server.shutdown(2s);
    server.join();
  });
}
