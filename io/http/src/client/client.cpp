#include <weft/http/client.hpp>

#include <weft/ext/slot.hpp>

#include "client/answer.hpp"
#include "client/session.hpp"
#include "message/syntax.hpp"

namespace weft::http {
namespace client {
namespace {

std::optional<Compression> compression_of(const Head& head) {
  if (head.status() == 204 || head.status() == 304) return std::nullopt;
  const std::string_view coding = head.headers().find("Content-Encoding").value_or("");
  if (equal_ignoring_case(coding, "gzip") || equal_ignoring_case(coding, "x-gzip")) return Compression::gzip;
  if (equal_ignoring_case(coding, "deflate")) return Compression::zlib;
  return std::nullopt;
}

ClientResponse read_whole(Answer answer, const ClientOptions& options) {
  Bytes body = answer.transfer->read_all(options.max_body_size);
  if (answer.compression && !body.empty()) {
    try {
      const std::size_t limit = std::min(options.max_body_size, options.max_decompressed_size);
      body = decompress(*answer.compression, body, {.max_size = limit});
    } catch (...) {
      rethrow_decoding(answer.head.method(), answer.head.url());
    }
  }
  return {std::move(answer.head), std::move(body)};
}

}  // namespace

Answer ask(Session& session, const ClientRequest& request) {
  Attempt attempt(session.options(), request);
  TimePoint deadline = session.options().timeout.from_now();
  for (;;) {
    if (session.proxies().needs_tls(attempt.url())) session.load_trust();
    auto transfer = std::make_unique<Transfer>(session, attempt, deadline);
    Head& head = transfer->exchange(attempt);
    if (attempt.follow(head.status(), head.headers())) {
      transfer->skip_body();
      deadline = transfer->deadline();
      checkpoint();
      continue;
    }
    const std::optional<Compression> compression =
        attempt.decompresses() ? compression_of(head) : std::nullopt;
    if (compression) head.forget_encoding();
    return {{std::string(attempt.method()), attempt.url(), head.status(), head.version(), head.take_lines()},
            std::move(transfer),
            compression};
  }
}

void rethrow_decoding(std::string_view method, const Url& url) {
  try {
    throw;
  } catch (const TruncatedData& error) {
    throw ClientError(Cause::closed, method, url, error.what());
  } catch (const CorruptData& error) {
    throw ClientError(Cause::protocol, method, url, error.what());
  } catch (const OutputTooLarge& error) {
    throw ClientError(Cause::too_large, method, url, error.what());
  }
}

}  // namespace client

Client::Client(ClientOptions options) : session_(std::make_shared<client::Session>(std::move(options))) {}

ClientResponse Client::send(const ClientRequest& request) const {
  // Another task may drop or replace this handle meanwhile.
  const std::shared_ptr<client::Session> session = session_;
  ext::Slot<ClientResponse> response;
  session->on_loop([&] {
    response.fill([&] { return client::read_whole(client::ask(*session, request), session->options()); });
  });
  return response.take();
}

}  // namespace weft::http
