// The spans of calls.
#include <weft/task.hpp>
#include <weft/tracing.hpp>

#include "grpc/fixture.hpp"
#include "support/spans.hpp"

namespace weft::test {
namespace {

constexpr auto unary = pb::Other::delete_;
constexpr auto duplex = pb::Other::Other;

void serve(const http::Router& routes, ext::FunctionRef<void(const grpc::Client&)> body) {
  run({.loops = 1}, [&] {
    const http::Server server = http::listen({}, routes);
    body(client_of(server.port()));
  });
}

/// "code", with "!" if the span has failed.
std::string status_of(const ReadSpan& span) {
  return span.attributes.at("rpc.grpc.status_code") + (span.failed ? "!" : "");
}

TEST(GrpcSpans, AreNamedForTheMethodAndCarryTheContext) {
  Spans spans;
  http::Router routes;
  grpc::route(routes, unary, [](Chunk request) { return tracing::in_span("work", [&] { return request; }); });
  grpc::route(routes, duplex, [](const Flow<Chunk>& requests) -> Flow<Chunk> {
    return requests.map([](Chunk request) { return tracing::in_span("work", [&] { return request; }); });
  });
  serve(routes, [&](const grpc::Client& client) {
    for (const bool streams : {false, true}) {
      tracing::in_span("root", [&] {
        streams ? void(client.call(duplex, flow::of(chunk(1))).count()) : void(client.call(unary, chunk(1)));
      });
      const auto all = spans.take(4);
      ASSERT_EQ(all.size(), 4);
      for (std::size_t i = 1; i < all.size(); ++i)
        EXPECT_EQ(all[i].trace + all[i].parent, all[0].trace + all[i - 1].id);
      for (const ReadSpan& span : {all[1], all[2]}) {
        EXPECT_EQ('/' + span.name, streams ? duplex.path : unary.path);
        EXPECT_EQ(span.attributes.at("rpc.service") + '/' + span.attributes.at("rpc.method"), span.name);
        EXPECT_EQ(span.attributes.at("rpc.system"), "grpc");
        EXPECT_EQ(status_of(span), "0");
      }
    }
  });
}

TEST(GrpcSpans, HaveTheStatusThatTheCallerSees) {
  Spans spans;
  http::Router routes;
  grpc::route(routes, unary, [](const Chunk& request) -> Chunk {
    if (size_of(request) == 0) sleep_for(1h);
    throw grpc::Error(static_cast<Code>(size_of(request)), "no");
  });
  serve(routes, [&](const grpc::Client& client) {
    const auto statuses = [&](Code code, ext::FunctionRef<void()> call) {
      EXPECT_EQ(code_of(call), code);
      const auto all = spans.take(2);
      return status_of(all.at(0)) + ' ' + status_of(all.at(1));
    };
    EXPECT_EQ(statuses(Code::not_found, [&] { client.call(unary, chunk(5)); }), "5! 5");
    EXPECT_EQ(statuses(Code::internal, [&] { client.call(unary, chunk(13)); }), "13! 13!");
    EXPECT_EQ(statuses(Code::unimplemented, [&] { client.call(duplex, flow::of(chunk(1))).count(); }),
              "12! 12!");
    EXPECT_EQ(code_of([&] { client.call(unary, chunk(0), {.timeout = 100ms}); }), Code::deadline_exceeded);
    EXPECT_EQ(status_of(spans.take(1).at(0)), "4!");
  });
}

}  // namespace
}  // namespace weft::test
