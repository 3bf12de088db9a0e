// The cases of gRPC's interoperability descriptions, in both directions, with gRPC for Python as the peer.
#include <csignal>
#include <vector>

#include <weft/channel.hpp>
#include <weft/event.hpp>
#include <weft/io/process.hpp>
#include <weft/task.hpp>

#include "grpc/fixture.hpp"

namespace weft::test {
namespace {

namespace service = pb::TestService;
using google::protobuf::Empty;

constexpr const char* python = "/usr/bin/python3";  // The one that sees Debian's packages.
constexpr const char* initial = "x-grpc-test-echo-initial";
constexpr const char* trailing = "x-grpc-test-echo-trailing-bin";

void echo_metadata(grpc::Call& call) {
  const grpc::Metadata metadata = call.metadata();
  if (const auto value = metadata.find(initial)) call.add_header(initial, *value);
  if (const auto value = metadata.find(trailing)) call.add_trailer(trailing, *value);
}

void echo_status(const pb::EchoStatus& status) {
  if (status.code() != 0) throw grpc::Error(static_cast<Code>(status.code()), status.message());
}

Flow<Chunk> responses_to(const pb::StreamingRequest& request) {
  echo_status(request.response_status());
  return flow::from(request.response_parameters()).map([](const pb::ResponseParameters& response) {
    sleep_for(std::chrono::microseconds(response.interval_us()));
    return chunk(response.size());
  });
}

http::Router interop_routes(bool compress) {
  http::Router routes;
  routes.use([](http::Request& request, http::Next next) {
    const auto status = request.header("x-refuse");
    return status ? http::Response(std::stoi(std::string(*status)), "refused\n") : next();
  });
  grpc::Health().add_to(routes);
  grpc::route(routes, service::EmptyCall, [](const Empty&) { return Empty(); });
  grpc::route(routes, service::UnaryCall,
              [](const pb::SimpleRequest& request, grpc::Call& call) {
                echo_metadata(call);
                echo_status(request.response_status());
                return chunk(request.response_size());
              },
              {.compress = compress});
  grpc::route(routes, service::StreamingOutputCall, &responses_to, {.compress = compress});
  grpc::route(routes, service::StreamingInputCall, [](const Flow<Chunk>& chunks) {
    std::size_t size = 0;
    chunks.for_each([&](const Chunk& each) { size += size_of(each); });
    pb::Total total;
    total.set_aggregated_payload_size(static_cast<int>(size));
    return total;
  });
  grpc::route(routes, service::FullDuplexCall,
              [](const Flow<pb::StreamingRequest>& requests, grpc::Call& call) {
                echo_metadata(call);
                return requests.concat_map(&responses_to);
              });
  return routes;
}

pb::StreamingRequest streaming(std::initializer_list<int> sizes) {
  pb::StreamingRequest request;
  for (const int size : sizes) request.add_response_parameters()->set_size(size);
  return request;
}

std::vector<std::size_t> sizes_of(const Flow<Chunk>& chunks) { return chunks.map(&size_of).to_vector(); }

void check_messages(const grpc::Client& client) {
  EXPECT_EQ(client.call(service::EmptyCall, {}).ByteSizeLong(), 0U);

  pb::SimpleRequest large;
  large.set_response_size(314159);
  *large.mutable_payload() = chunk(271828).payload();
  const std::vector<std::size_t> sizes{31415, 9, 2653, 58979};
  for (const grpc::Metadata& metadata : {grpc::Metadata(), grpc::Metadata{{"x-compress", "1"}}}) {
    EXPECT_EQ(size_of(client.call(service::UnaryCall, large, {.metadata = metadata})), 314159U);
    EXPECT_EQ(sizes_of(client.call(service::StreamingOutputCall, streaming({31415, 9, 2653, 58979}),
                                   {.metadata = metadata})),
              sizes);
    pb::SimpleRequest too_much;
    too_much.set_response_size(1 << 22);
    EXPECT_EQ(code_of([&] { client.call(service::UnaryCall, too_much, {.metadata = metadata}); }),
              Code::resource_exhausted);
    const auto too_large = client.call(service::StreamingOutputCall, streaming({1 << 22}), {metadata});
    EXPECT_EQ(code_of([&] { too_large.count(); }), Code::resource_exhausted);
  }

  const Flow<Chunk> chunks = flow::of(chunk(27182), chunk(8), chunk(1828), chunk(45904));
  for (const bool compress : {false, true}) {
    EXPECT_EQ(size_of(client.call(service::UnaryCall, large, {.compress = compress})), 314159U);
    EXPECT_EQ(
        client.call(service::StreamingInputCall, chunks, {.compress = compress}).aggregated_payload_size(),
        74922);
  }
  EXPECT_EQ(client.call(service::FullDuplexCall, flow::empty<pb::StreamingRequest>()).count(), 0U);

  // Ping-pong: each request waits for the response to the one before.
  const Channel<pb::StreamingRequest> requests(1);
  requests.send(streaming({31415}));
  std::vector<std::size_t> got;
  for (const Chunk& response : client.call(service::FullDuplexCall, flow::from(requests))) {
    got.push_back(size_of(response));
    if (got.size() < sizes.size()) {
      requests.send(streaming({static_cast<int>(sizes[got.size()])}));
    } else {
      requests.close();
    }
  }
  EXPECT_EQ(got, sizes);
}

void check_metadata(const grpc::Client& client) {
  const std::string binary("\xab\xab\xab\0", 4);
  grpc::ResponseMetadata received;
  const grpc::CallOptions options{.metadata = {{initial, "a value"}, {trailing, binary}},
                                  .received = &received};
  const auto expect_echo = [&] {
    EXPECT_EQ(received.headers.find(initial), "a value");
    EXPECT_EQ(received.trailers.find(trailing), binary);
  };
  pb::SimpleRequest request;
  client.call(service::UnaryCall, request, options);
  expect_echo();
  EXPECT_EQ(client.call(service::FullDuplexCall, flow::of(streaming({314159})), options).count(), 1U);
  expect_echo();
  request.mutable_response_status()->set_code(5);
  EXPECT_EQ(code_of([&] { client.call(service::UnaryCall, request, options); }), Code::not_found);
  expect_echo();
}

void check_failures(const grpc::Client& client) {
  const std::string text = "\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈 5%41+\t\n";
  pb::SimpleRequest request;
  request.mutable_response_status()->set_code(2);
  request.mutable_response_status()->set_message(text);
  EXPECT_EQ(thrown_by([&] { client.call(service::UnaryCall, request); }), "UNKNOWN: " + text);

  // The requests never end, so it is the status that ends the call.
  const Channel<pb::StreamingRequest> requests(1);
  pb::StreamingRequest failing;
  *failing.mutable_response_status() = request.response_status();
  requests.send(failing);
  const Flow<Chunk> duplex = client.call(service::FullDuplexCall, flow::from(requests));
  EXPECT_EQ(thrown_by([&] { duplex.count(); }), "UNKNOWN: " + text);

  requests.send(streaming({31415}));
  EXPECT_EQ(size_of(*duplex.first()), 31415U);  // This cancels after the first response.
  const Flow<Chunk> timed = client.call(service::FullDuplexCall, flow::from(requests), {.timeout = 20ms});
  EXPECT_EQ(code_of([&] { timed.count(); }), Code::deadline_exceeded);

  Event begun;
  const Task<> uploading = spawn([&] {
    client.call(service::StreamingInputCall, flow::create<Chunk>([&](auto& /*emit*/) {
                  begun.set();
                  sleep_until(never);
                }));
  });
  begun.wait();
  uploading.cancel();
  EXPECT_THROW(uploading.get(), FutureCancelled);

  EXPECT_EQ(code_of([&] { client.call(service::UnimplementedCall, {}); }), Code::unimplemented);
  EXPECT_EQ(code_of([&] { client.call(pb::Other::delete_, {}); }), Code::unimplemented);
}

void check_all(const grpc::Client& client) {
  check_failures(client);
  check_metadata(client);
  check_messages(client);
}

TEST(GrpcInterop, PythonCallsWeft) {
  run({.loops = 2}, [] {
    for (const bool compress : {false, true}) {
      const http::Server server = http::listen({}, interop_routes(compress));
      const ProcessResult result = run_process(
          {python, "-B", WEFT_GRPC_PEER, "client", std::to_string(server.port())}, {.check = false});
      EXPECT_TRUE(result.status.ok() && result.output.view().ends_with("case_health\n"))
          << result.error.view();
    }
  });
}

TEST(GrpcInterop, WeftCallsWeft) {
  run({.loops = 2}, [] {
    for (const bool compress : {false, true}) {
      const http::Server server = http::listen({}, interop_routes(compress));
      check_all(client_of(server.port()));
    }
  });
}

TEST(GrpcInterop, WeftCallsPythonUntilItIsKilled) {
  run({.loops = 1}, [] {
    const Process server({python, "-B", WEFT_GRPC_PEER, "server"},
                         {.input = Redirect::pipe(), .output = Redirect::pipe()});
    const grpc::Client client = client_of(std::stoi(std::string(server.output().read_until("\n").view())));
    check_all(client);

    grpc::ResponseMetadata received;
    with_timeout(1000s, [&] { client.call(service::UnaryCall, {}, {.received = &received}); });
    EXPECT_NEAR(std::stoi(received.trailers.find("x-seconds-left").value()), 1000, 100);

    pb::StreamingRequest slow = streaming({1, 1});
    slow.mutable_response_parameters(1)->set_interval_us(600'000'000);
    const Flow<Chunk> responses = client.call(service::StreamingOutputCall, slow);
    EXPECT_EQ(code_of([&] { responses.for_each([&](const Chunk&) { server.kill(SIGKILL); }); }),
              Code::unavailable);
    server.wait();
    EXPECT_EQ(code_of([&] { client.call(service::EmptyCall, {}); }), Code::unavailable);
  });
}

}  // namespace
}  // namespace weft::test
