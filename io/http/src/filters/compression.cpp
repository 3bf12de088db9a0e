#include <charconv>
#include <span>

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

struct Coding {
  Compression format;
  std::string_view name;
  int level;
};

Coding coding_of(Compression format, const CompressionOptions& options) {
  const auto checked = [&](const char* name, int level, int lowest, int highest) {
    if (level >= lowest && level <= highest) return Coding{format, name, level};
    throw std::invalid_argument("compression: level " + std::to_string(level) + " is not from " +
                                std::to_string(lowest) + " to " + std::to_string(highest));
  };
  switch (format) {
    case Compression::gzip: return checked("gzip", options.level, 1, 9);
    case Compression::zstd: return checked("zstd", options.zstd_level, 1, 19);
    case Compression::brotli: return checked("br", options.brotli_level, 0, 11);
    default: throw std::invalid_argument("compression: the formats are gzip, zstd and brotli");
  }
}

/// Null if the client would rather have none of them. A "*" stands only for gzip, because a client that knows
/// a newer coding names it.
const Coding* choose(const Request& request, std::span<const Coding> codings) {
  std::array<std::optional<double>, static_cast<std::size_t>(Compression::brotli) + 1> weights;
  const auto weight = [&](Compression format) -> auto& { return weights[static_cast<std::size_t>(format)]; };
  std::optional<double> identity;
  double others = 0;
  any_element(request.headers(), "Accept-Encoding", [&](std::string_view element) {
    std::string_view name = without_parameters(element);
    if (equal_ignoring_case(name, "x-gzip")) name = "gzip";
    for (const Coding& coding : codings) {
      if (equal_ignoring_case(name, coding.name)) weight(coding.format) = weight_of(element);
    }
    if (equal_ignoring_case(name, "identity")) identity = weight_of(element);
    if (name == "*") others = weight_of(element);
    return false;
  });
  const Coding* best = nullptr;
  double highest = 0;
  for (const Coding& coding : codings) {
    const double its = weight(coding.format).value_or(coding.format == Compression::gzip ? others : 0);
    if (its > highest) {
      best = &coding;
      highest = its;
    }
  }
  return highest >= identity.value_or(others) ? best : nullptr;
}

/// An event stream is left out: it is open for long and mostly idle, and its compressor would hold 256 KiB or
/// more.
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

void compress(const Request& request, Response& response, std::span<const Coding> codings,
              std::size_t min_size) {
  if (response.status() == 304) return confirm(request, response);
  const bool is_part = response.status() == 206;
  if (response.status() == 204 || response.status() == 205) return;
  if ((!is_part && response.length().value_or(min_size) < min_size) || !may_transform(response)) return;
  add_vary(response, "Accept-Encoding");
  const Coding* const coding = is_part ? nullptr : choose(request, codings);
  if (coding == nullptr) return;
  if (response.is_streamed()) {
    response.set_stream(flow::compress(coding->format, measured(response),
                                       {.level = coding->level, .flush = !response.length()}));
  } else {
    Bytes packed = weft::compress(coding->format, response.body(), {.level = coding->level});
    if (packed.size() >= response.body().size()) return;
    response.set_body(std::move(packed));
  }
  response.add_header("Content-Encoding", coding->name);
  response.remove_header("Accept-Ranges");
  if (const std::optional<std::string> weak = weakened_etag(response)) response.set_header("ETag", *weak);
}

}  // namespace

Filter compression(CompressionOptions options) {
  std::vector<Coding> codings;
  for (const Compression format : std::exchange(options.formats, {}))
    codings.push_back(coding_of(format, options));
  return [codings, min_size = options.min_size](Request& request, Next next) {
    Response response = next();
    compress(request, response, codings, min_size);
    return response;
  };
}

}  // namespace weft::http
