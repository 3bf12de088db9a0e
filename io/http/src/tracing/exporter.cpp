// One task takes batches off the span queue and posts them, one at a time. While it waits for the collector
// the queue fills and then drops, so nothing else ever waits.
#include <weft/cancel.hpp>
#include <weft/detail/backoff.hpp>
#include <weft/detail/protobuf.hpp>
#include <weft/ext/auxiliary_runtime.hpp>
#include <weft/ext/simulation.hpp>
#include <weft/http/client.hpp>
#include <weft/io/detail/utf8.hpp>
#include <weft/io/gzip.hpp>
#include <weft/log.hpp>
#include <weft/metrics.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "message/field_value.hpp"
#include "tracing/settings.hpp"

namespace weft::tracing {
namespace {

using namespace std::chrono_literals;
namespace protobuf = detail::protobuf;

constexpr std::size_t most_attempts = 6;
constexpr auto first_pause = 500ms;
constexpr auto longest_pause = 60s;

std::string field(int number, std::string_view content) {
  std::string encoded(protobuf::field_size(content.size()), '\0');
  protobuf::Writer(encoded.data()).bytes(number, content);
  return encoded;
}

/// The field `resource` of a `ResourceSpans`.
std::string encode_resource(const http::Fields& attributes) {
  std::string resource;
  for (const auto& [name, value] : attributes) {
    if (!io::is_utf8(name) || !io::is_utf8(value))
      throw std::invalid_argument("a resource attribute is not UTF-8");
    resource += field(1, field(1, name) + field(2, field(1, value)));
  }
  return field(1, resource);
}

/// An `ExportTraceServiceRequest`.
std::string encode_request(std::string_view resource, std::string_view spans) {
  const std::string scope = field(1, field(1, "weft"));
  const std::size_t scope_spans = scope.size() + spans.size();
  const std::size_t resource_spans = resource.size() + protobuf::field_size(scope_spans);
  std::string request(protobuf::field_size(resource_spans), '\0');
  protobuf::Writer(request.data())
      .open(1, resource_spans)
      .raw(resource)
      .open(2, scope_spans)
      .raw(scope)
      .raw(spans);
  return request;
}

protobuf::Field find_field(std::string_view message, std::uint64_t number) noexcept {
  while (!message.empty()) {
    if (const protobuf::Field found = protobuf::take_field(message); found.number == number) return found;
  }
  return {};
}

std::chrono::seconds retry_after(const http::ClientResponse& response) {
  const std::string_view text = response.header("Retry-After").value_or("");
  std::int64_t seconds = 0;
  if (const std::optional<std::time_t> date = http::parse_date(text)) {
    seconds = *date - std::chrono::system_clock::to_time_t(ext::wall_clock());
  } else {
    std::from_chars(text.begin(), text.end(), seconds);
  }
  return std::clamp(std::chrono::seconds(seconds), 0s, longest_pause);
}

/// How one request has ended.
struct Delivery {
  std::size_t accepted = 0;
  std::string problem{};  ///< Empty if all were accepted.
  bool may_retry = false;
  std::chrono::seconds retry_after{};
};

}  // namespace

class Exporter::Sender {
 public:
  explicit Sender(ExporterSettings settings) : settings_(std::move(settings)) {
    const Context none;
    const ContextGuard guard(none);
    shield([this] { runtime_.block_on(ext::mark_runtime_auxiliary); });
    untraced([this] { runtime_.submit([this] { run(); }); });
  }

  ~Sender() {
    closing_ = true;
    queue_.wake();
    runtime_.shutdown(settings_.shutdown_timeout);
  }

 private:
  http::Client make_client() const {
    http::Fields headers = settings_.headers;
    if (settings_.gzip) headers.push_back({"Content-Encoding", "gzip"});
    return http::Client({.headers = std::move(headers),
                         .connect_timeout = settings_.timeout,
                         .timeout = settings_.timeout,
                         .max_redirects = 0,
                         .max_body_size = std::size_t{4} << 20,
                         .trust = settings_.tls ? tls::Trust(*settings_.tls) : tls::Trust()});
  }

