// How context travels with a message.
#include <weft/tracing.hpp>

#include "transport.hpp"

namespace weft::cluster::detail {
namespace {

// They stand among the carried keys, where a process that does not know them ignores them.
constexpr std::string_view traceparent_key = "w3c.traceparent";
constexpr std::string_view tracestate_key = "w3c.tracestate";

/// A context that holds only the sender's span, if it has named one.
Context senders_span(const json::Value& carried) {
  if (!tracing::enabled() || carried.kind() != json::Kind::object) return {};
  const auto text_of = [&](std::string_view key) {
    const std::optional<json::Value> value = carried.find(key);
    return value && value->kind() == json::Kind::string ? value->as<std::string>() : std::string();
  };
  const Context none;
  const ContextGuard guard(none);
  const tracing::SpanScope scope(
      tracing::remote_span(tracing::SpanContext::parse(text_of(traceparent_key), text_of(tracestate_key))));
  return Context::current();
}

}  // namespace

std::string NodeTransport::save_context() const {
  std::string text;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) text.append(text.empty() ? "{\"" : ",\"").append(name).append("\":").append(value);
  };
  for (const Carried& key : options_.context) add(key.name, key.get());
  if (const tracing::SpanRef span = tracing::enabled() ? tracing::current_span() : tracing::SpanRef()) {
    add(traceparent_key, '"' + span.context().traceparent() + '"');
    if (!span.context().tracestate.empty()) add(tracestate_key, json::write(span.context().tracestate, {}));
  }
  if (!text.empty()) text += '}';
  return text;
}

Context NodeTransport::load_context(const InboundFrame& frame) const {
  if (!frame.head.context || frame.head.context->is_null()) return {};
  Context context = senders_span(*frame.head.context);
  for (const Carried& key : options_.context) {
    try {
      const std::optional<json::Value> value = frame.head.context->find(key.name);
      if (!value) continue;
      const Context outer = context;
      const ContextGuard guard(outer);
      context = key.with(*value, frame.parse_options());
    } catch (const json::Error& error) {
      throw RemoteError(RemoteError::Cause::malformed, "the context's " + key.name + ": " + error.what());
    }
  }
  return context;
}

void NodeTransport::check_size(std::string_view context, std::string_view body) const {
  if (context.size() + head_room > longest_head) {
    throw TooLarge("a context of " + std::to_string(context.size()) + " bytes is too large to carry");
  }
  if (context.size() + body.size() + head_room > max_payload()) {
    throw TooLarge("a message of " + std::to_string(context.size() + body.size()) +
                   " bytes and its head exceed the broker's max_payload of " + std::to_string(max_payload()));
  }
}

}  // namespace weft::cluster::detail
