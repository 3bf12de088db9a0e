// The side of the span queue that spans see. Any thread; nothing here waits.
#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/ext/function_ref.hpp>
#include <weft/time.hpp>
#include <weft/tracing.hpp>

namespace weft::detail {

/// `parent` is the default context for a root.
bool should_sample(const tracing::SpanContext& span, const tracing::SpanContext& parent) noexcept;

/// Nanoseconds since 1970.
std::uint64_t unix_time(TimePoint time) noexcept;

/// Has `write` put `size` bytes into the queue, under a spin lock, or else counts the span as dropped.
void queue_span(std::size_t size, ext::FunctionRef<void(char*)> write) noexcept;

}  // namespace weft::detail