  void run() {
    const KeepAlive alive;
    for (;;) {
      queue_.wait([this] { return closing_ || queue_.size() > 0; });
      queue_.wait([this] { return closing_ || queue_.has_full_batch(); }, settings_.batch_delay.from_now());
      if (!closing_) {
        send(queue_.take());
        continue;
      }
      // Spans that go on ending must not prolong this.
      for (std::size_t left = queue_.size(); left > 0;) left -= std::min(left, send(queue_.take()));
      return;
    }
  }

  /// Returns the size of the batch.
  std::size_t send(const ext::SpanBatch& batch) {
    Delivery delivery;
    try {
      delivery = post_with_retries(batch);
    } catch (const Cancelled&) {
      ext::SpanQueue::count_dropped("shutdown", batch.count);
      throw;
    }
    exported_.add(delivery.accepted);
    const bool fails = delivery.accepted < batch.count;
    if (fails)
      ext::SpanQueue::count_dropped(delivery.may_retry ? "unreachable" : "rejected",
                                    batch.count - delivery.accepted);
    if (fails && !failing_) log(LogLevel::warning, "spans are being dropped", {{"cause", delivery.problem}});
    failing_ = fails;
    return batch.count;
  }

  Delivery post_with_retries(const ext::SpanBatch& batch) {
    Bytes body(encode_request(resource_, batch.spans));
    if (settings_.gzip) body = gzip(body, {.level = 1});
    for (std::size_t attempts = 1;; ++attempts) {
      const bool is_last = closing_ || attempts == most_attempts;
      const Delivery delivery = post(body, batch.count);
      if (!delivery.may_retry || is_last) return delivery;
      const TimePoint due =
          now() + detail::jittered(detail::backoff_pause(first_pause, longest_pause, attempts - 1));
      sleep_for(delivery.retry_after);
      queue_.wait([this] { return closing_.load(); }, due);
    }
  }

  Delivery post(const Bytes& body, std::size_t spans) const {
    try {
      const http::ClientResponse response =
          client_.post(settings_.endpoint, {body, "application/x-protobuf"});
      const int status = response.status();
      if (!response.ok()) {
        return {.problem = "the collector has answered with status " + std::to_string(status),
                .may_retry = status == 429 || status == 502 || status == 503 || status == 504,
                .retry_after = retry_after(response)};
      }
      const bool is_protobuf =
          http::starts_ignoring_case(response.header("Content-Type").value_or(""), "application/x-protobuf");
      const Bytes answer = is_protobuf ? response.body() : Bytes();
      const std::string_view partial_success = find_field(answer, 1).bytes;
      return {.accepted = spans - std::min<std::uint64_t>(spans, find_field(partial_success, 1).value),
              .problem = std::string(find_field(partial_success, 2).bytes.substr(0, 1024))};
    } catch (const http::ClientError& error) {
      return {.problem = error.what(), .may_retry = error.cause() != http::ClientError::Cause::too_large};
    } catch (const std::exception& error) {
      return {.problem = error.what(), .may_retry = true};
    }
  }

  const ExporterSettings settings_;
  const std::string resource_ = encode_resource(settings_.resource);
  const metrics::Counter exported_{"weft_spans_exported_total", "Spans that the collector has accepted."};
  const http::Client client_ = make_client();
  ext::SpanQueue queue_{settings_.queue};
  std::atomic<bool> closing_{false};  ///< Sequentially consistent, as the queue's wait needs.
  bool failing_ = false;              ///< The task's.
  Runtime runtime_{{.loops = 1, .offload_threads = 1}};
};

Exporter::Exporter(ExporterOptions options) {
  if (std::optional<ExporterSettings> settings = resolve(std::move(options)))
    sender_ = std::make_unique<Sender>(std::move(*settings));
}

Exporter::~Exporter() = default;

}  // namespace weft::tracing
