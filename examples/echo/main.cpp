// A TCP echo server on all loops, and clients that talk to it in lines, beside a Unix socket and UDP.
#include <unistd.h>

#include <iostream>
#include <string>

#include <weft/flow.hpp>
#include <weft/net.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

namespace {

void echo(const weft::ByteStream& stream) {
  for (weft::Bytes data; !(data = stream.read()).empty();) stream.write(data);
  stream.close();
}

void serve(const weft::tcp::Listener& listener) {
  for (std::size_t next = 0;; ++next) {
    const std::size_t loop = next % weft::this_loop::count();
    weft::spawn_on(loop, [stream = listener.accept()] { echo(stream); }).detach();
  }
}

bool over_tcp() {
  const weft::tcp::Listener listener = weft::tcp::listen({.port = 0});
  const weft::Task<> server = weft::spawn([&] { serve(listener); });

  const weft::tcp::Stream stream = weft::tcp::connect("localhost", listener.port());
  stream.on_close([] { std::cout << "closed\n"; });
  stream.write(weft::flow::range(0, 100).map([](int i) { return std::to_string(i) + "\r\n"; }));
  stream.shutdown();
  const std::size_t sevens =
      stream.lines().filter([](std::string_view line) { return line.ends_with('7'); }).count();
  stream.close();
  return sevens == 10;
}

bool over_unix_socket(const std::string& path) {
  const weft::uds::Listener listener = weft::uds::listen({.path = path});
  const weft::Task<> server = weft::spawn([&] { echo(listener.accept()); });
  const weft::uds::Stream stream = weft::uds::connect(path);
  stream.write("status\n");
  return stream.read_line() == "status";
}

bool over_udp() {
  const weft::udp::Socket server = weft::udp::bind({.port = 0});
  const weft::udp::Socket client = weft::udp::connect(server.address());
  client.send("ping");
  const weft::udp::Datagram request = server.receive();
  server.send_to("pong", request.from);
  return client.receive().data == "pong";
}

}  // namespace

int main() {
  return weft::run([] {
    return over_tcp() && over_unix_socket("@echo-" + std::to_string(getpid())) && over_udp() ? 0 : 1;
  });
}
