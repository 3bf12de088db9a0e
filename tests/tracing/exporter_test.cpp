// The exporter, against a collector on loopback.
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <mutex>

#include <weft/http/otlp.hpp>
#include <weft/http/server.hpp>
#include <weft/inspect.hpp>
#include <weft/io/gzip.hpp>
#include <weft/metrics.hpp>
#include <weft/runtime.hpp>

#include "servers/port.hpp"
#include "support/certificates.hpp"
#include "support/harness.hpp"
#include "support/spans.hpp"

namespace weft::test {
namespace {

using http::Response;
using tracing::Exporter;
using tracing::Span;

struct Received {
  std::string path;
  std::string headers;
  Attributes resource;
  std::vector<ReadSpan> spans;
  TimePoint time = now();
};

/// Runs on a runtime of its own. `answer` gets the number of the request, from 0.
class Collector {
 public:
  explicit Collector(
      std::function<Response(std::size_t)> answer = [](std::size_t) { return Response(200); },
      const http::ServerOptions& options = {}) {
    http::Router router;
    router.post("/{*path}",
                [this, answer = std::move(answer)](http::Request& request) {
                  const Bytes body =
                      request.header("Content-Encoding") == "gzip" ? gunzip(request.body()) : request.body();
                  const std::string_view all = fields_of(body, 1).at(0);
                  std::unique_lock lock(mutex_);
                  received_.push_back({std::string(request.path()), std::string(request.headers().text()),
                                       read_attributes(fields_of(all, 1).at(0), 1),
                                       read_spans(fields_of(all, 2).at(0))});
                  const std::size_t number = received_.size() - 1;
                  lock.unlock();
                  return answer(number);
                },
                {.decode_body = false});
    runtime_.block_on([&] {
      tracing::untraced([&] {
        spawn([this, router, options] {
          const http::Server server = http::listen(options, router);
          url_.set_value((options.tls ? "https://" : "http://") + server.address().text());
          sleep_until(never);
        }).detach();
      });
    });
  }

  std::string url() const { return url_.future().get(); }

  /// Waits until there are `least`.
  std::vector<Received> requests(std::size_t least = 0) {
    return with_timeout(60s, [&] {
      for (;; sleep_for(1ms)) {
        const std::lock_guard lock(mutex_);
        if (received_.size() >= least) return received_;
      }
    });
  }

