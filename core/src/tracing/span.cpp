// A span's state is a node of the context, so making it current allocates nothing more. Its attributes and
// events are kept as OTLP encodes them. Tracing must never fail the work that it watches, so what finds no
// memory is left out.
#include <cxxabi.h>

#include <algorithm>
#include <boost/core/demangle.hpp>

#include <weft/detail/protobuf.hpp>
#include <weft/errors.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/tracing.hpp>

#include "support/host.hpp"
#include "support/text.hpp"
#include "tracing/queue.hpp"

namespace weft::detail {

constinit const ContextKey<tracing::SpanContext> span_key;

/// The context never changes once the span is shared.
struct SpanState final : ContextNode, tracing::SpanContext {
  explicit SpanState(SpanContext context) noexcept
      : ContextNode(&span_key, nullptr), SpanContext(std::move(context)) {
    value = static_cast<SpanContext*>(this);
    // One that was set by hand may hold anything, and it goes into headers, stores and batches as it is.
    if (!std::ranges::all_of(tracestate, [](char c) { return c >= ' ' && c <= '~'; })) tracestate.clear();
  }

  std::array<std::uint8_t, 8> parent_id{};
  tracing::SpanKind kind = tracing::SpanKind::internal;
  TimePoint start;

  ext::SpinLock lock;             ///< Guards the rest.
  std::atomic<bool> open{false};  ///< May be read without the lock, as a hint.
  bool failed = false;
  std::uint32_t dropped_attributes = 0;
  std::uint32_t dropped_events = 0;
  std::uint64_t keys = 0;  ///< A Bloom filter of the attributes' keys.
  std::string name;
  std::string message;
  std::string fields;  ///< Attributes and events, up to `used`.
  std::size_t used = 0;
};

}  // namespace weft::detail

namespace weft::tracing {
namespace {

using detail::SpanState;
using detail::protobuf::field_size;
using detail::protobuf::take_field;
using detail::protobuf::varint_size;
using detail::protobuf::Writer;

constexpr std::size_t longest_text = 4096;
constexpr std::size_t usual_fields = 384;
constexpr std::size_t most_fields = 16384;
constexpr std::size_t fixed64_size = 9;

/// The numbers of the fields of opentelemetry/proto/trace/v1/trace.proto and common/v1/common.proto.
namespace field {
constexpr int spans = 2;
constexpr int trace_id = 1, span_id = 2, trace_state = 3, parent_span_id = 4, name = 5, kind = 6,
              start_time = 7, end_time = 8, attributes = 9, dropped_attributes = 10, events = 11,
              dropped_events = 12, status = 15;
constexpr int key = 1, value = 2;
constexpr int string_value = 1, bool_value = 2, int_value = 3, double_value = 4;
constexpr int event_time = 1, event_name = 2;
constexpr int status_message = 2, status_code = 3;
}  // namespace field

const SpanContext no_context;

template <std::size_t size>
void draw(std::array<std::uint8_t, size>& id) noexcept {
  std::array<std::uint64_t, size / 8> words{};
  while (words == decltype(words){}) std::ranges::generate(words, detail::random_word);
  id = std::bit_cast<std::array<std::uint8_t, size>>(words);
}

template <std::size_t size>
std::string_view bytes_of(const std::array<std::uint8_t, size>& id) noexcept {
  return {reinterpret_cast<const char*>(id.data()), size};
}

bool is_ascii(std::string_view text) noexcept {
  std::uint64_t seen = 0;
  for (std::uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    seen |= word;
  }
  for (const char c : text) seen |= static_cast<std::uint8_t>(c);
  return (seen & 0x8080808080808080) == 0;
}

/// Text that a collector accepts: one that is not UTF-8 would have it refuse the whole batch.
class Text {
 public:
  explicit Text(std::string_view text) : view_(text.substr(0, longest_text)) {
    if (!is_ascii(view_)) [[unlikely]]
      view_ = repaired_ = detail::as_utf8(view_);
  }
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;

  std::string_view operator*() const noexcept { return view_; }

