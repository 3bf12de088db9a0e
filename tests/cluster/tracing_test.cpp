// Trace context between processes.
#include <weft/entities.hpp>
#include <weft/tracing.hpp>

#include "cluster/book.hpp"
#include "support/spans.hpp"
#include "system/scratch.hpp"

namespace weft::test {
namespace {

const std::string traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

struct Witness {
  static std::string handle(const Note& note) {
    const tracing::Span span(std::to_string(note.number));
    return trace.get() != nullptr ? *trace.get() : "";
  }
};

TEST(ClusterTracing, TheSendersSpanIsTheParentOfTheHandlers) {
  on_loops([] {
    Spans spans;
    const Pair net;
    const Exposure exposure = net.there.expose<Note>("witness", spawn_actor<Witness>());
    const auto witness = net.here.remote<Witness>("witness");
    const tracing::Span sender("sender", tracing::SpanKind::producer,
                               tracing::SpanContext::parse(traceparent, R"(a="\)"));
    {
      const tracing::SpanScope scope(sender);
      witness.send(Note{1});
      EXPECT_EQ(trace.with("carried too", [&] { return witness.ask(Note{2}); }), "carried too");
    }
    witness.ask(Note{3});
    const auto all = spans.take(3);
    for (const ReadSpan& span : {all.at(0), all.at(1)}) {
      EXPECT_EQ("00-" + span.trace + '-' + span.parent + "-01", sender.context().traceparent());
      EXPECT_EQ(span.state, R"(a="\)");
    }
    EXPECT_EQ(all.at(2).name + all[2].parent, "3");
  });
}

struct StoredWitness {
  int state = 0;

  std::string handle(const Note& note) {
    state = note.number;
    return tracing::current_span().context().traceparent();
  }
};

TEST(ClusterTracing, ACallCarriesItsSpanToAnEntityInAnyProcess) {
  on_loops([] {
    const Spans spans;
    const Scratch folder;
    const Pair net(30s, {"-js", "-sd", folder.path()});
    entities::Host owner(cluster::entity_store(net.there));
    const auto near = owner.open<StoredWitness>("witness");
    entities::Host other(cluster::entity_store(net.here));
    const auto far = other.open<StoredWitness>("witness");
    for (const auto& witnesses : {near, far}) {
      tracing::in_span("call", [&] {
        EXPECT_EQ(witnesses["key"].ask(Note{1}), tracing::current_span().context().traceparent());
      });
      EXPECT_EQ(witnesses["key"].ask(Note{2}), "");
    }
  });
}

TEST(ClusterTracing, ABadOrUnwantedTraceContextCostsNoMessage) {
  on_loops([] {
    const Pair net;
    const Exposure exposure = net.there.expose<Note>("witness", spawn_actor<Witness>());
    const Peer peer(net.broker);
    const auto call = [&](const std::string& value) {
      peer.publish("weft.v1.call.witness", "peer.1",
                   R"({"type":"Note","context":{"w3c.traceparent":)" + value + "}}\n{\"number\":1}");
      EXPECT_EQ(peer.next().payload, "{\"kind\":\"reply\"}\n\"\"");
    };
    call('"' + traceparent + '"');
    Spans spans;
    for (const std::string& value : {'"' + traceparent + '"', std::string("7"), std::string("\"nonsense\"")})
      call(value);
    const auto all = spans.take(3);
    EXPECT_EQ(all.at(0).parent + all.at(1).parent + all.at(2).parent, "b7ad6b7169203331");
  });
}

}  // namespace
}  // namespace weft::test
