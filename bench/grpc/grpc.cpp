// Usage: bench-grpc server PORT
//        bench-grpc client PORT SIZE CONCURRENCY SECONDS
// The server sends each message back. The client warms up for half of SECONDS, and then prints its calls and
// its CPU seconds.
#include <google/protobuf/wrappers.pb.h>

#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <string>

#include <weft/grpc.hpp>
#include <weft/http/server.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

namespace {

using google::protobuf::BytesValue;
using Seconds = std::chrono::duration<double>;

constexpr weft::grpc::Method<BytesValue, BytesValue> echo{"/bench.Echo/Echo"};

void serve(int port) {
  weft::http::Router routes;
  weft::grpc::route(routes, echo, [](BytesValue request) { return request; });
  weft::http::serve({.port = static_cast<std::uint16_t>(port)}, routes);
}

void measure(const std::string& port, int size, int concurrency, Seconds length) {
  const weft::grpc::Client client("http://127.0.0.1:" + port);
  BytesValue request;
  request.mutable_value()->assign(size, 'x');
  const auto call_for = [&](weft::Delay time) {
    std::size_t calls = 0;
    const weft::TimePoint end = time.from_now();
    weft::scope([&](weft::Scope& tasks) {
      for (int i = 0; i < concurrency; ++i) {
        tasks.spawn([&] {
          for (; weft::now() < end; ++calls) {
            if (client.call(echo, request).value().size() != request.value().size())
              throw std::runtime_error("the response is wrong");
          }
        });
      }
    });
    return calls;
  };
  call_for(length / 2);
  const std::clock_t start = std::clock();
  const std::size_t calls = call_for(length);
  std::printf("%zu %f\n", calls, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 && argc != 6)
    return std::fputs("usage: bench-grpc server PORT | client PORT SIZE CONCURRENCY SECONDS\n", stderr), 2;
  weft::run([&] {
    if (argc == 3) return serve(std::stoi(argv[2]));
    measure(argv[2], std::stoi(argv[3]), std::stoi(argv[4]), Seconds(std::stod(argv[5])));
  });
}
