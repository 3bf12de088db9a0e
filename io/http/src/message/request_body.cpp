// How a request's body gets to its filters and its handler.
#include <stdexcept>
#include <string>

#include <weft/flow/sources.hpp>
#include <weft/http/response.hpp>

#include <weft/io/detail/inflater.hpp>
#include "message/body_reader.hpp"
#include "message/extras.hpp"
#include "message/field_value.hpp"
#include "message/incoming_request.hpp"
#include "message/limits.hpp"

namespace weft::http {
namespace {

/// Nothing unless the headers name exactly one coding, and that is known.
std::optional<Compression> coding_of(Headers headers) {
  std::optional<Compression> coding;
  int count = 0;
  for (const auto [name, value] : headers) {
    if (!equal_ignoring_case(name, "Content-Encoding")) continue;
    ++count;
    if (among(value, {"gzip", "x-gzip"})) coding = Compression::gzip;
    if (equal_ignoring_case(value, "deflate")) coding = Compression::zlib;
  }
  return count == 1 ? coding : std::nullopt;
}

Bytes inflate(Compression coding, std::string_view encoded, std::size_t limit, MemoryCharge& charge) {
  io::Buffer decoded;
  try {
    io::Inflater inflater(coding, limit);
    inflater.read(encoded, [&](Bytes&& piece) {
      const std::size_t size = decoded.size() + piece.size();
      if (size > MemoryBudget::small && !charge.try_resize(size)) throw no_memory();
      decoded.append(piece);
      return true;
    });
    inflater.finish();
  } catch (const OutputTooLarge&) {
    throw Error(413, "the decoded body is" + longer_than(limit));
  } catch (const CorruptData& error) {
    throw Error(400, std::string("the body does not match its Content-Encoding: ") + error.what());
  }
  return decoded.take(decoded.size());
}

}  // namespace

Bytes Request::await_body() const {
  if (streams_body_)
    throw std::logic_error("the route has stream_body set, so its body is read with body_stream()");
  return static_cast<BodyReader&>(*body_reader_).whole();
}

BodyFlow Request::body_stream() const {
  if (!body_reader_) return body_.empty() ? flow::empty<Bytes>() : flow::of(body_);
  auto& reader = static_cast<BodyReader&>(*body_reader_);
  return streams_body_ ? reader.flow() : reader.whole_flow();
}

void IncomingRequest::prepare_body(bool decodes) {
  if (streams_body_) return;
  if (body_reader_) {
    body_ = body();
    set_trailers(static_cast<BodyReader&>(*body_reader_).trailers());
    body_reader_ = {};
  }
  if (is_encoded_ && decodes && !body_.empty()) decode_body();
}

void IncomingRequest::decode_body() {
  const std::optional<Compression> coding = coding_of(headers_);
  if (!coding) return;
  auto charge = std::make_unique<MemoryCharge>(*budget_);
  const Bytes encoded = body_;  // Decoding waits, and a filter may have called `next` twice.
  Bytes decoded = inflate(*coding, encoded, body_limit_, *charge);

  // The headers must describe the body that the handler gets, which it may pass on with them.
  std::string lines;
  for (const auto [name, value] : headers_) {
    if (among(name, {"content-encoding", "content-length", "transfer-encoding"})) continue;
    lines.append(name).append(": ").append(value).append("\r\n");
  }
  lines += "Content-Length: " + std::to_string(decoded.size()) + "\r\n";
  Extras& extras = new_extras();
  extras.headers = Bytes(std::move(lines));
  headers_ = Headers(extras.headers);
  body_ = std::move(decoded);
  decoded_ = std::move(charge);
  is_encoded_ = false;
}

}  // namespace weft::http
