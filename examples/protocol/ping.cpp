// A protocol as a state machine, with no task and no stack for a connection. The server answers each line
// "PING" with "PONG", and any other line with "ERROR". The clients in `main` check its answers.
#include <chrono>
#include <iostream>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>

#include <weft/io/ext/accept.hpp>
#include <weft/io/ext/transport.hpp>
#include <weft/net.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

namespace {

using namespace std::chrono_literals;

class PingConnection final : weft::io::Transport {
 public:
  explicit PingConnection(weft::io::Fd fd) noexcept : Transport(std::move(fd)) {}

  static void open(weft::io::Fd fd) {
    auto connection = std::make_unique<PingConnection>(std::move(fd));
    connection->attach();
    connection.release()->receive_up_to(high_water);  // From here on it owns itself.
  }

 private:
  void on_input() noexcept override { serve(); }
  void on_output() noexcept override { serve(); }
  void on_closed() noexcept override { delete this; }
  weft::Delay stall_limit() const noexcept override { return 30s; }

  void serve() noexcept try {
    if (output_error() != 0) return close();
    // While the output is full, requests stay in the input. So a client that does not read is held back.
    while (!finished_ && output().size() < high_water) {
      const std::size_t end = input().view().find('\n');
      if (end == std::string_view::npos) {
        finished_ = input_ended() || input().size() >= high_water;
        break;
      }
      output().copy(input().view().substr(0, end) == "PING" ? "PONG\n" : "ERROR\n");
      input().consume(end + 1);
    }
    send_output();
    receive_up_to(high_water);
    if (finished_ && output().empty()) linger({.timeout = 5s});
  } catch (const std::bad_alloc&) {
    reset();
  }

  bool finished_ = false;  // The client has ended its input, or has sent a line that is too long.
};

void serve(const weft::tcp::Listener& listener) {
  for (;;) PingConnection::open(weft::io::accept_fd(listener).fd);
}

void check(const weft::Address& server, const std::string& request, const std::string& expected) {
  const weft::tcp::Stream stream = weft::tcp::connect(server);
  weft::Task<> writer = weft::spawn([&] {
    stream.write(request);
    stream.shutdown();
  });
  if (stream.read_all() != expected) throw std::runtime_error("a wrong answer to " + request.substr(0, 20));
  writer.get();
  std::cout << request.size() << " bytes were answered with " << expected.size() << '\n';
}

std::string repeated(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

}  // namespace

int main() {
  weft::run([] {
    const weft::tcp::Listener listener = weft::tcp::listen();
    const weft::Task<> server = weft::spawn([&] { serve(listener); });
    check(listener.address(), "PING\nhello\nPING\n", "PONG\nERROR\nPONG\n");
    check(listener.address(), repeated("PING\n", 200'000), repeated("PONG\n", 200'000));
    // The server stops at the endless line, and its answer still arrives.
    check(listener.address(), "PING\n" + std::string(4'000'000, 'x'), "PONG\n");
  });
}
