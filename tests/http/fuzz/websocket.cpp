// A libFuzzer target for a WebSocket. `run websocket` builds and starts it.
//
// An input is what a client sends after the handshake, after one byte that says how to cut it. Beside the
// sanitizers' findings, these are faults: a hang, a report, a close handler that does not run exactly once,
// and answers that depend on the cuts.
#include "rig.hpp"

namespace {

using namespace weft;
using fuzz::require;

constexpr std::string_view handshake =
    "GET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";

struct Echo {
  std::string* log;

  void on_message(const ws::Socket& socket, const ws::Message& message) const {
    if (message.view().starts_with('w')) fuzz::pass_turn();
    socket.send(message);
    if (message.view().ends_with('c')) socket.close(4000, message.is_text() ? message.view() : "");
  }
  void on_close(const ws::Socket&, const ws::Close& close) const { *log += std::to_string(close.code) + ' '; }
};

/// The frames in an answer. Pongs are left out, because they may overtake a handler that waits.
std::string summary(const std::string& answer) {
  require(answer.starts_with("HTTP/1.1 101"), "no upgrade", answer);
  std::string frames;
  bool closed = false;
  for (std::string_view rest = std::string_view(answer).substr(answer.find("\r\n\r\n") + 4); !rest.empty();) {
    const auto byte = [&](std::size_t i) -> std::size_t { return static_cast<unsigned char>(rest.at(i)); };
    const std::size_t size = byte(1) == 126 ? 4 + (byte(2) << 8 | byte(3)) : 2 + byte(1);
    require(!closed && byte(1) <= 126 && size <= rest.size(), "a malformed frame, or one too many", answer);
    closed = byte(0) == 0x88;
    if (byte(0) != 0x8A) frames += rest.substr(0, size);
    rest.remove_prefix(size);
  }
  return frames;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (size < 2) return -1;
  const std::string text = std::string(handshake).append(data + 1, size - 1);
  const std::size_t step = 1 + static_cast<unsigned char>(data[0]) % 64;
  std::string log;
  http::Router routes;
  routes.get("/", [&](http::Request& request) {
    return ws::upgrade(request, Echo{&log}, {.max_message_size = 300});
  });
  std::array<std::string, 2> answers;
  for (const bool cut : {false, true}) {
    log.clear();
    fuzz::with_worker({}, routes, [&](http::ServerWorker& worker) {
      answers[cut] = summary(fuzz::converse(worker, text, cut ? step : text.size()));
    });
    require(log.size() == 5, "the close handler has not run once", log);
  }
  require(answers[0] == answers[1], "the answers depend on the cuts",
          answers[0] + "\n-- and --\n" + answers[1]);
  return 0;
}
