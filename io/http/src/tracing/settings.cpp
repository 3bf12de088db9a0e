// OpenTelemetry's environment variables. An empty one counts as unset.
#include "tracing/settings.hpp"

#include <cerrno>
#include <cstdlib>
#include <stdexcept>

#include "message/field_value.hpp"

namespace weft::tracing {
namespace {

using http::among;
using std::chrono::milliseconds;

struct Variable {
  explicit Variable(std::string its_name) : name(std::move(its_name)) {
    if (const char* const text = secure_getenv(name.c_str())) value = http::trim(text);
  }

  /// The exporter's variable for traces, or else the one for all signals.
  static Variable otlp(const std::string& ending) {
    Variable own("OTEL_EXPORTER_OTLP_TRACES_" + ending);
    return own ? own : Variable("OTEL_EXPORTER_OTLP_" + ending);
  }

  explicit operator bool() const noexcept { return !value.empty(); }

  /// The value stays out of the text, since it may be a secret.
  [[noreturn]] void refuse(const std::string& expected) const {
    throw std::invalid_argument(name + " must be " + expected);
  }

  /// Whether it is `yes` rather than `no`.
  bool is(const std::string& yes, const std::string& no, bool otherwise) const {
    if (*this && !among(value, {yes, no})) refuse('"' + yes + "\" or \"" + no + '"');
    return *this ? among(value, {yes}) : otherwise;
  }

  template <class Number>
  Number number(Number otherwise, Number least, Number most, const std::string& expected) const {
    if (!*this) return otherwise;
    Number parsed{};
    const auto [end, error] = std::from_chars(value.begin(), value.end(), parsed);
    if (error != std::errc() || end != value.end() || !(parsed >= least && parsed <= most)) refuse(expected);
    return parsed;
  }

  std::size_t count(std::size_t otherwise) const {
    return number<std::size_t>(otherwise, 1, SIZE_MAX, "a whole number above zero");
  }

  milliseconds time(milliseconds otherwise) const {
    return milliseconds(
        number<milliseconds::rep>(otherwise.count(), 0, INT64_MAX, "a number of milliseconds"));
  }

  /// "a=1,b=two%20words".
  http::Fields pairs() const {
    http::Fields fields;
    for (std::string_view rest = value; !rest.empty();) {
      std::string_view pair = http::trim(http::cut(rest, ','));
      if (pair.empty()) continue;
      if (pair.starts_with('=') || pair.find('=') == std::string_view::npos)
        refuse("a list of name=value, with commas");
      const std::string_view key = http::trim(http::cut(pair, '='));
      fields.push_back({http::percent_decode(key, '+'), http::percent_decode(http::trim(pair), '+')});
    }
    return fields;
  }

