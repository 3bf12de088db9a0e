// A stored message names the span in which it was sent, in two optional fields at the end of its line.
#pragma once

#include <string>

#include <weft/tracing.hpp>

#include "lines.hpp"

namespace weft::entities::detail {

/// Adds the current span, if there is one, to the last of `lines`.
inline void add_current_span(std::string& lines) {
  const tracing::SpanRef span = tracing::enabled() ? tracing::current_span() : tracing::SpanRef();
  if (!span) return;
  const tracing::SpanContext& context = span.context();
  lines.insert(lines.size() - 1, '\t' + context.traceparent() + '\t' + context.tracestate);
}

/// The span that follows the fields of a `Payload`, or an empty one.
inline tracing::SpanRef span_of(std::string_view message) {
  if (!tracing::enabled()) return {};
  Fields fields(message);
  for (int skipped = 0; skipped < 3; ++skipped) fields.word();
  const std::string_view traceparent = fields.word();
  return tracing::remote_span(tracing::SpanContext::parse(traceparent, fields.word()));
}

}  // namespace weft::entities::detail
