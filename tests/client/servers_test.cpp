// Against nginx, Node and nghttpd at their usual settings, for long enough to meet their limits. Each test
// starts its own server on loopback.
#include <random>
#include <set>

#include <weft/flow/sources.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/process.hpp>
#include <weft/map_concurrent.hpp>

#include "other_server.hpp"
#include "peer.hpp"

namespace weft::test {
namespace {

using http::Client;

/// Makes `count` POSTs to nginx, 50 at a time, and returns how many connections carried them.
std::size_t post_many(const Client& client, const std::string& url, int count, const http::Payload& body) {
  std::set<std::string> connections;
  map_concurrent(std::vector<int>(count), 50, [&](int) {
    const auto response = client.post(url, body);
    response.expect_ok();
    connections.emplace(response.body());
  });
  return connections.size();
}

TEST(Nginx, NoPostIsLostToAGoaway) {
  on_loop([] {
    OtherServer nginx;
    nginx.start_nginx("ssl http2");
    const Client client({.trust = nginx.trust()});
    EXPECT_EQ(client.get(nginx.url()).version(), 2);
    EXPECT_GE(post_many(client, nginx.url(), 10'000, "x"), 10);
    EXPECT_GE(post_many(client, nginx.url(), 3'000, flow::of(Bytes("a"), Bytes("b"))), 3);
  });
}

TEST(Nginx, NoPostIsLostWhenAnHttp1ConnectionHasServedEnough) {
  on_loop([] {
    OtherServer nginx;
    nginx.start_nginx("");
    const Client client({.max_connections_per_host = 2});
    const std::size_t connections = post_many(client, nginx.url("http"), 5'000, "x");
    EXPECT_GE(connections, 5);
    EXPECT_LE(connections, 6);
  });
}

TEST(Nginx, RefusesALargeUploadWithItsOwnStatus) {
  on_loop([] {
    OtherServer nginx;
    nginx.start_nginx("ssl http2");
    const Bytes large(std::string(20 << 20, 'x'));
    for (const bool http2 : {true, false}) {
      const Client client({.http2 = http2, .trust = nginx.trust()});
      for (int i = 0; i < 5; ++i) {
        EXPECT_EQ(client.post(nginx.url(), large).status(), 413);
        EXPECT_EQ(client.post(nginx.url(), {flow::of(large), large.size()}).status(), 413);
      }
    }
  });
}

TEST(Nginx, ResumesATlsSession) {
  on_loop([] {
    OtherServer nginx;
    nginx.start_nginx("ssl http2");
    const Client client({.max_idle_connections = 0, .trust = nginx.trust()});
    std::string resumed;
    for (int i = 0; i < 4; ++i) resumed += client.get(nginx.url() + "/resumed").body();
    EXPECT_EQ(resumed, ".rrr");
  });
}

TEST(Node, AnswersThousandsOfRequestsOnOneConnection) {
  on_loop([] {
    OtherServer node;
    node.start_node(HTTP2_SERVER);
    const Client client({.trust = node.trust()});
    for (int i = 0; i < 3'000; ++i) ASSERT_EQ(client.get(node.url() + "/sessions").body().view(), "1") << i;
  });
}

TEST(Node, NoPostStallsOnANewConnection) {
  on_loop([] {
    OtherServer node;
    node.start_node(HTTP2_SERVER);
    const tls::Trust trust = node.trust();
    std::mt19937 random(1);
    for (int round = 0; round < 150; ++round) {
      const Client client({.stall_timeout = 8s, .trust = trust});
      map_concurrent(std::vector<int>(8), 4, [&](int) {
        const std::string body(random() % (random() % 2 == 0 ? 100 : 300'000), 'a');
        EXPECT_TRUE(client.post(node.url() + "/echo", body).body() == body);
      });
    }
  });
}

TEST(Nghttpd, SendsTrailersAndPaddingInClearText) {
  on_loop([] {
    OtherServer nghttpd;
    const std::string text(3'000'000, 'x');
    nghttpd.add_file("large", text);
    nghttpd.start_nghttpd({"--no-tls", "--echo-upload", "--padding=100", "--trailer=checksum: 7"});
    const Client client({.cleartext_http2 = true});
    const auto response = client.get(nghttpd.url("http") + "/large");
    EXPECT_EQ(response.version(), 2);
    EXPECT_TRUE(response.body() == text);
    EXPECT_EQ(response.trailers().find("Checksum"), "7");
    EXPECT_TRUE(client.post(nghttpd.url("http"), flow::of(text, text)).body() == text + text);
    EXPECT_EQ(client.send({.method = "HEAD", .url = nghttpd.url("http") + "/large"}).header("Content-Length"),
              "3000000");
  });
}

TEST(Nghttpd, RequestsBeyondItsLimitOnStreamsWaitTheirTurn) {
  on_loop([] {
    OtherServer nghttpd;
    nghttpd.start_nghttpd({"--max-concurrent-streams=3", "--echo-upload", "key.pem", "chain.pem"});
    const Client client({.trust = nghttpd.trust(), .max_connections_per_host = 1});
    int next = 0;
    map_concurrent(std::vector<int>(500), 50, [&](int) {
      const std::string body = std::to_string(next++);
      EXPECT_EQ(client.post(nghttpd.url(), body).body().view(), body);
    });
  });
}

}  // namespace
}  // namespace weft::test
