#include "peer.hpp"

#include <system_error>

#include <weft/cancel.hpp>
#include <weft/scope.hpp>

namespace weft::test {

namespace {

void despite_hangups(ext::FunctionRef<void()> step) {
  try {
    step();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): clients hang up
  }
}

}  // namespace

std::string Asked::header(std::string_view name) const {
  return std::string(http::Headers(fields).find(name).value_or("none"));
}

Peer::Peer(Script script) : script_(std::move(script)) {
  task_ = spawn([this] {
    scope([this](Scope& tasks) {
      for (;;) {
        tcp::Stream stream = listener_.accept();
        tasks.spawn([this, stream = std::move(stream), connection = accepted++] {
          // Also when it is cancelled: a stream that is only dropped reports a write that fails.
          const auto closing = defer([&] {
            despite_hangups([&] { stream.close(); });
            ++ended;
          });
          despite_hangups([&] { converse(stream, connection); });
        });
      }
    });
  });
}

Peer::Peer(const std::function<std::string(const Asked&)>& answer)
    : Peer([answer](const Asked& request, const tcp::Stream& stream) {
        stream.write(answer(request));
        stream.flush();
        return true;
      }) {}

Peer::Peer(const std::string& text)
    : Peer([text](const Asked&, const tcp::Stream& stream) {
        stream.write(text);
        return false;
      }) {}

void Peer::converse(const tcp::Stream& stream, int connection) {
  for (;;) {
    const std::string head(stream.read_until("\r\n\r\n").view());
    if (!head.ends_with("\r\n\r\n")) return;
    const std::size_t fields = head.find('\n') + 1;
    Asked request{head.substr(0, head.find(" HTTP/")), head.substr(fields, head.size() - fields - 2), "",
                  connection};
    if (const std::string size = request.header("Content-Length"); size != "none" && size != "0")
      request.body = stream.read_exactly(std::stoul(size));
    asked.push_back(request);
    if (!script_(request, stream)) return;
  }
}

std::string Peer::url(std::string_view path) const {
  return "http://127.0.0.1:" + std::to_string(port()) + std::string(path);
}

std::string reply(std::string_view body, std::string_view fields, int status) {
  return "HTTP/1.1 " + std::to_string(status) +
         " Whatever\r\nContent-Length: " + std::to_string(body.size()) + "\r\n" + std::string(fields) +
         "\r\n" + std::string(body);
}

std::string redirect(int status, const std::string& location) {
  return reply("moved", "Location: " + location + "\r\n", status);
}

void on_loop(ext::FunctionRef<void()> body) { run({.loops = 1}, body); }

void wait_until(ext::FunctionRef<bool()> condition) {
  with_timeout(60s, [&] {
    while (!condition()) sleep_for(1ms);
  });
}

std::size_t settled(const std::size_t& count) {
  wait_until([&] { return count > 0; });
  for (std::size_t seen = 0; std::exchange(seen, count) != count;) sleep_for(40ms);
  return count;
}

::testing::AssertionResult fails(Cause cause, const std::string& part, ext::FunctionRef<void()> body) {
  try {
    body();
  } catch (const http::ClientError& error) {
    if (error.cause() == cause && contains(error.what(), part)) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure()
           << "cause " << static_cast<int>(error.cause()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing thrown";
}

}  // namespace weft::test
