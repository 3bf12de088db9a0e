// Sends spans to an OpenTelemetry collector, as OTLP over HTTP. Link `weft::http`.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include <weft/http/headers.hpp>
#include <weft/io/credentials.hpp>
#include <weft/time.hpp>
#include <weft/tracing.hpp>

namespace weft::tracing {

/// What is left unset comes from OpenTelemetry's environment variables, and else has the default named here.
struct ExporterOptions {
  /// "unknown_service:" and the program's name.
  std::optional<std::string> service_name{};
  /// More that is true of the whole process, such as `{{"service.version", "1.4"}}`.
  http::Fields resource{};
  /// The whole URL: "http://localhost:4318/v1/traces".
  std::optional<std::string> endpoint{};
  http::Fields headers{};
  /// The system's roots.
  std::optional<tls::TrustOptions> tls{};
  /// False.
  std::optional<bool> gzip{};
  /// The share of new traces to record: 1. A span with a parent is recorded if its parent is.
  std::optional<double> sample_ratio{};
  /// For one request: 10 s.
  std::optional<Delay> timeout{};
  /// How long a span waits for its batch to fill: 1 s.
  std::optional<Delay> batch_delay{};
  /// 4,096.
  std::optional<std::size_t> max_batch_spans{};
  /// 65,536.
  std::optional<std::size_t> max_queue_spans{};
  std::size_t max_queue_bytes = std::size_t{16} << 20;
  /// How long the destructor tries to send what is left.
  Delay shutdown_timeout = std::chrono::seconds(3);
};

/// Turns tracing on for the whole process while it exists. It sends from a loop of its own, so it keeps no
/// `run` alive, and a slow collector holds up nothing. Make it before `run`, to get the spans of the shutdown
/// too. Any thread.
class [[nodiscard]] Exporter {
 public:
  /// Waits for its loop to start, and not for the collector. Throws `std::invalid_argument` for a bad option
  /// or variable, what `tls::Trust` throws, and `std::logic_error` if there is an exporter already.
  explicit Exporter(ExporterOptions options = {});
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;

  /// Sends the spans that have ended. Waits, shielded, for `shutdown_timeout` at most.
  ~Exporter();

 private:
  class Sender;
  std::unique_ptr<Sender> sender_;  ///< Null if the environment turns tracing off.
};

}  // namespace weft::tracing
