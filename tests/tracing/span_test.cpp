// Spans and their context, with no HTTP.
#include <set>
#include <thread>

#include <weft/actor.hpp>
#include <weft/log.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>
#include <weft/tracing.hpp>

#include "support/harness.hpp"
#include "support/spans.hpp"

namespace weft::test {
namespace {

using tracing::in_span;
using tracing::Span;
using tracing::SpanContext;
using tracing::SpanKind;

const std::string ids = "0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331";

TEST(TraceContext, ReadsTraceparentByTheSpecification) {
  const auto read = [](const std::string& text) { return SpanContext::parse(text).traceparent(); };
  for (const std::string& good : {"00-" + ids + "-01", " \t00-" + ids + "-01\t ", "cc-" + ids + "-01",
                                  "cc-" + ids + "-01-more", "00-" + ids + "-09"})
    EXPECT_EQ(read(good), "00-" + ids + "-01") << good;
  EXPECT_EQ(read("00-" + ids + "-02"), "00-" + ids + "-02");
  for (const std::string& bad :
       {std::string(), "00-" + ids, "00-" + ids + "-", "00-" + ids + "-1", "00-" + ids + "-01-",
        "00-" + ids + "-01-more", "00-" + ids + "-0g", "ff-" + ids + "-01", "0-" + ids + "-01",
        "000-" + ids + "-01", "cc-" + ids + "-01.more", "00_" + ids + "-01", "00-0A" + ids.substr(2) + "-01",
        "00-" + ids + "0-01", "00-" + std::string(32, '0') + ids.substr(32) + "-01",
        "00-" + ids.substr(0, 33) + std::string(16, '0') + "-01"})
    EXPECT_EQ(SpanContext::parse(bad, "a=1"), SpanContext()) << bad;
}

TEST(TraceContext, ReadsTracestateByTheSpecification) {
  const auto read = [](const std::string& text) {
    const SpanContext context = SpanContext::parse("00-" + ids + "-01", text);
    EXPECT_TRUE(context);
    return context.tracestate;
  };
  EXPECT_EQ(read(" a=1 ,,\t, 2t@s_-*/= x~ ,a=3"), "a=1,2t@s_-*/= x~");
  for (const char* bad : {"A=1", "a", "a=", "=1", "@a=1", "a.b=1", "a =1", "a=b=c", "a=\x7f", "a=1\r\nx"})
    EXPECT_EQ(read(std::string("ok=1,") + bad), "") << bad;
  EXPECT_EQ(read("a=" + std::string(257, 'v')), "");

  std::string many = "k0=1";
  for (int i = 1; i < 32; ++i) many += ",k" + std::to_string(i) + "=1";
  EXPECT_EQ(read(many), many);
  EXPECT_EQ(read(many + ",z=1"), "");

  const auto entry = [](char key, std::size_t size) {
    return std::string{key, '='} + std::string(size - 2, 'v');
  };
  const std::string four =
      entry('a', 120) + ',' + entry('b', 120) + ',' + entry('c', 120) + ',' + entry('d', 120);
  EXPECT_EQ(read(entry('z', 200) + ',' + four + ',' + entry('e', 120)), four);
}

TEST(Span, IsEmptyWithoutAnExporter) {
  const Span span("nothing");
  span.set("key", 1);
  span.fail("error");
  EXPECT_FALSE(span);
  EXPECT_FALSE(span.context());
  EXPECT_FALSE(in_span("nothing", tracing::current_span));
}

TEST(Span, KeepsWhatItIsGiven) {
  Spans spans;
  const Span span("first", SpanKind::producer, SpanContext::parse("00-" + ids + "-01", "a=1"));
  span.rename("bad \xff name");
  span.set("text", "replaced");
  span.set("number", -5);
  span.set("real", 0.5);
  span.set("flag", true);
  span.set("text", std::string(5000, 'x'));
  span.add_event("halfway");
  span.end();
  span.set("late", 1);
  span.end();
  const auto all = spans.take();
  ASSERT_EQ(all.size(), 1);
  const ReadSpan& read = all[0];
  EXPECT_EQ(read.trace + '-' + read.parent, ids);
  EXPECT_EQ("00-" + read.trace + '-' + read.id + "-01", span.context().traceparent());
  EXPECT_EQ(read.state, "a=1");
  EXPECT_EQ(read.name, "bad \xef\xbf\xbd name");
  EXPECT_EQ(read.kind, 4);
  EXPECT_EQ(read.attributes,
            (Attributes{
                {"text", std::string(4096, 'x')}, {"number", "-5"}, {"real", "0.500000"}, {"flag", "true"}}));
  EXPECT_EQ(read.events, std::vector<std::string>{"halfway"});
  EXPECT_FALSE(read.failed);
  EXPECT_LE(read.start, read.end);
  EXPECT_NEAR(static_cast<double>(read.start) / 1e9, static_cast<double>(std::time(nullptr)), 600);
}

TEST(Span, LeavesOutATracestateThatIsNotPrintable) {
  Spans spans;
  SpanContext parent = SpanContext::parse("00-" + ids + "-01");
  for (const char* state : {"a=\xff", "a=1\r\nb: 2", "a=1\t2"}) {
    parent.tracestate = state;
    EXPECT_EQ(tracing::remote_span(parent).context().tracestate, "");
    Span("child", SpanKind::consumer, parent).end();
    EXPECT_EQ(spans.take().at(0).state, "");
  }
}

TEST(Span, CountsWhatDoesNotFit) {
  Spans spans;
  in_span("full", [] {
    for (int i = 0; i < 100; ++i) tracing::current_span().set(std::to_string(i), std::string(1000, 'x'));
  });
  const ReadSpan read = spans.take().at(0);
  EXPECT_EQ(read.attributes.size(), 16);
  EXPECT_EQ(read.dropped_attributes, 84);
}

TEST(Span, FailsWithAnExceptionButShowsNoSecretOfAUrl) {
  Spans spans;
  EXPECT_THROW(
      in_span("work", [] { throw std::out_of_range("GET https://me:pw@host/a@b?key=1 and db://u:p@h: no"); }),
      std::out_of_range);
  const ReadSpan read = spans.take().at(0);
  EXPECT_TRUE(read.failed);
  EXPECT_EQ(read.message, "GET https://host/a@b and db://h: no");
  EXPECT_EQ(read.attributes.at("error.type"), "std::out_of_range");
}

TEST(Span, SamplesRootsByRatioAndChildrenByParent) {
  Spans spans(0.25);
  in_order([] {
    for (int i = 0; i < 2000; ++i) in_span("root", [] { EXPECT_TRUE(Span("child")); });
  });
  std::map<std::string, int> by_trace;
  for (const ReadSpan& span : spans.take()) ++by_trace[span.trace];
  EXPECT_NEAR(static_cast<double>(by_trace.size()), 500, 100);
  for (const auto& [trace, count] : by_trace) EXPECT_EQ(count, 2);
  for (int i = 0; i < 50; ++i) {
    EXPECT_TRUE(Span("", SpanKind::server, SpanContext::parse("00-" + ids + "-01")).recording());
    EXPECT_FALSE(Span("", SpanKind::server, SpanContext::parse("00-" + ids + "-00")).recording());
  }
}

struct Worker {
  static int handle(int number) {
    return in_span("handler",
                   [&] { return offload([&] { return in_span("job", [&] { return number; }); }); });
  }
};

/// As "name<parent's name".
std::set<std::string> run_family(Spans& spans) {
  in_span("root", [] {
    const auto worker = spawn_actor<Worker>();
    spawn_anywhere([&] { in_span("task", [&] { worker.ask(1); }); }).get();
    tracing::untraced([&] { worker.ask(2); });
  });
  const auto all = spans.take();
  std::set<std::string> lines;
  for (const ReadSpan& span : all) {
    const auto parent = std::ranges::find(all, span.parent, &ReadSpan::id);
    EXPECT_EQ(span.trace, all[0].trace);
    EXPECT_TRUE(lines.insert(span.name + '<' + (parent != all.end() ? parent->name : "")).second);
  }
  return lines;
}

TEST(Span, FollowsTasksMessagesAndJobs) {
  Spans spans;
  const auto check = [&] {
    EXPECT_EQ(run_family(spans),
              (std::set<std::string>{"root<", "task<root", "handler<task", "job<handler"}));
  };
  for_seeds({.seeds = 20}, check);
  run({.loops = 2}, check);
}

TEST(Span, IdsAndTimesComeFromTheSeed) {
  const auto simulated = [](std::uint64_t seed) {
    return testing::simulate({.seed = seed}, [] {
      Spans spans;
      in_span("sleep", [] { sleep_for(5s); });
      const ReadSpan span = spans.take().at(0);
      EXPECT_NEAR(static_cast<double>(span.end - span.start), 5e9, 1e7);
      return span.trace + span.id + std::to_string(span.start);
    });
  };
  EXPECT_EQ(simulated(1), simulated(1));
  EXPECT_NE(simulated(1), simulated(2));
}

TEST(Span, ThreadsShareOneSpanAndTheQueue) {
  Spans spans;
  std::size_t count = 0;
  {
    const Span shared("shared");
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int t = 0; t < 4; ++t) {
      threads.emplace_back([&shared, t] {
        const tracing::SpanScope scope(shared);
        for (int i = 0; i < 500; ++i) {
          tracing::current_span().set(std::to_string(t), i);
          const Span child("child");
        }
      });
    }
    count += spans.take(100).size();
  }
  const auto rest = spans.take();
  EXPECT_EQ(count + rest.size(), 2001);
  EXPECT_EQ(rest.at(0).attributes, (Attributes{{"0", "499"}, {"1", "499"}, {"2", "499"}, {"3", "499"}}));
}

TEST(Span, LogsCarryItsIdsEvenIfItIsNotSampled) {
  const Spans spans(0);
  static std::string line;
  const LogHandler usual = set_log_handler([](const LogRecord& record) { line = to_logfmt(record); });
  const std::string parent = in_span("work", [] {
    with_log_field("user", "ada", [] { log(LogLevel::info, "inside", {{"n", "1"}}); });
    return tracing::current_span().context().traceparent();
  });
  EXPECT_TRUE(line.ends_with("user=ada trace_id=" + parent.substr(3, 32) +
                             " span_id=" + parent.substr(36, 16) + " n=1"))
      << line;
  log(LogLevel::info, "outside");
  EXPECT_TRUE(line.ends_with("message=outside")) << line;
  set_log_handler(usual);
}

}  // namespace
}  // namespace weft::test
