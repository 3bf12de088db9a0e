// Where a server listens, and how it gives way to its successor.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include <weft/io/ext/server_socket.hpp>

#include "http/client.hpp"

namespace weft::test {
namespace {

using http::Server;
using http::ServerOptions;

enum class Way : std::uint8_t { descriptor, port, path };

std::string socket_path() { return ::testing::TempDir() + "weft-restart-" + std::to_string(getpid()); }

/// A connection that never sends a request twice.
struct OneTryClient {
  std::string ask() {
    stream.write(request("GET /"));
    std::string reply;
    while (!reply.ends_with('.')) {
      const Bytes piece = stream.read();
      if (piece.empty()) throw std::runtime_error("closed without an answer");
      reply += piece;
    }
    is_open = !contains(reply, "Connection: close");
    return reply.substr(reply.find("\r\n\r\n") + 4);
  }

  ByteStream stream;
  bool is_open = true;
};

struct Restart : ::testing::TestWithParam<Way> {
  /// A server that answers with its number.
  Server start(int number) {
    if (GetParam() == Way::descriptor && !inherited) inherited = io::listen_on({});
    if (GetParam() == Way::descriptor) options.descriptor = inherited.get();
    if (GetParam() == Way::path) options.unix_socket = socket_path();
    options.reuse_port = GetParam() != Way::descriptor;
    http::Router routes;
    routes.get("/", [number](http::Request&) { return std::to_string(number) + '.'; });
    Server server = http::listen(options, routes);
    options.port = server.port();
    return server;
  }

  OneTryClient connect() const {
    if (GetParam() == Way::path) return {uds::connect(socket_path())};
    return {tcp::connect("127.0.0.1", options.port)};
  }

