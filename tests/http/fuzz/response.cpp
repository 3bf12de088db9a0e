// A libFuzzer target for the client's reading of responses, in HTTP/1.1 and in HTTP/2. `run` builds and
// starts it.
//
// An input is what a server sends, after one byte that says how to cut it and what to ask. It is sent once
// whole and once in pieces. Beside the sanitizers' findings, these are faults: a hang, a report, an exception
// that is no `ClientError`, headers that are not valid lines, and an HTTP/1.1 response that depends on the
// cuts.
#include <unistd.h>

#include <weft/io/uds.hpp>

#include "message/syntax.hpp"
#include "rig.hpp"

namespace {

using namespace weft;
using namespace weft::fuzz;

void answer(const uds::Stream& stream, std::string_view text, std::size_t step) {
  const auto closing = defer([&] {
    try {
      stream.close();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the client hangs up
    }
  });
  try {
    stream.read();
    for (std::size_t at = 0; at < text.size(); at += step) {
      stream.write(text.substr(at, step));
      stream.flush();
      pass_turn();
    }
    stream.shutdown();
    stream.read_all();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the client hangs up
  }
}

std::string checked(http::Headers headers) {
  std::string text;
  for (const auto [name, value] : headers) {
    require(http::is_token(name) && http::is_field_value(value), "a bad field", headers.text());
    text.append(name).append(": ").append(value).append("\n");
  }
  return text;
}

/// Which of several faults is seen first may depend on the cuts, so a failure has no detail.
std::string ask(const http::Client& client, const http::ClientRequest& request, bool streamed) {
  try {
    if (!streamed) {
      const http::ClientResponse response = client.send(request);
      return std::to_string(response.status()) + checked(response.headers()) + std::string(response.body()) +
             checked(response.trailers());
    }
    const http::ClientStream response = client.open_duplex(request);
    std::string text = std::to_string(response.status()) + checked(response.headers());
    response.body().for_each([&](const Bytes& piece) { text += piece; });
    return text + checked(response.trailers());
  } catch (const http::ClientError&) {
    return "failed";
  }
}

std::string fetch(std::string_view text, std::size_t step, unsigned choices, bool http2) {
  const std::string path = "@weft-fuzz-" + std::to_string(getpid());
  const uds::Listener listener = uds::listen({.path = path});
  const auto closing = defer([&] { listener.close(); });
  const Task<> server = spawn([&] {
    scope([&](Scope& tasks) {
      for (;;) tasks.spawn([&, stream = listener.accept()] { answer(stream, text, step); });
    });
  });
  const http::Client client({.max_redirects = 0,
                             .max_header_size = 256,
                             .max_body_size = 128,
                             .max_decompressed_size = 4096,
                             .cleartext_http2 = http2,
                             .unix_socket = path});
  http::ClientRequest request{.method = (choices & 3) == 3 ? "HEAD" : "GET", .url = "http://fuzz/"};
  if ((choices & 3) == 2)
    request = {.method = "POST", .url = request.url, .body = flow::of(Bytes("a"), Bytes("b"))};
  const bool streamed = (choices & 4) != 0;
  // On HTTP/2 a second stream shares the connection.
  const Task<> other = spawn([&] { http2 ? ask(client, request, !streamed) : ""; });
  std::string outcome = ask(client, request, streamed);
  other.get();
  return outcome;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (size < 2) return -1;
  const std::string_view text(data + 1, size - 1);
  const unsigned first = static_cast<unsigned char>(data[0]);
  const bool http2 = text[0] == '\0';  // The first byte of a frame's length.
  with_runtime([&] {
    const std::string whole = fetch(text, text.size(), first / 32, http2);
    const std::string cut = fetch(text, 1 + first % 32, first / 32, http2);
    require(http2 || whole == cut, "the response depends on the cuts", whole + "\n-- and --\n" + cut);
  });
  return 0;
}
