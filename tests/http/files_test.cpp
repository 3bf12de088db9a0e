// Large static files over real sockets, where the kernel sends them without a copy.
#include <unistd.h>

#include <weft/channel.hpp>
#include <weft/log.hpp>

#include "http/client.hpp"
#include "system/scratch.hpp"

namespace weft::test {
namespace {

/// More than the buffers of both sockets hold. No two parts of it are alike.
const std::string& contents() {
  static const std::string text = [] {
    std::string all;
    for (int i = 0; all.size() < std::size_t{20} << 20; ++i) all.append(std::to_string(i)).append(997, 'x');
    return all;
  }();
  return text;
}

struct Site {
  const http::Server& server;
  std::string path;
  Channel<std::string> outcomes;  ///< "bytes broken_by", from the access log.
};

void with_site(const http::ServerOptions& options, ext::FunctionRef<void(const Site&)> body) {
  static std::optional<Channel<std::string>> outcomes;
  outcomes.emplace(16);
  const LogHandler usual = set_log_handler([](const LogRecord& record) {
    if (record.message != "request") return;
    const std::string cause = record.fields.size() > 7 ? record.fields[7].value : "";
    EXPECT_TRUE(outcomes->try_send(record.fields[5].value + ' ' + cause));
  });
  const Scratch folder;
  fs::write(folder / "big", contents());
  http::Router routes;
  routes.use(http::access_log()).files("/s", http::StaticFiles(folder.path()));
  with_server(options, routes,
              [&](const http::Server& server) { body({server, folder / "big", *outcomes}); });
  set_log_handler(usual);
}

const std::string get = request("GET /s/big");

TEST(LargeFile, ArrivesWholeAndInOrderWithItsNeighbours) {
  with_site({}, [](const Site& site) {
    Client client(site.server);
    client.send(request("GET /s/none") + get + request("GET /s/big", "Range: bytes=7-200006\r\n") +
                request("HEAD /s/big") + request("GET /s/big", "Connection: close\r\n"));
    client.stream.shutdown();
    EXPECT_EQ(client.receive().status, 404);
    sleep_for(50ms);  // The socket fills.
    EXPECT_TRUE(client.receive().body == contents());
    EXPECT_TRUE(client.receive().body == contents().substr(7, 200'000));
    EXPECT_EQ(client.receive(false).header("Content-Length"), std::to_string(contents().size()));
    EXPECT_TRUE(client.receive().body == contents());
    EXPECT_TRUE(client.is_closed());
    site.outcomes.receive();
    EXPECT_EQ(site.outcomes.receive(), std::to_string(contents().size()) + ' ');
  });
}

TEST(LargeFile, IsBrokenOffIfItShrinks) {
  const Reports reports;
  with_site({}, [](const Site& site) {
    Client client(site.server);
    client.send(get).stream.read();
    const std::size_t size = contents().size() - 1000;
    ASSERT_EQ(truncate(site.path.c_str(), static_cast<off_t>(size)), 0);
    while (!client.stream.read().empty()) {
    }
    EXPECT_EQ(site.outcomes.receive(), std::to_string(size) + " failure");
  });
  EXPECT_EQ(reports.lines().size(), 1);
}

TEST(LargeFile, AClientThatStopsReadingTimesOut) {
  with_site({.stall_timeout = 100ms}, [](const Site& site) {
    Client client(site.server);
    client.send(get);
    EXPECT_TRUE(site.outcomes.receive().value().ends_with(" client"));
  });
}

TEST(LargeFile, AClientThatLeavesRaisesNoSignal) {
  with_site({}, [](const Site& site) {
    for (int round = 0; round < 30; ++round) {
      Client client(site.server);
      client.send(get).stream.shutdown();  // After a FIN, a reset makes a write fail with EPIPE.
      client.stream.read_exactly(1 + round * 50'000);
      client.stream = {};
      EXPECT_TRUE(site.outcomes.receive().value().ends_with(" client"));
    }
  });
}

}  // namespace
}  // namespace weft::test
