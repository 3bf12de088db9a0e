// Filters for `Router::use`. Making one never waits.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http/handler.hpp>
#include <weft/io/gzip.hpp>
#include <weft/time.hpp>

namespace weft::http {

struct RequestIdOptions {
  std::string header = "X-Request-Id";
  /// Keeps an id that comes in the header, if it has up to 128 letters, digits and "-_.:=+/". Turn it on
  /// behind a proxy that sets it.
  bool trust_client = false;
};

/// Gives each request an id: in the response's header, as the field `request_id` of its log lines, and from
/// `current_request_id`. Ids are unique, but no secrets.
Filter request_id(RequestIdOptions options = {});

/// Empty outside the context of `request_id`. It lasts as `ContextKey::get` does. Any thread; never waits.
std::string_view current_request_id() noexcept;

/// Logs "request" at level `info` when the response is ready, or has ended if it is streamed, with `method`,
/// `path`, `status`, `duration_us`, `bytes`, and the client's address as `peer`. A request that its client
/// has left adds `route`, and a stream that is broken off `route` and `broken_by`. The query may hold
/// secrets, and is left out.
Filter access_log();

/// Counts responses in `weft_http_route_responses_total`, by `method`, `route` and `code`, and times them in
/// `weft_http_route_seconds`, by the first two. `route` is the pattern that has matched, or empty, and a
/// method that is not standard is "other", so no client can add to the series. A stream is timed to its end.
Filter route_metrics();

struct RateLimitOptions {
  /// Each key may make this many requests in each `period`, on average.
  std::size_t requests = 100;
  Delay period = std::chrono::seconds(1);
  /// How many it may make at once, after a rest. By default it is `requests`.
  std::optional<std::size_t> burst{};
  /// Whom a request counts against. It is called on all loops at once. By default the key is the
  /// `client_address`, or for IPv6 its /64 network.
  std::function<std::string(const Request&)> key{};
  /// The size of the table of keys, each of which takes 17 bytes whatever its length. When the table is
  /// crowded, the keys that are closest to a full allowance are forgotten first.
  std::size_t max_keys = 65'536;
};

/// Answers 429, with `Retry-After`, to requests over the limit, which do not count. All loops, and all copies
/// of the filter, share the counts. Throws `std::invalid_argument` for an option that is zero or out of
/// range.
Filter rate_limit(RateLimitOptions options);

/// Cancels what follows it after `limit`, and answers 503. That includes the wait for the request's
/// body. A streamed response is sent later, and has no limit.
Filter deadline(Delay limit);

struct CompressionOptions {
  /// For gzip: from 1, the fastest, to 9.
  int level = 6;
  /// Smaller bodies are left alone.
  std::size_t min_size = 1024;
  /// The ones to use, of these three. Among those that a client likes equally, the first wins.
  std::vector<Compression> formats{Compression::zstd, Compression::brotli, Compression::gzip};
  /// From 1 to 19.
  int zstd_level = 3;
  /// From 0 to 11.
  int brotli_level = 4;
};

/// Compresses text, JSON, XML, scripts and the like in the format that the client likes best. It leaves alone
/// ranges, event streams, what is encoded already, and `Cache-Control: no-transform`. A stream's pieces are
/// not held back.
Filter compression(CompressionOptions options = {});

struct CorsOptions {
  /// Such as "https://example.com", or "*" for all.
  std::vector<std::string> origins;
  std::vector<std::string> methods{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"};
  /// What a script may send, or "*" for all.
  std::vector<std::string> headers{"Authorization", "Content-Type"};
  /// What a script may read.
  std::vector<std::string> exposed_headers{};
  /// Whether it may send cookies.
  bool credentials = false;
  /// How long a browser may remember a preflight.
  std::chrono::seconds max_age{600};
};

/// Lets pages of other origins read responses, and answers their preflights, with 403 if it refuses. Put it
/// before a filter that asks for credentials. Throws `std::invalid_argument` for an origin that no browser
/// would send, and for "*" with `credentials`.
Filter cors(CorsOptions options);

}  // namespace weft::http
