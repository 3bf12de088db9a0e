#pragma once

#include <optional>

#include <weft/ext/span_queue.hpp>
#include <weft/http/otlp.hpp>
#include <weft/http/url.hpp>

namespace weft::tracing {

/// An exporter's options, completed from the environment and the defaults.
struct ExporterSettings {
  http::Url endpoint;
  http::Fields headers;
  http::Fields resource;  ///< Each name is there once.
  std::optional<tls::TrustOptions> tls;
  bool gzip;
  Delay timeout;
  Delay batch_delay;
  Delay shutdown_timeout;
  ext::SpanQueueOptions queue;
};

/// Nothing if the environment turns tracing off. Throws `std::invalid_argument`.
std::optional<ExporterSettings> resolve(ExporterOptions options);

}  // namespace weft::tracing
