#include <string>

#include <weft/http/client.hpp>
#include <weft/http/server.hpp>
#include <weft/http/static_files.hpp>
#include <weft/io/fs.hpp>
#include <weft/retry.hpp>
#include <weft/testing/disk.hpp>

#include "explore.hpp"
#include "proxy/quiet_log.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

TEST(Disk, ExploreStaticFilesWhileTheyAreReplaced) {
  const QuietLog quiet;
  const Reports failed_reads;
  explore(40, [] {
    const std::size_t size = testing::random(2) == 0 ? 100 : 300'000;
    const std::string first(size, '1');
    const std::string second(size + 1, '2');
    testing::Host server("site", [&] {
      fs::make_directories("/www/docs");
      fs::replace("/www/docs/index.html", first);
      http::Router routes;
      routes.files("/", http::StaticFiles("/www"));
      const http::Server listening = http::listen({.host = "0.0.0.0", .port = 80}, routes);
      wait_for_ever();
    });
    const http::Client client;
    sleep_for(1s * testing::random(5));
    EXPECT_TRUE(client.get("http://site/docs/").body() == first);
    EXPECT_EQ(client.get("http://site/missing").status(), 404);

    testing::set_disk(server, {.latency = 1ms, .failure_rate = 0.05});
    const Task deploy = spawn([&] {
      dawdle();
      retry({.attempts = 100, .backoff = 1ms},
            [&] { server.run([&] { fs::replace("/www/docs/index.html", second); }); });
    });
    for (int i = 0; i < 4; ++i) {
      try {
        const http::ClientResponse page = client.get("http://site/docs/");
        require(page.status() == 200 ? page.body() == first || page.body() == second : page.status() >= 500,
                "a wrong answer with status " + std::to_string(page.status()));
      } catch (const http::ClientError& error) {
        testing::record(error.what());
      }
    }
    deploy.get();
    testing::set_disk(server, {});
    require(client.get("http://site/docs/").body() == second, "the old page is still served");
  });
}

}  // namespace
}  // namespace weft::test