  std::string name;
  std::string_view value;
};

/// Adds those of `more` whose names are new.
void complete(http::Fields& fields, const http::Fields& more) {
  for (const http::Field& field : more) {
    const auto is_same = [&](const http::Field& other) {
      return http::equal_ignoring_case(other.name, field.name);
    };
    if (std::ranges::none_of(fields, is_same)) fields.push_back(field);
  }
}

http::Fields headers_from_environment() {
  const Variable variable = Variable::otlp("HEADERS");
  http::Fields headers = variable.pairs();
  for (const auto& [name, value] : headers) {
    if (!http::is_token(name) || !http::is_field_value(value))
      variable.refuse("a list of name=value that are valid as HTTP headers");
  }
  return headers;
}

http::Url endpoint_of(const ExporterOptions& options) {
  if (options.endpoint) return *options.endpoint;
  const Variable variable = Variable::otlp("ENDPOINT");
  std::string url(variable ? variable.value : "http://localhost:4318");
  if (variable.name == "OTEL_EXPORTER_OTLP_ENDPOINT") url += url.ends_with('/') ? "v1/traces" : "/v1/traces";
  try {
    return url;
  } catch (const std::invalid_argument&) {
    variable.refuse("an http or https URL");
  }
}

http::Fields resource_of(const ExporterOptions& options) {
  http::Fields resource;
  if (options.service_name) resource.push_back({"service.name", *options.service_name});
  complete(resource, options.resource);
  if (const Variable name("OTEL_SERVICE_NAME"); name)
    complete(resource, {{"service.name", std::string(name.value)}});
  complete(resource, Variable("OTEL_RESOURCE_ATTRIBUTES").pairs());
  complete(resource, {{"service.name", std::string("unknown_service:") + program_invocation_short_name},
                      {"telemetry.sdk.name", "weft"},
                      {"telemetry.sdk.language", "cpp"}});
  return resource;
}

std::optional<tls::TrustOptions> tls_from_environment() {
  const Variable roots = Variable::otlp("CERTIFICATE");
  const Variable chain = Variable::otlp("CLIENT_CERTIFICATE");
  const Variable key = Variable::otlp("CLIENT_KEY");
  if (key && !chain) chain.refuse("set together with " + key.name);
  if (!roots && !chain) return std::nullopt;
  const auto file = [](const Variable& path) { return tls::Pem::file(std::string(path.value)); };
  tls::TrustOptions trust;
  if (roots) trust.roots = file(roots);
  if (chain) trust.identity = {file(chain), file(key ? key : chain)};
  return trust;
}

ext::SpanQueueOptions queue_of(const ExporterOptions& options) {
  ext::SpanQueueOptions queue{
      .sample_ratio = options.sample_ratio.value_or(1),
      .follow_parent = true,
      .max_spans = options.max_queue_spans ? *options.max_queue_spans
                                           : Variable("OTEL_BSP_MAX_QUEUE_SIZE").count(65536),
      .max_bytes = options.max_queue_bytes,
      .max_batch_spans = options.max_batch_spans ? *options.max_batch_spans
                                                 : Variable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE").count(4096)};
  const Variable sampler("OTEL_TRACES_SAMPLER");
  if (options.sample_ratio || !sampler) return queue;
  constexpr std::string_view parent_based = "parentbased_";
  queue.follow_parent = http::starts_ignoring_case(sampler.value, parent_based);
  const std::string_view kind = sampler.value.substr(queue.follow_parent ? parent_based.size() : 0);
  if (among(kind, {"traceidratio"})) {
    queue.sample_ratio = Variable("OTEL_TRACES_SAMPLER_ARG").number(1.0, 0.0, 1.0, "a number from 0 to 1");
  } else if (among(kind, {"always_off"})) {
    queue.sample_ratio = 0;
  } else if (!among(kind, {"always_on"})) {
    sampler.refuse("always_on, always_off or traceidratio, with or without parentbased_ before it");
  }
  return queue;
}

}  // namespace

std::optional<ExporterSettings> resolve(ExporterOptions options) {
  if (among(Variable("OTEL_SDK_DISABLED").value, {"true"}) ||
      Variable("OTEL_TRACES_EXPORTER").is("none", "otlp", false))
    return std::nullopt;
  // A receiver of JSON takes protobuf on the same port.
  if (const Variable protocol = Variable::otlp("PROTOCOL");
      protocol && !options.endpoint && !among(protocol.value, {"http/protobuf", "http/json"}))
    protocol.refuse("\"http/protobuf\", with the collector's HTTP port, which is usually 4318");
  complete(options.headers, headers_from_environment());
  if (!options.tls) options.tls = tls_from_environment();
  if (!options.gzip) options.gzip = Variable::otlp("COMPRESSION").is("gzip", "none", false);
  if (!options.timeout) options.timeout = Variable::otlp("TIMEOUT").time(milliseconds(10'000));
  if (options.timeout->length().count() == 0) options.timeout = milliseconds::max();
  if (!options.batch_delay)
    options.batch_delay = Variable("OTEL_BSP_SCHEDULE_DELAY").time(milliseconds(1000));
  return ExporterSettings{
      endpoint_of(options), options.headers,      resource_of(options),     options.tls,      *options.gzip,
      *options.timeout,     *options.batch_delay, options.shutdown_timeout, queue_of(options)};
}

}  // namespace weft::tracing