 private:
  std::string repaired_;
  std::string_view view_;
};

/// Calls `edit` under the span's lock, unless the span has ended.
template <class Edit>
void change(SpanState* span, Edit edit) noexcept {
  if (span == nullptr || !span->sampled()) return;
  const ext::SpinGuard guard(span->lock);
  try {
    if (span->open.load(std::memory_order_relaxed)) edit();
  } catch (const std::bad_alloc&) {
    ++span->dropped_attributes;
  }
}

/// Null if the span is full.
char* extend(SpanState& span, std::size_t size) {
  if (span.used + size > span.fields.size()) {
    if (span.used + size > most_fields) return nullptr;
    span.fields.resize(std::clamp(2 * (span.used + size), usual_fields, most_fields));
  }
  return span.fields.data() + std::exchange(span.used, span.used + size);
}

void erase_attribute(SpanState& span, std::string_view key) noexcept {
  for (std::string_view rest(span.fields.data(), span.used); !rest.empty();) {
    const std::size_t offset = span.used - rest.size();
    auto [number, value, attribute] = take_field(rest);
    if (number != field::attributes || take_field(attribute).bytes != key) continue;
    std::ranges::copy(rest, span.fields.data() + offset);
    span.used = offset + rest.size();
    return;
  }
}

/// `write` gives the `size` bytes of an `AnyValue`.
template <class Write>
void put_attribute(SpanState& span, std::string_view given_key, std::size_t size, Write write) {
  const Text key(given_key);
  if ((*key).empty()) return;
  const std::uint64_t bit = std::uint64_t{1}
                            << ((*key).size() * 5 + static_cast<std::uint8_t>((*key).back())) % 64;
  if ((std::exchange(span.keys, span.keys | bit) & bit) != 0) erase_attribute(span, *key);
  const std::size_t length = field_size((*key).size()) + field_size(size);
  if (char* const out = extend(span, field_size(length))) {
    write(Writer(out).open(field::attributes, length).bytes(field::key, *key).open(field::value, size));
  } else {
    ++span.dropped_attributes;
  }
}

void put_text(SpanState& span, std::string_view key, std::string_view value) {
  const Text text(value);
  put_attribute(span, key, field_size((*text).size()),
                [&](Writer& out) { out.bytes(field::string_value, *text); });
}

void put_number(SpanState* span, std::string_view key, int type, std::uint64_t value) noexcept {
  change(span, [&] {
    put_attribute(*span, key, 1 + varint_size(value), [&](Writer& out) { out.number(type, value); });
  });
}

/// Errors often quote a URL. This leaves out its credentials, its query and its fragment.
std::string without_secrets(std::string_view text) {
  constexpr std::string_view mark = "://";
  std::string kept;
  for (std::size_t at = text.find(mark); at != std::string_view::npos; at = text.find(mark)) {
    kept += text.substr(0, at + mark.size());
    text.remove_prefix(at + mark.size());
    std::string_view url = text.substr(0, text.find_first_of(" \t\r\n"));
    text.remove_prefix(url.size());
    url.remove_prefix(url.substr(0, url.find_first_of("/?#")).rfind('@') + 1);
    kept += url.substr(0, url.find_first_of("?#"));
  }
  return kept += text;
}

std::string type_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (...) {
    return boost::core::demangle(abi::__cxa_current_exception_type()->name());
  }
}

/// For a span that has ended, and so has no other writer.
void submit(const SpanState& span, TimePoint end) noexcept {
  constexpr int error = 2;
  const bool has_parent = span.parent_id != decltype(span.parent_id){};
  const auto size_of_count = [](std::uint32_t count) { return count > 0 ? 1 + varint_size(count) : 0; };
  const std::size_t status = field_size(span.message.size()) + 2;
  const std::size_t length =
      field_size(span.trace_id.size()) + field_size(span.span_id.size()) * (has_parent ? 2 : 1) +
      (span.tracestate.empty() ? 0 : field_size(span.tracestate.size())) + field_size(span.name.size()) + 2 +
      2 * fixed64_size + span.used + size_of_count(span.dropped_attributes) +
      size_of_count(span.dropped_events) + (span.failed ? field_size(status) : 0);
  detail::queue_span(field_size(length), [&](char* const start) {
    Writer out(start);
    out.open(field::spans, length)
        .bytes(field::trace_id, bytes_of(span.trace_id))
        .bytes(field::span_id, bytes_of(span.span_id));
    if (!span.tracestate.empty()) out.bytes(field::trace_state, span.tracestate);
    if (has_parent) out.bytes(field::parent_span_id, bytes_of(span.parent_id));
    out.bytes(field::name, span.name).number(field::kind, static_cast<std::uint64_t>(span.kind));
    out.fixed64(field::start_time, detail::unix_time(span.start))
        .fixed64(field::end_time, detail::unix_time(end));
    out.raw({span.fields.data(), span.used});
    if (span.dropped_attributes > 0) out.number(field::dropped_attributes, span.dropped_attributes);
    if (span.dropped_events > 0) out.number(field::dropped_events, span.dropped_events);
    if (span.failed)
      out.open(field::status, status)
          .bytes(field::status_message, span.message)
          .number(field::status_code, error);
    assert(out.position() == start + field_size(length));
  });
}

}  // namespace

