// Full duplex, trailers, upgrades, verbatim requests and flow control, mostly against weft's own server.
#include <unistd.h>

#include <weft/channel.hpp>
#include <weft/event.hpp>
#include <weft/http.hpp>
#include <weft/io/gzip.hpp>
#include <weft/io/tls.hpp>
#include <weft/map_concurrent.hpp>

#include "peer.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

using http::Client;
using http::Request;

http::Router echo_routes() {
  http::Router routes;
  routes.post("/echo", [](Request& request) { return request.body_stream(); }, {.stream_body = true});
  routes.post("/trailers", [](Request& request) {
    http::Response response(flow::of(request.body()));
    const std::string seen(request.trailers().find("Sum").value_or("none"));
    response.set_trailers([seen] { return http::Fields{{"Seen", seen}}; });
    return response;
  });
  routes.get("/", [](Request& request) { return std::string(request.host()); });
  return routes;
}

/// Runs `body` once for each version of HTTP, in clear text.
void in_both_versions(const http::Router& routes,
                      ext::FunctionRef<void(const Client&, const std::string&)> body) {
  const http::Server server = http::listen({}, routes);
  for (const bool http2 : {false, true}) {
    SCOPED_TRACE(http2 ? "HTTP/2" : "HTTP/1.1");
    body(Client({.cleartext_http2 = http2}), "http://" + server.address().text());
  }
}

std::string text_of(const http::ClientStream& response) {
  std::string body;
  response.body().for_each([&](const Bytes& piece) { body += piece; });
  return body;
}

bool is_unsent(ext::FunctionRef<void()> request) {
  try {
    request();
  } catch (const http::ClientError& error) {
    return error.unsent();
  }
  throw std::logic_error("the request has not failed");
}

TEST(Duplex, EachPieceCanDependOnTheAnswerToTheLast) {
  on_loop([] {
    in_both_versions(echo_routes(), [](const Client& client, const std::string& site) {
      const Channel<Bytes> answers(1);
      const auto questions = flow::create<Bytes>([answers](auto& emit) {
        for (Bytes text("a"); text.size() < 5; text = Bytes(std::string(answers.receive().value()) + 'a'))
          emit(text);
      });
      const auto response = client.open_duplex({.method = "POST", .url = site + "/echo", .body = questions});
      std::string heard;
      response.body().for_each([&](const Bytes& piece) {
        heard += std::string(piece) + ' ';
        answers.send(piece);
      });
      EXPECT_EQ(heard, "a aa aaa aaaa ");
    });
  });
}

TEST(Duplex, AReaderThatStopsHoldsBackTheFlow) {
  on_loop([] {
    in_both_versions(echo_routes(), [](const Client& client, const std::string& site) {
      constexpr std::size_t count = 2048;
      std::size_t made = 0;
      const auto pieces = flow::range(0, count).map([&](auto) { return ++made, std::string(0x10000, 'x'); });
      const auto response = client.open_duplex({.method = "POST", .url = site + "/echo", .body = pieces});
      EXPECT_LT(settled(made), count / 2);
      std::size_t size = 0;
      response.body().for_each([&](const Bytes& piece) { size += piece.size(); });
      EXPECT_EQ(size, count * 0x10000);
    });
  });
}

TEST(Duplex, TheFlowEndsWithTheResponseAndItsFailureReachesTheReader) {
  on_loop([] {
    in_both_versions(echo_routes(), [](const Client& client, const std::string& site) {
      Event fail;
      int ended = 0;
      const auto pieces = flow::create<Bytes>([&](auto& emit) {
        const auto counting = defer([&] { ++ended; });
        emit(Bytes("some"));
        fail.wait();
        throw std::runtime_error("disk");
      });
      const http::ClientRequest request{.method = "POST", .url = site + "/echo", .body = pieces};
      EXPECT_TRUE(client.open_duplex(request).ok());
      wait_until([&] { return ended == 1; });
      const auto response = client.open_duplex(request);
      fail.set();
      EXPECT_EQ(thrown_by([&] { text_of(response); }), "disk");
    });
  });
}

TEST(Trailers, GoBothWays) {
  on_loop([] {
    in_both_versions(echo_routes(), [](const Client& client, const std::string& site) {
      for (const http::Payload& body :
           {http::Payload("ab"), http::Payload(flow::of(Bytes("a"), Bytes("b")))}) {
        http::ClientRequest request{
            .method = "POST", .url = site + "/trailers", .body = body, .trailers = [] {
              return http::Fields{{"Sum", "7"}};
            }};
        EXPECT_EQ(client.send(request).trailers().find("Seen"), "7");
        const auto response = client.open(request);
        EXPECT_EQ(response.trailers().text(), "");
        EXPECT_EQ(text_of(response), "ab");
        EXPECT_EQ(response.trailers().find("Seen"), "7");
        request.trailers = [] { return http::Fields{{"Sum", "7\r\nX: y"}}; };
        EXPECT_THROW(client.send(request), std::invalid_argument);
      }
    });
  });
}