  io::Fd inherited;
  ServerOptions options;
};

INSTANTIATE_TEST_SUITE_P(Ways, Restart, ::testing::Values(Way::descriptor, Way::port, Way::path));

TEST_P(Restart, LosesNoRequestUnderLoad) {
  constexpr int servers = 4;
  on_loops(2, [&] {
    Server server = start(0);
    bool done = false;
    std::set<std::string> answers;
    std::vector<Task<>> clients;
    clients.reserve(8);
    for (int i = 0; i < 8; ++i) {
      clients.push_back(spawn([&, keeps_alive = i % 2 == 0] {
        while (!done) {
          OneTryClient connection = connect();
          do {
            answers.insert(connection.ask());
            sleep_for(1ms);
          } while (keeps_alive && connection.is_open && !done);
        }
      }));
    }
    for (int number = 1; number < servers; ++number) {
      sleep_for(50ms);
      const Server old = std::exchange(server, start(number));
      old.shutdown(20s);
      old.join();
    }
    sleep_for(50ms);
    done = true;
    for (Task<>& client : clients) EXPECT_NO_THROW(client.get());
    EXPECT_EQ(answers.size(), servers);
  });
}

TEST_P(Restart, ServesTheClientsInTheOldQueue) {
  const Reports reports;
  options.max_connections = 1;
  on_loops(1, [&] {
    const Server old = start(0);
    std::vector<OneTryClient> clients;
    clients.reserve(20);
    for (int i = 0; i < 20; ++i) clients.push_back(connect());
    options.max_connections = 100;
    const Server next = start(1);
    old.shutdown(20s);
    sleep_for(500ms);
    for (OneTryClient& client : clients) EXPECT_NO_THROW(client.ask());
    clients.clear();
    old.join();
    EXPECT_EQ(connect().ask(), "1.");
  });
}

TEST_P(Restart, AnswersOneMoreRequestOnAnIdleConnectionAndThenClosesTheSilentOnes) {
  const auto scenario = [&] {
    const Server old = start(0);
    OneTryClient busy = connect();
    OneTryClient silent = connect();
    busy.ask();
    silent.ask();
    const TimePoint began = now();
    old.shutdown(30s);
    sleep_for(600ms);
    EXPECT_EQ(busy.ask(), "0.");
    EXPECT_FALSE(busy.is_open);
    busy.stream.close();
    EXPECT_TRUE(silent.stream.read().empty());
    old.join();
    EXPECT_LT(now() - began, 15s);
  };
  GetParam() == Way::descriptor ? on_loops(1, scenario) : in_virtual_time(scenario);
}

TEST_P(Restart, LosesNoClientIfTheNewServerIsTheOneToLeave) {
  if (GetParam() == Way::path) GTEST_SKIP() << "a path belongs to the newest server";
  on_loops(1, [&] {
    const Server old = start(0);
    const Server next = start(1);
    next.shutdown(20s);
    // The server's own tasks go first, even if the process is held up for the whole sleep.
    for (int i = 0; i < 8; ++i) yield();
    sleep_for(50ms);
    EXPECT_EQ(connect().ask(), "0.");
  });
}

TEST(Listen, TakesAUnixSocketThatIsFree) {
  const std::string path = socket_path();
  http::Router routes;
  routes.get("/", [](http::Request& r) { return r.peer().text() + ' ' + r.client_address().host() + "!."; });
  on_loops(1, [&] {
    const Server server =
        http::listen({.trusted_proxies = {"unix"}, .unix_socket = path, .unix_socket_mode = 0600}, routes);
    EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms(0600));
    EXPECT_THROW((void)http::listen({.unix_socket = path}, routes), std::system_error);
    const uds::Stream stream = uds::connect(path);
    stream.write(request("GET /", "X-Forwarded-For: 1.2.3.4\r\n"));
    EXPECT_TRUE(stream.read().view().ends_with("0.0.0.0:0 1.2.3.4!."));
  });
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(Listen, RefusesWhatItCannotListenOn) {
  const std::string path = socket_path();
  std::ofstream(path) << "data";
  on_loops(1, [&] {
    const io::Fd unbound(socket(AF_INET, SOCK_STREAM, 0));
    const io::Fd file(open(path.c_str(), O_RDONLY));
    for (const int descriptor : {-1, unbound.get(), file.get()})
      EXPECT_THROW((void)http::listen({.descriptor = descriptor}, {}), std::system_error);
    EXPECT_THROW((void)http::listen({.unix_socket = path, .reuse_port = true}, {}), std::system_error);
    EXPECT_THROW((void)http::listen({.unix_socket = "@weft", .reuse_port = true}, {}), std::invalid_argument);
    const Server own = http::listen({}, {});
    EXPECT_THROW((void)http::listen({.port = own.port(), .reuse_port = true}, {}), std::system_error);
  });
  EXPECT_EQ(std::filesystem::file_size(path), 4);
  EXPECT_FALSE(std::filesystem::exists(path + '~'));
  std::filesystem::remove(path);
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment
TEST(Systemd, PassesSocketsOnlyToTheProcessThatItNames) {
  const io::Fd so_that_three_is_open(open("/dev/null", O_RDONLY));
  setenv("LISTEN_FDS", "1", 1);
  setenv("LISTEN_FDNAMES", "web", 1);
  setenv("LISTEN_PID", std::to_string(getpid() + 1).c_str(), 1);
  EXPECT_TRUE(systemd::listen_fds().empty());
  setenv("LISTEN_PID", std::to_string(getpid()).c_str(), 1);
  const std::vector<systemd::ListenFd> sockets = systemd::listen_fds();
  ASSERT_EQ(sockets.size(), 1);
  EXPECT_EQ(sockets[0].descriptor, 3);
  EXPECT_EQ(sockets[0].name, "web");
  EXPECT_EQ(fcntl(3, F_GETFD), FD_CLOEXEC);
  for (const char* bad : {"-1", "1x", "60000"}) {
    setenv("LISTEN_FDS", bad, 1);
    EXPECT_THROW(systemd::listen_fds(), std::system_error) << bad;
  }
  for (const char* name : {"LISTEN_FDS", "LISTEN_FDNAMES", "LISTEN_PID"}) unsetenv(name);
}

TEST(Systemd, IsToldTheState) {
  unsetenv("NOTIFY_SOCKET");
  EXPECT_FALSE(systemd::notify("READY=1"));
  const std::string path = socket_path();
  const io::Fd manager(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path{}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(bind(manager.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  setenv("NOTIFY_SOCKET", path.c_str(), 1);
  EXPECT_TRUE(systemd::notify("READY=1"));
  std::string state(100, '\0');
  state.resize(recv(manager.get(), state.data(), state.size(), 0));
  EXPECT_EQ(state, "READY=1");
  std::filesystem::remove(path);
  EXPECT_THROW(systemd::notify("READY=1"), std::system_error);
  unsetenv("NOTIFY_SOCKET");
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace weft::test