SpanRef::SpanRef(const SpanRef& other) noexcept : state_(other.state_) {
  if (state_ != nullptr) detail::retain_context(*state_);
}

void SpanRef::release() noexcept { detail::release_context(*state_); }
bool SpanRef::is_open() const noexcept { return state_->open.load(std::memory_order_relaxed); }
const SpanContext& SpanRef::context() const noexcept { return state_ != nullptr ? *state_ : no_context; }

void SpanRef::set_text(std::string_view key, std::string_view value) const noexcept {
  change(state_, [&] { put_text(*state_, key, value); });
}

void SpanRef::set_bool(std::string_view key, bool value) const noexcept {
  put_number(state_, key, field::bool_value, value ? 1 : 0);
}

void SpanRef::set_integer(std::string_view key, std::int64_t value) const noexcept {
  put_number(state_, key, field::int_value, static_cast<std::uint64_t>(value));
}

void SpanRef::set_real(std::string_view key, double value) const noexcept {
  change(state_, [&] {
    put_attribute(*state_, key, fixed64_size, [&](Writer& out) {
      out.fixed64(field::double_value, std::bit_cast<std::uint64_t>(value));
    });
  });
}

void SpanRef::rename(std::string_view name) const noexcept {
  change(state_, [&] { state_->name = *Text(name); });
}

void SpanRef::add_event(std::string_view name) const noexcept {
  change(state_, [&] {
    const Text text(name);
    const std::size_t length = fixed64_size + field_size((*text).size());
    if (char* const out = extend(*state_, field_size(length))) {
      Writer(out)
          .open(field::events, length)
          .fixed64(field::event_time, detail::unix_time(now()))
          .bytes(field::event_name, *text);
    } else {
      ++state_->dropped_events;
    }
  });
}

void SpanRef::fail(std::string_view type, std::string_view message) const noexcept {
  change(state_, [&] {
    state_->failed = true;
    if (!message.empty()) state_->message = *Text(without_secrets(message.substr(0, longest_text)));
    put_text(*state_, "error.type", type);
  });
}

void SpanRef::fail(const std::exception_ptr& error) const noexcept {
  if (!error || !recording()) return;
  try {
    fail(type_of(error), describe(error));
  } catch (const std::bad_alloc&) {
    fail("_OTHER");
  }
}

SpanState* Span::start(std::string_view name, SpanKind kind, const SpanContext* parent) noexcept try {
  const SpanContext* const current = detail::span_key.get();
  if (current != nullptr && !*current) return nullptr;
  if (parent == nullptr) parent = current;
  if (parent == nullptr || !*parent) parent = &no_context;
  auto span = std::make_unique<SpanState>(*parent);
  if (!*parent) draw(span->trace_id);
  draw(span->span_id);
  span->flags &= ~1;
  if (detail::should_sample(*span, *parent)) {
    span->flags |= 1;
    span->parent_id = parent->span_id;
    span->kind = kind;
    span->name = *Text(name);
    span->start = now();
    span->open.store(true, std::memory_order_relaxed);
  }
  return span.release();
} catch (const std::bad_alloc&) {
  return nullptr;
}

void Span::finish() const noexcept {
  bool ends = false;
  change(state_, [&] {
    state_->open.store(false, std::memory_order_relaxed);
    ends = true;
  });
  if (!ends) return;
  submit(*state_, now());
  std::string().swap(state_->fields);  // A context may keep the state for long.
}

void SpanScope::bind(const SpanRef& span) {
  detail::retain_context(*span.state_);
  binding_.emplace(span.state_);
}

SpanRef current_span() noexcept {
  const SpanContext* const context = detail::span_key.get();
  if (context == nullptr || !*context) return {};
  auto* const state = static_cast<SpanState*>(const_cast<SpanContext*>(context));
  detail::retain_context(*state);
  return SpanRef(state);
}

SpanRef remote_span(SpanContext context) noexcept try {
  return SpanRef(context && enabled() ? new SpanState(std::move(context)) : nullptr);
} catch (const std::bad_alloc&) {
  return {};
}

}  // namespace weft::tracing
