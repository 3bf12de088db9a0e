// The spans of the HTTP server, the client and the proxy.
#include <weft/flow/sources.hpp>
#include <weft/http/client.hpp>
#include <weft/http/proxy.hpp>
#include <weft/http/server.hpp>
#include <weft/runtime.hpp>
#include <weft/tracing.hpp>

#include "servers/port.hpp"
#include "support/harness.hpp"
#include "support/spans.hpp"

namespace weft::test {
namespace {

using http::Request;
using http::Response;

const std::string trace_id = "0af7651916cd43dd8448eb211c80319c";
const std::string traceparent = "00-" + trace_id + "-b7ad6b7169203331-01";

http::Router routes() {
  http::Router router;
  router.get("/headers/{any}", [](Request& request) {
    std::string seen;
    for (const auto [name, value] : request.headers()) {
      if (name.starts_with("trace") || name.starts_with("Trace")) seen.append(value) += ';';
    }
    return seen;
  });
  router.get("/moved",
             [](Request&) { return Response(302).set_header("Location", "/headers/1?token=secret"); });
  router.get("/throws", [](Request&) -> Response { throw std::range_error("too far"); });
  router.get("/breaks", [](Request&) {
    return flow::create<Bytes>([](auto& emit) {
      emit(Bytes("piece"));
      tracing::in_span("flow", [] { sleep_for(20ms); });
      throw http::Error(500, "broken");
    });
  });
  return router;
}

std::string url_of(const http::Server& server) { return "http://" + server.address().text(); }

class HttpSpans : public ::testing::TestWithParam<bool> {
 protected:
  static void with_server(ext::FunctionRef<void(const http::Client&, const std::string& url)> body) {
    run({.loops = 2}, [&] {
      const http::Server server = http::listen({}, routes());
      body(http::Client({.cleartext_http2 = GetParam()}), url_of(server));
    });
  }