TEST(Http2, PausedDownloadsHoldOnlyTheirWindows) {
  on_loop([] {
    const Bytes piece(std::string(0x10000, 'x'));
    std::size_t made = 0;
    http::Router routes = echo_routes();
    routes.get("/large",
               [&](Request&) { return flow::range(0, 1000).map([&](int) { return ++made, piece; }); });
    const http::Server server = http::listen({}, routes);
    const std::string site = "http://" + server.address().text();
    const Client client({.max_connections_per_host = 1, .cleartext_http2 = true});
    std::vector<http::ClientStream> paused;
    while (paused.size() < 10) paused.push_back(client.open({.url = site + "/large"}));
    // Each has a window of 1 MiB, and the server makes a little ahead of that.
    EXPECT_LT(settled(made) * piece.size(), 13 << 20);
    EXPECT_EQ(client.get(site + "/large").body().size(), 1000 * piece.size());
    EXPECT_EQ(text_of(paused[3]).size(), 1000 * piece.size());
  });
}

TEST(Pool, IdleStreamsCostOtherRequestsNothing) {
  on_loop([] {
    http::Router routes = echo_routes();
    routes.get("/idle", [](Request&) {
      return flow::create<Bytes>([](auto& emit) {
        emit(Bytes("x"));
        sleep_until(never);
      });
    });
    const http::Server server = http::listen({}, routes);
    const std::string site = "http://" + server.address().text();
    const Client client({.cleartext_http2 = true});
    const auto least_time = [&] {
      std::clock_t least = std::numeric_limits<std::clock_t>::max();
      for (int round = 0; round < 10; ++round) {
        const std::clock_t start = std::clock();
        for (int i = 0; i < 100; ++i) client.get(site);
        least = std::min(least, std::clock() - start);
      }
      return least;
    };
    const std::clock_t alone = least_time();
    const auto idle = map_concurrent(std::vector<int>(sanitized ? 500 : 8000), 100,
                                     [&](int) { return client.open({.url = site + "/idle"}); });
    EXPECT_LT(least_time(), 3 * alone);
  });
}

TEST(Pool, RequestsPastTheLimitForAHostWaitInOrder) {
  in_order([] {
    Event go;
    const Peer peer([&](const Asked&) { return go.wait(), reply(""); });
    const Client client({.timeout = 1s, .max_connections_per_host = 1});
    std::vector<Task<>> tasks;
    for (const char* path : {"/a", "/b", "/cancelled", "/c"})
      tasks.push_back(spawn([&, path] { client.get(peer.url(path)); }));
    wait_until([&] { return !peer.asked.empty(); });
    tasks.erase(tasks.begin() + 2);
    go.set();
    for (const Task<>& task : tasks) task.get();
    std::string order;
    for (const Asked& request : peer.asked) order += request.line.substr(4);
    EXPECT_EQ(order, "/a/b/c");
    EXPECT_EQ(peer.accepted, 1);

    const Peer endless([](const Asked&) { return "HTTP/1.1 200 OK\r\n\r\n"; });
    const auto holder = client.open({.url = endless.url()});
    EXPECT_TRUE(is_unsent([&] { client.get(endless.url()); }));
  });
}

TEST(Client, SaysWhenNothingWasSent) {
  on_loop([] {
    const tcp::Listener listener = tcp::listen();
    const std::string place = listener.address().text();
    const Client hasty({.connect_timeout = 50ms, .stall_timeout = 20ms});
    EXPECT_TRUE(is_unsent([&] { hasty.get("https://" + place); }));
    EXPECT_FALSE(is_unsent([&] { Client({.stall_timeout = 20ms}).get("http://" + place); }));
    listener.close();
    bool started = false;
    const auto pieces = flow::create<Bytes>([&](auto&) { started = true; });
    EXPECT_TRUE(is_unsent([&] { hasty.post("http://" + place, pieces); }));
    EXPECT_FALSE(started);
    EXPECT_FALSE(is_unsent([&] { Client().get(Peer("").url()); }));
    EXPECT_FALSE(is_unsent([&] { Client().post(Peer(redirect(307, "http://" + place)).url(), "x"); }));
  });
}

