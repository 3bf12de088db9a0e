// A server that says exactly what a test tells it to.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weft/http/client.hpp>
#include <weft/io/tcp.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

#include "support/harness.hpp"

namespace weft::test {

using Cause = http::ClientError::Cause;

struct Asked {
  std::string line;  ///< "GET /path", without the version.
  std::string fields;
  std::string body;
  int connection = 0;  ///< From 0, in the order in which they were accepted.

  /// "none" if there is none.
  std::string header(std::string_view name) const;
};

/// Calls `script` for each request, once a body with a `Content-Length` has been read, and closes the
/// connection if it returns false.
class Peer {
 public:
  using Script = std::function<bool(const Asked&, const tcp::Stream&)>;

  explicit Peer(Script script);

  /// Answers each request with what `answer` returns.
  explicit Peer(const std::function<std::string(const Asked&)>& answer);

  /// Answers with `text` and closes.
  explicit Peer(const std::string& text);

  std::string url(std::string_view path = "/") const;
  std::uint16_t port() const { return listener_.port(); }

  std::vector<Asked> asked;
  int accepted = 0;
  int ended = 0;  ///< How many connections have.

 private:
  void converse(const tcp::Stream& stream, int connection);

  const Script script_;
  const tcp::Listener listener_ = tcp::listen();
  Task<> task_;
};

/// A response with a `Content-Length`. Each of `fields` ends in CRLF.
std::string reply(std::string_view body, std::string_view fields = "", int status = 200);

std::string redirect(int status, const std::string& location);

/// Runs `body` on one real loop.
void on_loop(ext::FunctionRef<void()> body);

void wait_until(ext::FunctionRef<bool()> condition);

/// Waits until `count` has stopped growing, and returns it.
std::size_t settled(const std::size_t& count);

/// Passes if `body` throws a `ClientError` with this cause, and `part` in its text.
::testing::AssertionResult fails(Cause cause, const std::string& part, ext::FunctionRef<void()> body);

}  // namespace weft::test