  Spans spans_;
};
INSTANTIATE_TEST_SUITE_P(Http2, HttpSpans, ::testing::Bool());

TEST_P(HttpSpans, FollowTheConventionsAndHoldNoSecret) {
  with_server([&](const http::Client& client, const std::string& url) {
    const std::string seen(client
                               .get("http://me:secret@" + url.substr(7) + "/headers/7?token=secret",
                                    {{"Traceparent", traceparent}})
                               .body());
    const auto all = spans_.take(2);
    ASSERT_EQ(all.size(), 2);
    EXPECT_EQ(seen, "00-" + all[0].trace + '-' + all[0].id + "-01;");
    Attributes shared{{"http.request.method", "GET"},
                      {"http.response.status_code", "200"},
                      {"network.protocol.version", GetParam() ? "2" : "1.1"},
                      {"server.address", "127.0.0.1"},
                      {"server.port", url.substr(url.rfind(':') + 1)}};
    Attributes asked = shared;
    asked["url.full"] = url + "/headers/7";
    shared.insert({{"http.route", "/headers/{any}"},
                   {"url.path", "/headers/7"},
                   {"url.scheme", "http"},
                   {"client.address", "127.0.0.1"},
                   {"user_agent.original", "weft"}});
    EXPECT_EQ(all[0].name, "GET");
    EXPECT_EQ(all[0].kind, 3);
    EXPECT_EQ(all[0].attributes, asked);
    EXPECT_EQ(all[1].name, "GET /headers/{any}");
    EXPECT_EQ(all[1].kind, 2);
    EXPECT_EQ(all[1].attributes, shared);
    EXPECT_EQ(all[1].trace + all[1].parent, all[0].trace + all[0].id);
    EXPECT_FALSE(all[0].failed || all[1].failed);
  });
}

TEST_P(HttpSpans, ServerContinuesOnlyAValidContext) {
  with_server([&](const http::Client& client, const std::string& url) {
    const auto send = [&](const http::Fields& headers) {
      tracing::untraced([&] { client.get(url + "/headers/1", headers); });
    };
    send({{"TraceParent", traceparent}, {"tracestate", "a=1"}, {"TraceState", "b=2"}});
    const ReadSpan continued = spans_.take(1).at(0);
    EXPECT_EQ(continued.trace, trace_id);
    EXPECT_EQ(continued.state, "a=1,b=2");
    send({{"traceparent", traceparent.substr(0, 54) + '0'}});
    send({{"traceparent", traceparent}, {"traceparent", traceparent}, {"tracestate", "a=1"}});
    send({{"traceparent", "nonsense"}});
    const auto restarted = spans_.take(2);
    EXPECT_EQ(restarted.size(), 2);
    for (const ReadSpan& span : restarted) {
      EXPECT_NE(span.trace, trace_id);
      EXPECT_EQ(span.parent + span.state, "");
    }
  });
}

TEST_P(HttpSpans, EachRedirectIsASpan) {
  with_server([&](const http::Client& client, const std::string& url) {
    tracing::in_span("call", [&] { client.get(url + "/moved"); });
    const auto all = spans_.take(5);
    EXPECT_EQ(all.at(1).attributes.at("http.response.status_code"), "302");
    EXPECT_EQ(all.at(3).parent, all[0].id);
    EXPECT_EQ(all[3].attributes.at("http.request.resend_count"), "1");
    EXPECT_EQ(all[3].attributes.at("url.full"), url + "/headers/1");
    EXPECT_EQ(all.at(4).parent, all[3].id);
  });
}

TEST_P(HttpSpans, FailuresAreMarkedOnTheSideThatHasThem) {
  const Reports reports;
  with_server([&](const http::Client& client, const std::string& url) {
    const auto errors = [&](std::size_t count) {
      std::string text;
      for (ReadSpan& span : spans_.take(count)) text += span.name + ':' + span.attributes["error.type"] + ' ';
      return text;
    };
    client.send({.method = "MADEUP", .url = url + "/nowhere"});
    EXPECT_EQ(errors(2), "HTTP:404 HTTP: ");
    client.get(url + "/throws");
    const ReadSpan thrown = spans_.take(2).at(1);
    EXPECT_EQ(thrown.attributes.at("error.type") + thrown.message, "500too far");
    EXPECT_THROW(client.get(url + "/breaks"), http::ClientError);
    EXPECT_EQ(errors(3), "GET:closed GET /breaks:broken_response flow: ");

    const ReservedPort closed;
    EXPECT_THROW(client.get("http://127.0.0.1:" + std::to_string(closed.number())), http::ClientError);
    EXPECT_EQ(errors(1), "GET:connect ");
  });
}

TEST_P(HttpSpans, ARequestThatIsGivenUpIsNoFaultOfTheServers) {
  run({.loops = 1}, [&] {
    Promise<> arrived;
    http::Router router;
    router.get("/",
               [&](Request&) {
                 arrived.set_value();
                 sleep_for(1h);
                 return "";
               },
               {.cancel_on_disconnect = true});
    const http::Server server = http::listen({}, router);
    const http::Client client({.cleartext_http2 = GetParam()});
    {
      const Task<> asking = spawn([&] { client.get(url_of(server)); });
      arrived.future().get();
    }
    const auto all = spans_.take(2);
    EXPECT_EQ(all.at(0).attributes.at("error.type"), "cancelled");
    EXPECT_EQ(all.at(1).attributes.at("http.response.status_code"), "499");
    EXPECT_FALSE(all[1].failed);
  });
}

TEST_P(HttpSpans, ProxyPutsItselfBetweenClientAndUpstream) {
  with_server([&](const http::Client& client, const std::string& url) {
    for (const bool rewrites : {false, true}) {
      http::ProxyOptions options{.cleartext_http2 = GetParam()};
      if (rewrites) options.rewrite = [](const Request&, http::ClientRequest&) {};
      http::Router router;
      router.get("/{*rest}", http::proxy({url}, options));
      const http::Server proxy = http::listen({}, router);
      const std::string seen(tracing::untraced([&] {
        return client
            .get(url_of(proxy) + "/headers/1?token=secret",
                 {{"traceparent", traceparent}, {"tracestate", "a=1"}})
            .body();
      }));
      const auto all = spans_.take(3);
      ASSERT_EQ(all.size(), 3);
      EXPECT_EQ(seen, "00-" + trace_id + '-' + all[1].id + "-01;a=1;");
      EXPECT_EQ(all[1].attributes.at("url.full"), url + "/headers/1");
      EXPECT_EQ(all[1].parent + all[2].parent, all[0].id + all[1].id);
    }
  });
}

TEST(NoHttpSpans, HeadersPassUntouchedWhileTracingIsOff) {
  run({.loops = 1}, [] {
    const http::Server server = http::listen({}, routes());
    http::Router router;
    router.get("/{*rest}", http::proxy({url_of(server)}));
    const http::Server proxy = http::listen({}, router);
    const http::Client client;
    EXPECT_EQ(client.get(url_of(proxy) + "/headers/1").body(), "");
    EXPECT_EQ(client.get(url_of(proxy) + "/headers/1", {{"traceparent", traceparent}}).body(),
              traceparent + ';');
  });
}

}  // namespace
}  // namespace weft::test