 private:
  std::mutex mutex_;
  std::vector<Received> received_;
  Promise<std::string> url_;
  Runtime runtime_{{.loops = 1}};
};

void make_spans(int count) {
  for (int i = 0; i < count; ++i) Span("span").set("number", i);
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment meanwhile
class Exporting : public ::testing::Test {
 protected:
  Exporting() { clear_environment(); }
  ~Exporting() override { clear_environment(); }

  static void set(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

  static void clear_environment() {
    std::vector<std::string> names;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      if (const std::string_view text = *entry; text.starts_with("OTEL_"))
        names.emplace_back(text.substr(0, text.find('=')));
    }
    for (const std::string& name : names) unsetenv(name.c_str());
  }

  /// Since the test began: "exported", or a reason for dropping.
  double count(const std::string& what) { return totals()[what] - before_[what]; }

 private:
  static std::map<std::string, double> totals() {
    std::map<std::string, double> all;
    for (const metrics::Family& family : metrics::collect()) {
      if (!family.name.starts_with("weft_spans_")) continue;
      for (const metrics::Sample& sample : family.samples)
        all[sample.labels.empty() ? "exported" : sample.labels[0].value] = sample.value;
    }
    return all;
  }

  std::map<std::string, double> before_ = totals();
};
// NOLINTEND(concurrency-mt-unsafe)

TEST_F(Exporting, SendsFullBatchesAtOnceAndTheRestAtItsEnd) {
  Collector collector;
  {
    const Exporter exporter({.service_name = "shop",
                             .endpoint = collector.url() + "/in",
                             .batch_delay = 1h,
                             .max_batch_spans = 10,
                             .shutdown_timeout = 1min});
    EXPECT_THROW(Exporter({.endpoint = collector.url()}), std::logic_error);
    run({.loops = 2}, [] { make_spans(25); });
    EXPECT_EQ(collector.requests(2).size(), 2);
  }
  EXPECT_FALSE(tracing::enabled());
  int next = 0;
  for (const Received& request : collector.requests()) {
    EXPECT_EQ(request.path + request.resource.at("service.name"), "/inshop");
    EXPECT_TRUE(contains(request.headers, "application/x-protobuf"));
    EXPECT_FALSE(contains(request.headers, "traceparent"));
    EXPECT_EQ(request.spans.size(), next < 20 ? 10 : 5);
    for (const ReadSpan& span : request.spans)
      EXPECT_EQ(span.attributes.at("number"), std::to_string(next++));
  }
  EXPECT_EQ(next, 25);
  EXPECT_EQ(count("exported"), 25);
}

TEST_F(Exporting, RetriesWhatOtlpAllowsAndHonoursRetryAfter) {
  Collector collector([](std::size_t number) {
    return number == 0 ? Response(429).set_header("Retry-After", "1") : Response(number == 1 ? 400 : 200);
  });
  {
    const Exporter exporter({.endpoint = collector.url(), .batch_delay = 1ms, .shutdown_timeout = 1min});
    make_spans(1);
    const auto requests = collector.requests(2);
    EXPECT_EQ(requests[0].spans.at(0).id, requests[1].spans.at(0).id);
    EXPECT_GE(requests[1].time - requests[0].time, 1s);
    make_spans(2);
  }
  EXPECT_EQ(count("rejected"), 1);
  EXPECT_EQ(count("exported"), 2);
}

TEST_F(Exporting, CountsAPartialSuccess) {
  Collector collector([](std::size_t) {
    return Response(200, "\x0a\x06\x08\x02\x12\x02no").set_header("Content-Type", "application/x-protobuf");
  });
  {
    const Exporter exporter({.endpoint = collector.url(), .batch_delay = 1h, .shutdown_timeout = 1min});
    make_spans(5);
  }
  EXPECT_EQ(count("rejected"), 2);
  EXPECT_EQ(count("exported"), 3);
}

TEST_F(Exporting, GivesUpOnADeadCollectorAtItsEnd) {
  const ReservedPort port;
  const std::string closed = "http://127.0.0.1:" + std::to_string(port.number());
  {
    const Exporter exporter({.endpoint = closed, .batch_delay = 1ms, .shutdown_timeout = 1h});
    make_spans(3);
  }
  EXPECT_EQ(count("unreachable"), 3);
}

TEST_F(Exporting, AHungCollectorHoldsUpNothingAndTheQueueIsBounded) {
  for (const bool by_bytes : {false, true}) {
    Collector collector([](std::size_t) {
      sleep_until(never);
      return Response(200);
    });
    const double earlier = count("queue_full");
    run({.loops = 1}, [&] {
      const Exporter exporter({.endpoint = collector.url(),
                               .timeout = 1h,
                               .batch_delay = 1ms,
                               .max_queue_spans = by_bytes ? 1000 : 10,
                               .max_queue_bytes = by_bytes ? 10'900U : 1'000'000U,
                               .shutdown_timeout = 20ms});
      make_spans(1);
      collector.requests(1);
      for (int i = 0; i < 100; ++i) Span("span").set("text", std::string(1000, 'x'));
    });
    EXPECT_EQ(count("queue_full") - earlier, 90);
  }
  EXPECT_EQ(count("shutdown"), 22);
}

TEST_F(Exporting, AStaticExporterConnectsOverTlsDuringExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_with_a_span_left = [] {
    const Authority authority;
    const std::string roots = ::testing::TempDir() + "weft-roots-" + std::to_string(getpid());
    std::ofstream(roots) << authority.pem();
    set("SSL_CERT_FILE", roots);
    static Collector collector([](std::size_t) { return Response(200).set_header("Connection", "close"); },
                               {.tls = authority.issue().credentials(), .http2 = false});
    std::atexit([] { _exit(collector.requests().size() == 2 ? 0 : 1); });
    static const Exporter exporter(
        {.endpoint = collector.url(), .batch_delay = 1h, .max_batch_spans = 2, .shutdown_timeout = 1min});
    make_spans(2);
    collector.requests(1);
    unlink(roots.c_str());
    make_spans(1);
    std::exit(2);  // NOLINT(concurrency-mt-unsafe): that is what is tested
  };
  EXPECT_EXIT(exit_with_a_span_left(), ::testing::ExitedWithCode(0), "");
}

TEST_F(Exporting, APlainThreadInspectsTheProgramsRuntimeAndNotTheExporters) {
  const Exporter exporter({.endpoint = Collector().url()});
  EXPECT_TRUE(stats().loops.empty());
  const Runtime runtime({.loops = 2});
  EXPECT_EQ(stats().loops.size(), 2);
}

TEST_F(Exporting, ReadsTheEnvironment) {
  Collector collector;
  set("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url() + "/base/");
  set("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b+c== , x-both=theirs");
  set("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
  set("OTEL_SERVICE_NAME", "shop");
  set("OTEL_RESOURCE_ATTRIBUTES", "service.name=other,zone=a%2Cb");
  set("OTEL_BSP_SCHEDULE_DELAY", "1");
  set("OTEL_BSP_MAX_QUEUE_SIZE", "");
  {
    const Exporter exporter({.headers = {{"X-Both", "ours"}}});
    make_spans(1);
    const Received request = collector.requests(1)[0];
    EXPECT_EQ(request.path, "/base/v1/traces");
    EXPECT_TRUE(contains(request.headers, "x-key: a b+c==\r\n") && contains(request.headers, "gzip"));
    EXPECT_TRUE(contains(request.headers, "ours") && !contains(request.headers, "theirs"));
    EXPECT_EQ(request.resource.at("service.name") + request.resource.at("zone"), "shopa,b");
  }
  set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.url() + "/exact");
  set("OTEL_TRACES_SAMPLER_ARG", "0");
  const auto parent = tracing::SpanContext::parse("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01");
  for (const bool follows : {false, true}) {
    set("OTEL_TRACES_SAMPLER", follows ? "parentbased_traceidratio" : "traceidratio");
    const Exporter exporter({.shutdown_timeout = 1min});
    EXPECT_FALSE(Span("root").recording());
    EXPECT_EQ(Span("child", tracing::SpanKind::server, parent).recording(), follows);
  }
  EXPECT_EQ(collector.requests(2)[1].path, "/exact");
  set("OTEL_SDK_DISABLED", "TRUE");
  const Exporter disabled;
  EXPECT_FALSE(tracing::enabled());
}

TEST_F(Exporting, NamesABadVariable) {
  const Collector collector;
  for (const auto& [name, value] :
       std::map<const char*, const char*>{{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"},
                                          {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "ftp://secret"},
                                          {"OTEL_EXPORTER_OTLP_HEADERS", "secret"},
                                          {"OTEL_EXPORTER_OTLP_TRACES_HEADERS", "Authorization: secret=="},
                                          {"OTEL_EXPORTER_OTLP_TIMEOUT", "5s"},
                                          {"OTEL_TRACES_EXPORTER", "zipkin"},
                                          {"OTEL_TRACES_SAMPLER", "xray"}}) {
    clear_environment();
    set("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url());
    set(name, value);
    const std::string text = thrown_by([] { const Exporter exporter; });
    EXPECT_TRUE(contains(text, std::string(name) + " must be") && !contains(text, "secret")) << text;
    EXPECT_FALSE(tracing::enabled());
  }
}

}  // namespace
}  // namespace weft::test