TEST(Client, SendsAVerbatimRequestAsItIs) {
  on_loop([] {
    const Peer peer(reply(gzip("packed"), "Location: /other\r\nContent-Encoding: gzip\r\n", 302));
    const Client client({.headers = {{"X-Client", "1"}}});
    const auto response = client.send({.method = "POST",
                                       .url = peer.url("/unused"),
                                       .headers = {{"Host", "front"}, {"b", "1"}, {"A", "2"}, {"b", "3"}},
                                       .body = "text",
                                       .target = "//a/%2e%2e/./b?",
                                       .verbatim = true});
    EXPECT_EQ(peer.asked.at(0).line, "POST //a/%2e%2e/./b?");
    EXPECT_EQ(peer.asked.at(0).fields, "Host: front\r\nb: 1\r\nA: 2\r\nb: 3\r\nContent-Length: 4\r\n");
    EXPECT_EQ(response.status(), 302);
    EXPECT_TRUE(response.body() == gzip("packed"));
    for (const char* target : {"/a b", "/a\r\nX: y"})
      EXPECT_THROW(client.send({.url = peer.url(), .target = target}), std::invalid_argument);
  });
}

TEST(Client, HandsOverAnUpgradedConnection) {
  on_loop([] {
    const std::string switching = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: echo\r\n\r\n";
    const Peer peer([&](const Asked&, const tcp::Stream& stream) {
      stream.write(switching + "first\n");
      stream.write(stream.chunks());
      return false;
    });
    ByteStream stream;
    {
      const Client client({.cleartext_http2 = true});
      const auto response =
          client.open({.url = peer.url(), .headers = {{"Connection", "Upgrade"}, {"Upgrade", "echo"}}});
      EXPECT_EQ(response.status(), 101);
      stream = response.take_connection();
      EXPECT_THROW(response.take_connection(), std::logic_error);
    }
    stream.write("second\n");
    stream.shutdown();
    EXPECT_EQ(stream.read_all().view(), "first\nsecond\n");
    EXPECT_TRUE(fails(Cause::protocol, "unasked", [&] { Client().get(peer.url()); }));
  });
}

TEST(Client, ConnectsToAUnixSocket) {
  on_loop([] {
    const Authority authority;
    const std::string path = "@weft-client-" + std::to_string(getpid());
    const http::Server plain = http::listen({.unix_socket = path}, echo_routes());
    const http::Server secure =
        http::listen({.tls = authority.issue().credentials(), .unix_socket = path + "-tls"}, echo_routes());
    EXPECT_EQ(Client({.unix_socket = path}).get("http://app.invalid/").body().view(), "app.invalid");
    EXPECT_EQ(Client({.trust = authority.trust(), .unix_socket = path + "-tls"})
                  .get("https://localhost/")
                  .version(),
              2);
    EXPECT_TRUE(
        fails(Cause::connect, "refused", [&] { Client({.unix_socket = path + "-none"}).get("http://a/"); }));
  });
}

TEST(Client, DecompressesAsLenientlyAsBrowsers) {
  on_loop([] {
    const std::pair<const char*, std::string> cases[] = {
        {"gzip", std::string(gzip("page")) + "\n \n"},
        {"gzip", std::string(gzip("pa")) + std::string(gzip("ge")) + "\r\n"},
        {"deflate", std::string(compress(Compression::raw, "page"))},
        {"deflate", std::string(compress(Compression::zlib, "page")) + '\n'}};
    for (const auto& [coding, body] : cases) {
      const Peer peer(reply(body, "Content-Encoding: " + std::string(coding) + "\r\n"));
      EXPECT_EQ(Client().get(peer.url()).body().view(), "page");
      EXPECT_EQ(text_of(Client().open({.url = peer.url()})), "page");
    }
  });
}

TEST(Upload, ARefusalIsReturnedThoughTheServerHangsUpAtOnce) {
  on_loop([] {
    const Authority authority;
    const tls::Credentials credentials = authority.issue().credentials();
    const Client client({.trust = authority.trust()});
    const Bytes large(std::string(20 << 20, 'x'));
    for (const bool secure : {false, true}) {
      const tcp::Listener listener = tcp::listen();
      const Task<> server = spawn([&] {
        for (;;) {
          tcp::Stream stream = listener.accept();
          if (secure) stream = tls::accept(std::move(stream), credentials);
          stream.read_until("\r\n\r\n");
          stream.write(reply("who?", "", 401));
          stream.close();
        }
      });
      const std::string url = (secure ? "https://" : "http://") + listener.address().text();
      for (int i = 0; i < 30; ++i) {
        EXPECT_EQ(client.post(url, large).body().view(), "who?");
        EXPECT_EQ(client.post(url, flow::of(large)).body().view(), "who?");
      }
    }
  });
}

}  // namespace
}  // namespace weft::test
