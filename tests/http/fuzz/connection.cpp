// A libFuzzer target for a connection, in HTTP/1.1 and in HTTP/2. `run` builds and starts it.
//
// An input is what a client sends, after one byte that says how to cut it. It is sent once whole and once in
// pieces. Beside the sanitizers' findings, these are faults: a hang, a report, a response that Beast's parser
// refuses, and answers that depend on the cuts.
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <string>

#include "rig.hpp"

namespace {

using namespace weft;
using namespace weft::fuzz;
namespace beast = boost::beast::http;
using http::Request;

http::Router make_routes() {
  const auto collect = [](Request& r) {
    std::string all;
    r.body_stream().for_each([&](const Bytes& piece) { all += piece; });
    return all;
  };
  const auto describe = [](Request& r) {
    std::string text = std::string(r.host()) + std::string(r.path()) + r.query("q").value_or("");
    for (const http::Header header : r.headers()) text.append(header.name).append(header.value);
    yield();
    return text;
  };
  http::Router routes;
  routes.post("/echo", [](Request& r) { return r.body(); });
  routes.post("/chunks", [](Request& r) { return r.body_stream(); });
  routes.post("/collect", collect, {.stream_body = true});
  routes.get("/describe/{*rest}", describe);
  routes.get("/events", [](Request&) { return http::events(flow::of(Bytes("a\nb"), Bytes("c"))); });
  // What these two answer rightly depends on how much of the body has come.
  routes.post("/racy/relay", [](Request& r) { return r.body_stream(); }, {.stream_body = true});
  routes.post("/racy/ignore", [](Request&) {}, {.stream_body = true});
  return routes;
}

/// The statuses, and the bodies of successes. The reason for a refusal, and so its status, may depend on
/// which fault arrived first.
std::string summary(const std::string& answers) {
  std::string text;
  for (std::string_view rest = answers; !rest.empty();) {
    beast::response_parser<beast::string_body> parser;
    parser.eager(true);
    boost::beast::error_code code;
    rest.remove_prefix(parser.put(boost::asio::buffer(rest), code));
    if (!code && !parser.is_done()) parser.put_eof(code);
    require(!code, "a malformed response", answers);
    const unsigned status = parser.get().result_int();
    if (status != 100) text += status < 400 ? std::to_string(status) + parser.get().body() : "refused";
  }
  return text;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (size < 2) return -1;
  const std::string_view text(data + 1, size - 1);
  const std::size_t step = 1 + static_cast<unsigned char>(data[0]) % 64;
  static const http::Router routes = make_routes();
  with_worker({.max_header_size = 256, .max_body_size = 128}, routes, [&](http::ServerWorker& worker) {
    const std::string whole = converse(worker, text, text.size());
    const std::string cut = converse(worker, text, step);
    // Responses to HEAD and in HTTP/2 are not for this parser, and an escape can spell "racy".
    for (const char* word : {"HEAD", "PRI", "racy", "%"}) {
      if (text.find(word) != std::string_view::npos) return;
    }
    const std::string first = summary(whole);
    const std::string second = summary(cut);
    // A refusal ends the connection if the client is waiting to be asked for the body.
    const bool ends_early =
        second.ends_with("refused") && first.starts_with(second) &&
        (cut.find(" 404 ") != std::string::npos || cut.find(" 405 ") != std::string::npos);
    require(first == second || ends_early, "the answers depend on the cuts", whole + "\n-- and --\n" + cut);
  });
  return 0;
}
