// Trace context in stored messages.
#include <weft/tracing.hpp>

#include "entities/entities.hpp"
#include "support/spans.hpp"

namespace weft::test {
namespace {

const std::string traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

/// Has the entity make a span of this name.
Script make_span(const char* name) {
  return script([name](Account& /*account*/) { tracing::Span(name).end(); });
}

void in_remote_span(ext::FunctionRef<void()> function) {
  const tracing::SpanScope scope(tracing::remote_span(tracing::SpanContext::parse(traceparent, R"(a="\)")));
  function();
}

/// Each span's name, with its parent and its state.
Attributes parents(const std::vector<ReadSpan>& spans) {
  Attributes all;
  for (const ReadSpan& span : spans) all[span.name] = span.parent + span.state;
  return all;
}

const std::string remote = R"(b7ad6b7169203331a="\)";

TEST(StoredSpan, FollowsASendAndAReminderOnEachStore) {
  on_each_store([](const Open& open) {
    Spans spans;
    const Script sent = make_span("sent");
    const Script reminded = make_span("reminded");
    const Script plain = make_span("plain");
    Host host = open();
    const auto accounts = host.open<Account>("account");
    accounts["a"].ask(script([&](Account& account) {
      in_remote_span([&] {
        accounts["b"].send(sent);
        entities::remind(&account, "once", 1ms, reminded);
      });
      accounts["b"].send(plain);
    }));
    EXPECT_EQ(parents(spans.take(3)), (Attributes{{"sent", remote}, {"reminded", remote}, {"plain", ""}}));
  });
}

TEST(StoredSpan, LastsThroughRetriesAndRestartsButNotForRepeats) {
  in_order([] {
    const Reports reports;
    Spans spans;
    const entities::Memory memory;
    bool restarted = false;
    const Script flaky = script([&](Account& /*account*/) {
      if (!restarted) fail_with("not yet");
      tracing::Span("retried").end();
    });
    const Script repeated = make_span("repeated");
    if (Host host(memory); true) {
      const auto accounts = host.open<Account>("account");
      const Script start = script([&](Account& account) {
        accounts["b"].send(flaky);
        entities::remind_every(&account, "tick", 1min, repeated);
      });
      in_remote_span([&] { accounts["a"].ask(start); });
      sleep_for(1s);
    }
    EXPECT_FALSE(reports.lines().empty());
    restarted = true;
    Host host(memory);
    host.open<Account>("account");
    sleep_for(90s);
    EXPECT_EQ(parents(spans.take()), (Attributes{{"retried", remote}, {"repeated", ""}}));
  });
}

TEST(StoredSpan, CostsNoMessageOnceTracingIsOff) {
  in_order([] {
    Host host{entities::Memory()};
    const auto account = host.open<Account>("account")["a"];
    {
      const Spans spans;
      const Script start = script([](Account& self) { entities::remind(&self, "once", 1s, Add{7}); });
      in_remote_span([&] { account.ask(start); });
    }
    sleep_for(2s);
    EXPECT_EQ(account.ask(Get{}), 7);
  });
}

}  // namespace
}  // namespace weft::test
