#include <charconv>

#include <weft/http/filters.hpp>
#include <weft/io/gzip.hpp>
#include <weft/io/gzip_flow.hpp>

#include "message/field_value.hpp"

namespace weft::http {
namespace {

/// A malformed weight counts as a refusal.
double weight_of(std::string_view element) {
  const std::optional<std::string> text = find_value_parameter(element, "q");
  if (!text) return 1;
  double weight = 0;
  std::from_chars(text->data(), text->data() + text->size(), weight);
  return weight;
}

bool prefers_gzip(const Request& request) {
  std::optional<double> gzip;
  std::optional<double> identity;
  double others = 0;
  any_element(request.headers(), "Accept-Encoding", [&](std::string_view element) {
    const std::string_view coding = without_parameters(element);
    if (equal_ignoring_case(coding, "gzip") || equal_ignoring_case(coding, "x-gzip"))
      gzip = weight_of(element);
    if (equal_ignoring_case(coding, "identity")) identity = weight_of(element);
    if (coding == "*") others = weight_of(element);
    return false;
  });
  return gzip.value_or(others) > 0 && gzip.value_or(others) >= identity.value_or(others);
}

/// An event stream is left out: it is open for long and mostly idle, and its compressor would hold 256 KiB.
bool is_compressible(std::string_view type) noexcept {
  if (starts_ignoring_case(type, "text/")) return !equal_ignoring_case(type, "text/event-stream");
  constexpr std::array<std::string_view, 10> endings{"json",  "+xml", "/xml", "/javascript", "yaml",
                                                     "/wasm", "/ttf", "/otf", "/bmp",        "icon"};
  return std::ranges::any_of(endings, [&](std::string_view end) { return ends_ignoring_case(type, end); });
}

bool may_transform(const Response& response) {
  const auto forbids = [](std::string_view directive) {
    return equal_ignoring_case(directive, "no-transform");
  };
  return is_compressible(
             without_parameters(response.header("Content-Type").value_or(response.implied_type()))) &&
         !response.header("Content-Encoding") && !any_element(response.headers(), "Cache-Control", forbids);
}

/// A strong tag promises the very bytes. The weak one still matches in `If-None-Match`, but not in
/// `If-Range`.
std::optional<std::string> weakened_etag(const Response& response) {
  const std::optional<std::string_view> etag = response.header("ETag");
  if (!etag || etag->starts_with("W/")) return std::nullopt;
  return "W/" + std::string(*etag);
}

/// A 304 repeats the tag of the response that it confirms.
void confirm(const Request& request, Response& response) {
  add_vary(response, "Accept-Encoding");
  const std::optional<std::string> weak = weakened_etag(response);
  if (weak &&
      any_element(request.headers(), "If-None-Match", [&](std::string_view tag) { return tag == *weak; })) {
    response.set_header("ETag", *weak);
  }
}

/// Checks a stream against its length, which a file misses if it shrinks while it is sent. The server cannot,
/// because it sees only the compressed bytes.
Flow<Bytes> measured(const Response& response) {
  const std::optional<std::uint64_t> length = response.length();
  if (!length) return response.stream();
  return flow::detail::erased<Bytes>(
      [pieces = response.stream(), length = *length](flow::detail::Sink<Bytes> sink) {
        const auto wrong_length = [&] {
          return std::length_error("the response's flow does not have its length of " +
                                   std::to_string(length) + " bytes");
        };
        std::uint64_t size = 0;
        const bool ended = pieces.run([&](Bytes&& piece) {
          size += piece.size();
          if (size > length) throw wrong_length();
          return sink(std::move(piece));
        });
        if (ended && size < length) throw wrong_length();
        return ended;
      });
}

void compress(const Request& request, Response& response, const CompressionOptions& options) {
  if (response.status() == 304) return confirm(request, response);
  const bool is_part = response.status() == 206;
  if (response.status() == 204 || response.status() == 205) return;
  if ((!is_part && response.length().value_or(options.min_size) < options.min_size) ||
      !may_transform(response))
    return;
  add_vary(response, "Accept-Encoding");
  if (is_part || !prefers_gzip(request)) return;
  if (response.is_streamed()) {
    response.set_stream(
        flow::gzip(measured(response), {.level = options.level, .flush = !response.length()}));
  } else {
    Bytes packed = gzip(response.body(), {.level = options.level});
    if (packed.size() >= response.body().size()) return;
    response.set_body(std::move(packed));
  }
  response.add_header("Content-Encoding", "gzip");
  response.remove_header("Accept-Ranges");
  if (const std::optional<std::string> weak = weakened_etag(response)) response.set_header("ETag", *weak);
}

}  // namespace

Filter compression(CompressionOptions options) {
  if (options.level < 1 || options.level > 9) {
    throw std::invalid_argument("compression: level " + std::to_string(options.level) +
                                " is not from 1 to 9");
  }
  return [options](Request& request, Next next) {
    Response response = next();
    compress(request, response, options);
    return response;
  };
}

}  // namespace weft::http
