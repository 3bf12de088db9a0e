// Distributed tracing: OpenTelemetry's spans, and W3C Trace Context to join them across processes. This has
// nothing to do with `write_trace`, which records one runtime's scheduler.
//
// Tracing is off until an exporter starts. While it is off every span is empty, and making one costs a load
// and a branch. Any thread; nothing here waits.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weft/context.hpp>

namespace weft::detail {
struct SpanState;
extern constinit std::atomic<bool> tracing_enabled;
}  // namespace weft::detail

namespace weft::tracing {

/// Whether an exporter is running in this process.
inline bool enabled() noexcept { return detail::tracing_enabled.load(std::memory_order_relaxed); }

/// What identifies a span, here or in another process. The default one identifies none.
struct SpanContext {
  /// Reads the two headers of W3C Trace Context. Join repeated `tracestate` headers with commas. A bad
  /// `traceparent` gives the default context, a bad `tracestate` is left out, and one of over 512 bytes loses
  /// entries.
  static SpanContext parse(std::string_view traceparent, std::string_view tracestate = {});

  explicit operator bool() const noexcept { return span_id != decltype(span_id){}; }
  bool sampled() const noexcept { return (flags & 1) != 0; }

  /// The value of that header, or nothing for the default context.
  std::string traceparent() const;
  /// 32 hex digits, as logs and tracing systems show it.
  std::string trace_id_text() const;

  friend bool operator==(const SpanContext&, const SpanContext&) = default;

  std::array<std::uint8_t, 16> trace_id{};
  std::array<std::uint8_t, 8> span_id{};
  std::uint8_t flags = 0;
  std::string tracestate{};
};

enum class SpanKind : std::uint8_t { internal = 1, server, client, producer, consumer };

/// A span that other code will end. Copies share it. Changes are ignored unless it is `recording`.
///
/// Texts may hold any bytes: what is not UTF-8 is replaced, and each is cut at 4 KiB. A span has room for
/// 16 KiB of attributes and events, and counts those that do not fit.
class SpanRef {
 public:
  SpanRef() = default;
  SpanRef(const SpanRef& other) noexcept;
  SpanRef(SpanRef&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  SpanRef& operator=(SpanRef other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~SpanRef() {
    if (state_ != nullptr) [[unlikely]]
      release();
  }

  /// False if it is empty. A span that is not sampled still has a context to pass on.
  explicit operator bool() const noexcept { return state_ != nullptr; }

  /// Whether it is sampled and has not ended. Test this before working out an attribute.
  bool recording() const noexcept { return state_ != nullptr && is_open(); }

  /// It lasts as long as this handle.
  const SpanContext& context() const noexcept;

  /// Sets an attribute, or replaces it.
  void set(std::string_view key, std::string_view value) const noexcept {
    if (state_ != nullptr) set_text(key, value);
  }
  template <class Number>
    requires std::is_arithmetic_v<Number>
  void set(std::string_view key, Number value) const noexcept {
    if (state_ == nullptr) return;
    if constexpr (std::same_as<Number, bool>) {
      set_bool(key, value);
    } else if constexpr (std::integral<Number>) {
      set_integer(key, static_cast<std::int64_t>(value));
    } else {
      set_real(key, static_cast<double>(value));
    }
  }

  void rename(std::string_view name) const noexcept;

  /// Notes that something has happened now.
  void add_event(std::string_view name) const noexcept;

  /// Sets the status to "error", and the attribute `error.type`, which should have few distinct values.
  /// A URL in `message` loses its credentials and its query. An empty message keeps an earlier one.
  void fail(std::string_view type, std::string_view message = {}) const noexcept;
  /// The same with the exception's type and text.
  void fail(const std::exception_ptr& error) const noexcept;

 protected:
  explicit SpanRef(detail::SpanState* state) noexcept : state_(state) {}

  detail::SpanState* state_ = nullptr;  ///< Holds a reference.

 private:
  friend class SpanScope;
  friend SpanRef current_span() noexcept;
  friend SpanRef remote_span(SpanContext context) noexcept;

  void release() noexcept;
  bool is_open() const noexcept;
  void set_text(std::string_view key, std::string_view value) const noexcept;
  void set_bool(std::string_view key, bool value) const noexcept;
  void set_integer(std::string_view key, std::int64_t value) const noexcept;
  void set_real(std::string_view key, double value) const noexcept;
};

/// A timed operation, from its construction to `end` or its destruction. It does not become the current span
/// by itself: see `SpanScope` and `in_span`.
class Span : public SpanRef {
 public:
  Span() = default;

  /// A child of the current span, or the root of a new trace if there is none.
  explicit Span(std::string_view name, SpanKind kind = SpanKind::internal) noexcept
      : SpanRef(enabled() ? start(name, kind, nullptr) : nullptr) {}

  /// A child of `parent`, or the root of a new trace if that is the default context.
  Span(std::string_view name, SpanKind kind, const SpanContext& parent) noexcept
      : SpanRef(enabled() ? start(name, kind, &parent) : nullptr) {}

  Span(Span&&) noexcept = default;
  Span& operator=(Span other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Span() { end(); }

  /// Hands the span to the exporter. Only the first call counts.
  void end() const noexcept {
    if (state_ != nullptr) [[unlikely]]
      finish();
  }

 private:
  static detail::SpanState* start(std::string_view name, SpanKind kind, const SpanContext* parent) noexcept;
  void finish() const noexcept;
};

/// Makes a span the current one until the end of the block. Like all context, it follows the work into tasks,
/// callbacks, messages and jobs. An empty span changes nothing.
class [[nodiscard]] SpanScope {
 public:
  explicit SpanScope(const SpanRef& span) {
    if (span) [[unlikely]]
      bind(span);
  }

 private:
  void bind(const SpanRef& span);

  std::optional<detail::ContextBinding> binding_;
};

/// The current span, or an empty one.
SpanRef current_span() noexcept;

/// Stands for a span of another process, so that a `SpanScope` can make it the parent of new spans. Empty
/// for the default context, and while tracing is off.
SpanRef remote_span(SpanContext context) noexcept;

/// Calls `function` in a new span, and returns its result. An exception marks the span as failed.
template <class F>
decltype(auto) in_span(std::string_view name, F&& function) {
  const Span span(name);
  const SpanScope scope(span);
  try {
    return std::forward<F>(function)();
  } catch (...) {
    if (span) span.fail(std::current_exception());
    throw;
  }
}

}  // namespace weft::tracing

namespace weft::detail {
/// Its value is the context of a `SpanState`, or the default context where nothing is traced.
extern const ContextKey<tracing::SpanContext> span_key;
}  // namespace weft::detail

namespace weft::tracing {

/// Calls `function` and returns its result. All spans are empty in it and in the work that its context
/// follows, such as the handlers of a server that it starts.
template <class F>
decltype(auto) untraced(F&& function) {
  return detail::span_key.with({}, std::forward<F>(function));
}

}  // namespace weft::tracing
