// URLs, what is sent, what is understood, redirects and retries.
#include <cstdlib>

#include <weft/io/gzip.hpp>
#include <weft/map_concurrent.hpp>

#include "peer.hpp"

namespace weft::test {
namespace {

using http::Client;
using http::Url;

std::string fine(const Asked& /*request*/) { return reply("fine"); }

TEST(Url, HasOneSpelling) {
  const Url url = " HTTPS://me:p%40ss@Example.COM:443/a/./b/../c d\n/é?x=1 2#top\r\n";
  EXPECT_EQ(url.text(), "https://example.com/a/c%20d/%C3%A9?x=1%202");
  EXPECT_EQ(url.origin(), "https://example.com");
  EXPECT_EQ(url.path(), "/a/c%20d/%C3%A9");
  EXPECT_EQ(url.query(), "x=1%202");
  EXPECT_EQ(url.credentials(), "me:p%40ss");
  EXPECT_EQ(Url("http://[::1]:81").text(), "http://[::1]:81/");
  EXPECT_EQ(Url("http://[0:0::0:1]:80/a|b/[c]%zz?d[]=^").text(), "http://[::1]/a|b/[c]%zz?d[]=^");
  EXPECT_EQ(Url("http://0x7f.1/").text(), "http://127.0.0.1/");
  EXPECT_EQ(Url("http://1.2.3.4.example:/").text(), "http://1.2.3.4.example/");
  EXPECT_EQ(Url("http://a?b").text(), "http://a/?b");
  EXPECT_EQ(Url("http://a\\@b/").origin(), "http://a");
  EXPECT_EQ(Url("http://a/").with_query("q", "x&y=+é").with_query("n", "").text(),
            "http://a/?q=x%26y%3D%2B%C3%A9&n=");
}

TEST(Url, SpellsAHostInAscii) {
  EXPECT_EQ(Url("http://Bücher.example:81/").text(), "http://xn--bcher-kva.example:81/");
  for (const char* text : {"http://b\xFF.example/", "http://a\uFF0F.example/", "http://a\uFF20b.example/"})
    EXPECT_THROW(Url{text}, std::invalid_argument) << text;
}

TEST(Url, EscapedTextIsNoDotSegment) {
  EXPECT_EQ(http::escape(".") + ' ' + http::escape("..") + ' ' + http::escape("../a.b"),
            "%2E %2E%2E ..%2Fa.b");
}

TEST(Url, ResolvesTheExamplesOfRfc3986) {
  const Url base = "http://a/b/c/d;p?q";
  const std::pair<const char*, const char*> cases[] = {{"g", "a/b/c/g"},
                                                       {"./g", "a/b/c/g"},
                                                       {"g/", "a/b/c/g/"},
                                                       {"/g", "a/g"},
                                                       {"//g", "g/"},
                                                       {"?y", "a/b/c/d;p?y"},
                                                       {"g?y", "a/b/c/g?y"},
                                                       {"#s", "a/b/c/d;p?q"},
                                                       {";x", "a/b/c/;x"},
                                                       {"", "a/b/c/d;p?q"},
                                                       {".", "a/b/c/"},
                                                       {"..", "a/b/"},
                                                       {"../g", "a/b/g"},
                                                       {"../..", "a/"},
                                                       {"../../../g", "a/g"},
                                                       {"/./g", "a/g"},
                                                       {"g..", "a/b/c/g.."},
                                                       {"..g", "a/b/c/..g"},
                                                       {"./g/.", "a/b/c/g/"},
                                                       {"g/../h", "a/b/c/h"},
                                                       {"g?y/../x", "a/b/c/g?y/../x"},
                                                       {"g#s/../x", "a/b/c/g"},
                                                       {"g?u=http://x/", "a/b/c/g?u=http://x/"}};
  for (const auto& [link, whole] : cases)
    EXPECT_EQ(base.resolve(link).text(), std::string("http://") + whole);
}

TEST(Url, ABadOneIsNamedWithoutItsPassword) {
  for (const char* text :
       {"", "example.com/a", "ftp://me:secret@a/", "file:///etc/hosts", "http://", "me:secret@a",
        "http://me:secret@a:99999/", "http://me:secret/x@a/", "http://me:secret#x@a/"}) {
    const std::string error = thrown_by([&] { Url{text}; });
    EXPECT_TRUE(contains(error, "bad URL")) << text << ": " << error;
    EXPECT_FALSE(contains(error, "secret")) << error;
  }
}

TEST(Client, SendsEachMethodWithItsOwnBodyOverOneConnection) {
  on_loop([] {
    Peer peer([](const Asked& request) {
      return request.line.starts_with("HEAD") ? "HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n"
                                              : reply(request.body, "X-Seen: yes\r\n", 404);
    });
    const Client client;
    const std::string large(3'000'000, 'x');
    for (const std::string method : {"POST", "GET", "PUT", "HEAD", "DELETE", "PATCH", "PROPFIND"}) {
      for (const std::string& body : {std::string("a\0b", 3), large, std::string()}) {
        if (method == "HEAD" && !body.empty()) continue;
        const auto response = client.send({.method = method, .url = peer.url("/a?b"), .body = body});
        EXPECT_TRUE(response.body() == body);
        EXPECT_EQ(peer.asked.back().line, method + " /a?b");
        if (method == "HEAD") continue;
        EXPECT_EQ(response.header("x-seen"), "yes");
        EXPECT_TRUE(
            fails(Cause::status, method + ' ' + peer.url("/a?b: status 404"), [&] { response.expect_ok(); }));
      }
    }
    EXPECT_EQ(peer.accepted, 1);
  });
}

TEST(Client, SendsTheHeadersItIsGiven) {
  on_loop([] {
    Peer peer(fine);
    const Client client({.headers = {{"X-A", "client"}, {"X-B", "client"}}});
    client.post(peer.url(), http::Payload::form({{"a b", "1&2"}, {"c", ""}}),
                {{"x-a", "request"}, {"X-Empty", ""}});
    const Asked first = peer.asked.back();
    EXPECT_EQ(first.body, "a%20b=1%262&c=");
    EXPECT_EQ(first.header("Content-Type"), "application/x-www-form-urlencoded");
    EXPECT_EQ(first.header("X-A") + first.header("X-B") + first.header("X-Empty"), "requestclient");
    EXPECT_FALSE(contains(first.fields, "X-A: client"));

    client.post("http://me:p%40ss@" + peer.url().substr(7), "text", {{"Content-Type", "text/csv"}});
    EXPECT_EQ(peer.asked.back().header("Authorization"), "Basic bWU6cEBzcw==");
    EXPECT_FALSE(contains(peer.asked.back().fields, "text/plain"));

    client.get(peer.url());
    for (const char* name : {"Authorization", "Content-Type", "Content-Length", "X-Empty"})
      EXPECT_EQ(peer.asked.back().header(name), "none") << name;
  });
}

TEST(Client, TextNeverSplitsAHead) {
  on_loop([] {
    Peer peer(fine);
    const Client client;
    for (const std::string& text : {std::string("a\r\nX: y"), std::string("a\nb"), std::string("a\0b", 3)}) {
      EXPECT_THROW(client.get(peer.url(), {{"X", text}}), std::invalid_argument);
      EXPECT_THROW(client.get(peer.url(), {{text, "x"}}), std::invalid_argument);
      EXPECT_THROW(client.send({.method = text, .url = peer.url()}), std::invalid_argument);
      EXPECT_THROW(client.post(peer.url(), {Bytes("x"), text}), std::invalid_argument);
      EXPECT_THROW(Client({.headers = {{"X", text}}}), std::invalid_argument);
    }
    EXPECT_THROW(client.get(peer.url(), {{"content-length", "1"}}), std::invalid_argument);
    EXPECT_EQ(peer.accepted, 0);
    client.get(peer.url("/a HTTP/1.1\r\nX: y"));
    EXPECT_EQ(peer.asked.back().line, "GET /a%20HTTP/1.1X:%20y");
  });
}

TEST(Client, ReadsResponsesAsServersSendThem) {
  on_loop([] {
    for (const std::string text : {
             "HTTP/1.1 200 OK\r\nX: a b\r\nContent-Length: 4\r\n\r\nbody",
             "HTTP/1.0 200 OK\nX:a b \n\nbody",
             "HTTP/1.1 200\r\nX: a\r\n\t b\r\n\r\nbody",
             "HTTP/1.1 103 Hints\r\nX: early\r\n\r\nHTTP/1.1 200 OK\r\nX: a\rb\r\n\r\nbody",
             ("HTTP/1.1 200 OK\r\nX: a b\r\nTransfer-Encoding: chunked\r\n\r\n"
              "1\r\nb\r\n3\r\nody\r\n0\r\nY: z\r\n\r\n"),
         }) {
      const Peer peer(text);
      const auto response = Client().get(peer.url());
      EXPECT_EQ(response.status(), 200) << text;
      EXPECT_EQ(response.header("X"), "a b") << text;
      EXPECT_EQ(response.body().view(), "body") << text;
    }
  });
}

TEST(Client, AResponseThatIsCutAnywhereIsAnError) {
  on_loop([] {
    const Client client;
    for (const std::string& whole :
         {reply("body"),
          std::string("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n")}) {
      for (std::size_t size = 0; size < whole.size(); ++size) {
        const Peer peer(whole.substr(0, size));
        EXPECT_THROW(client.get(peer.url()), http::ClientError) << whole.substr(0, size);
      }
    }
  });
}

TEST(Client, ErrorsNameTheCauseAndTheUrlWithoutItsPassword) {
  on_loop([] {
    const Client client;
    const Peer nonsense("SSH-2.0-OpenSSH\r\n");
    EXPECT_TRUE(fails(Cause::protocol, nonsense.url(), [&] { client.get(nonsense.url()); }));
    const tcp::Listener listener = tcp::listen();
    const std::string place = listener.address().text();
    listener.close();
    const auto get = [&] { client.get("http://me:secret@" + place + "/a"); };
    EXPECT_TRUE(fails(Cause::connect, "GET http://" + place + "/a: ", get));
    EXPECT_TRUE(contains(thrown_by(get), "refused")) << thrown_by(get);
    EXPECT_FALSE(contains(thrown_by(get), "secret"));
  });
}

TEST(Client, RefusesWhatPassesALimit) {
  on_loop([] {
    const Client client({.max_header_size = 1000, .max_body_size = 1000});
    const std::string most(1000, 'x');
    for (const std::string& text : {reply(most), "HTTP/1.0 200 OK\r\n\r\n" + most})
      EXPECT_EQ(client.get(Peer(text).url()).body().view(), most);
    const auto refused = [&](const std::string& text) {
      // The server stays, so only the limit can end the request.
      const Peer peer([&](const Asked&) { return text; });
      return fails(Cause::too_large, "1000", [&] { client.get(peer.url()); });
    };
    EXPECT_TRUE(refused(reply(most + 'x')));
    EXPECT_TRUE(refused("HTTP/1.1 200 OK\r\nContent-Length: 1001\r\n\r\n"));
    EXPECT_TRUE(refused("HTTP/1.0 200 OK\r\n\r\nx" + most));
    EXPECT_TRUE(refused("HTTP/1.1 200 OK\r\nX: " + most + "\r\n"));
    EXPECT_TRUE(refused(reply(gzip(most + 'x'), "Content-Encoding: gzip\r\n")));
  });
}

TEST(Client, UndoesOnlyTheCompressionThatItAskedFor) {
  on_loop([] {
    const std::string text(2'000'000, 'x');
    const Bytes packed = gzip(text);
    Bytes body = packed;
    Peer peer([&](const Asked&) { return reply(body, "Content-Encoding: GZIP\r\n"); });
    const Client client;
    const auto response = client.get(peer.url());
    EXPECT_EQ(peer.asked.back().header("Accept-Encoding"), "gzip");
    EXPECT_TRUE(response.body() == text);
    EXPECT_EQ(response.headers().text(), "");
    EXPECT_TRUE(client.get(peer.url(), {{"Accept-Encoding", "gzip"}}).body() == packed);
    EXPECT_TRUE(Client({.decompress = false}).get(peer.url()).body() == packed);
    body = packed.slice(0, packed.size() - 4);
    EXPECT_TRUE(fails(Cause::closed, peer.url(), [&] { client.get(peer.url()); }));
    body = Bytes("this is not gzip, whatever the header says");
    EXPECT_TRUE(fails(Cause::protocol, peer.url(), [&] { client.get(peer.url()); }));
    body = {};
    EXPECT_TRUE(client.get(peer.url()).body().empty());
  });
}

TEST(Redirects, ChangeTheMethodAsBrowsersDo) {
  on_loop([] {
    Peer peer([](const Asked& request) {
      if (request.line.ends_with("/end%20here")) return reply(request.line.substr(0, 3) + request.body);
      return redirect(std::stoi(request.line.substr(request.line.size() - 3)), "../end here#top");
    });
    const Client client;
    for (const auto& [method, status, arrives] : {std::tuple("POST", "301", "GET"),
                                                  {"POST", "302", "GET"},
                                                  {"PUT", "302", "PUTbody"},
                                                  {"PUT", "303", "GET"},
                                                  {"POST", "307", "POSbody"},
                                                  {"POST", "308", "POSbody"}}) {
      const auto response =
          client.send({method, peer.url("/a/") + status, {{"Content-Type", "a/b"}}, "body"});
      EXPECT_EQ(response.body().view(), arrives) << method << status;
      EXPECT_EQ(response.url().text(), peer.url("/end%20here"));
      EXPECT_EQ(peer.asked.back().header("Content-Type"), response.method() == "GET" ? "none" : "a/b");
    }
    EXPECT_EQ(peer.accepted, 1);
    EXPECT_EQ(Client({.max_redirects = 0}).get(peer.url("/302")).status(), 302);
  });
}

TEST(Redirects, AreLimitedAndLeadOnlyToHttp) {
  on_loop([] {
    const Peer circle([](const Asked&) { return redirect(302, "/"); });
    EXPECT_TRUE(fails(Cause::redirect, "more than 10", [&] { Client().get(circle.url()); }));
    EXPECT_EQ(circle.asked.size(), 11);
    const Peer elsewhere(redirect(302, "file:///nothing"));
    EXPECT_TRUE(fails(Cause::redirect, "file:///nothing", [&] { Client().get(elsewhere.url()); }));
  });
}

TEST(Redirects, TakeNoCredentialsToAnotherOrigin) {
  on_loop([] {
    std::string back;
    const Peer other([&](const Asked&) { return redirect(302, back); });
    const Peer home([&](const Asked& request) {
      if (request.line == "GET /back") return reply("");
      return redirect(302, request.line == "GET /" ? "/same" : other.url());
    });
    back = home.url("/back");
    Client({.headers = {{"X-Api-Key", "secret"}}})
        .get("http://me:secret@" + home.url().substr(7), {{"Cookie", "secret"}, {"Accept", "a/b"}});
    ASSERT_EQ(home.asked.size(), 3);
    for (const char* name : {"X-Api-Key", "Cookie", "Authorization"}) {
      EXPECT_NE(home.asked[1].header(name), "none") << name;
      EXPECT_EQ(other.asked.at(0).header(name), "none") << name;
      EXPECT_EQ(home.asked[2].header(name), "none") << name;
    }
    EXPECT_EQ(other.asked.at(0).header("Accept"), "a/b");
  });
}

TEST(Pool, OnlyIdempotentRequestsAreRetriedWhenAKeptConnectionCloses) {
  on_loop([] {
    const auto times_sent = [](const std::string& method, const http::Fields& fields, bool succeeds) {
      const Peer peer([](const Asked& request, const tcp::Stream& stream) {
        if (request.connection == 0 && request.line != "GET /first") return false;
        stream.write(reply(request.body));
        return true;
      });
      const Client client;
      client.get(peer.url("/first"));
      const auto send = [&] {
        EXPECT_EQ(client.send({method, peer.url(), fields, "once"}).body().view(), "once");
      };
      if (succeeds) {
        send();
      } else {
        EXPECT_TRUE(fails(Cause::closed, "not safe to send again", send));
      }
      client.get(peer.url("/last"));
      return peer.asked.size() - 2;
    };
    for (const char* method : {"GET", "PUT", "DELETE"}) EXPECT_EQ(times_sent(method, {}, true), 2) << method;
    for (const char* method : {"POST", "PATCH"}) EXPECT_EQ(times_sent(method, {}, false), 1) << method;
    EXPECT_EQ(times_sent("POST", {{"Idempotency-Key", "1"}}, true), 2);
  });
}

TEST(Pool, AConnectionThatWasClosedEarlierIsNotUsed) {
  on_loop([] {
    const Peer peer(reply("fine"));
    const Client client;
    for (int i = 1; i <= 3; ++i) {
      EXPECT_TRUE(client.post(peer.url(), "once").ok());
      wait_until([&] { return peer.ended == i; });
    }
    EXPECT_EQ(peer.asked.size(), 3);
  });
}

TEST(Pool, KeepsConnectionsBetweenBurstsUpToItsLimits) {
  on_loop([] {
    const auto burst = [](const Client& client, const Peer& peer) {
      map_concurrent(std::vector<int>(20), 20, [&](int) { client.get(peer.url()); });
    };
    const Peer kept(fine);
    const Client client;
    for (int i = 0; i < 5; ++i) burst(client, kept);
    EXPECT_LE(kept.accepted, 20);
    EXPECT_EQ(kept.ended, 0);

    for (const unsigned most : {0, 1, 2}) {
      const Peer few(fine);
      const Client small({.idle_timeout = 24h, .max_idle_connections = most});
      burst(small, few);
      wait_until([&] { return few.accepted - few.ended == static_cast<int>(most); });
    }

    const Peer brief(fine);
    const Client hasty({.idle_timeout = 5ms});
    for (int i = 0; i < 2; ++i) {
      burst(hasty, brief);
      wait_until([&] { return brief.ended == brief.accepted; });
    }
  });
}

struct User {
  std::string name;
  int age = 0;
};
BOOST_DESCRIBE_STRUCT(User, (), (name, age))

TEST(Client, SendsAndReadsJson) {
  on_loop([] {
    const Peer peer([](const Asked& request) { return reply(request.body); });
    const Client client;
    EXPECT_EQ(client.post(peer.url(), User{"Ada", 36}).json<User>().age, 36);
    EXPECT_EQ(peer.asked.back().header("Content-Type"), "application/json");
    const auto response = client.post(peer.url(), json::Object{{"name", 1}});
    EXPECT_EQ(response.json()["name"].as<int>(), 1);
    EXPECT_TRUE(
        fails(Cause::protocol, peer.url("/: status 200, with bad JSON"), [&] { response.json<User>(); }));
  });
}

TEST(Client, GoesThroughAProxy) {
  on_loop([] {
    const Peer proxy(fine);
    const Peer origin(fine);
    Client({.proxy = proxy.url()}).get(origin.url("/a"));
    EXPECT_EQ(proxy.asked.at(0).line, "GET " + origin.url("/a"));
    EXPECT_EQ(origin.accepted, 0);

    const Peer refusing(reply("", "", 407));
    EXPECT_TRUE(
        fails(Cause::connect, "407", [&] { Client({.proxy = refusing.url()}).get("https://a.invalid"); }));
    const auto misspelt = [&] {
      Client({.proxy = "htp://me:secret@" + proxy.url().substr(7)}).get(origin.url());
    };
    EXPECT_TRUE(fails(Cause::connect, "proxy", misspelt));
    EXPECT_FALSE(contains(thrown_by(misspelt), "secret"));
  });
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment meanwhile
TEST(Client, TheEnvironmentNamesAProxyButOverrulesNone) {
  on_loop([] {
    const Peer proxy(fine);
    const Peer origin(fine);
    setenv("http_proxy", proxy.url().c_str(), 1);
    setenv("no_proxy", "direct.invalid", 1);
    Client().get("http://far.invalid/");
    Client().get(origin.url());
    EXPECT_TRUE(fails(Cause::resolve, "direct.invalid", [] { Client().get("http://direct.invalid/"); }));
    Client({.proxy = proxy.url()}).get("http://direct.invalid/");
    ASSERT_EQ(proxy.asked.size(), 2);
    EXPECT_EQ(proxy.asked[0].line + ' ' + proxy.asked[1].line,
              "GET http://far.invalid/ GET http://direct.invalid/");
  });
  unsetenv("http_proxy");
  unsetenv("no_proxy");
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace weft::test
