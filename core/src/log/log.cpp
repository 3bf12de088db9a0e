#include <weft/log.hpp>

#include <array>
#include <atomic>
#include <chrono>

#include <weft/ext/simulation.hpp>
#include <weft/io/encoding.hpp>
#include <weft/tracing.hpp>

#include "log/stderr_writer.hpp"
#include "support/host.hpp"
#include "support/text.hpp"

namespace weft {
namespace {

using detail::append_word;
using namespace std::string_view_literals;

void append_field(std::string& line, std::string_view name, std::string_view value) {
  line += ' ';
  append_word(line, name);
  line += '=';
  append_word(line, value);
}

/// Appends `time=` and the time. The C library's formatting would take a lock that all threads share.
void append_time(std::string& line) {
  using namespace std::chrono;
  constinit thread_local std::array text = std::to_array("time=1970-01-01T00:00:00.000Z");
  constinit thread_local sys_seconds shown;
  const auto put = [&](std::int64_t number, std::size_t first, std::size_t end) {
    for (; end > first; number /= 10) text[--end] = static_cast<char>('0' + number % 10);
  };
  const auto present = floor<milliseconds>(ext::wall_clock());
  if (const sys_seconds second = floor<seconds>(present); second != shown) {
    shown = second;
    const auto midnight = floor<days>(second);
    const year_month_day date(midnight);
    const hh_mm_ss time(second - midnight);
    put(static_cast<int>(date.year()), 5, 9);
    put(static_cast<unsigned>(date.month()), 10, 12);
    put(static_cast<unsigned>(date.day()), 13, 15);
    put(time.hours().count(), 16, 18);
    put(time.minutes().count(), 19, 21);
    put(time.seconds().count(), 22, 24);
  }
  put((present - shown).count(), 25, 28);
  line.append(text.data(), text.size() - 1);
}

void log_to_stderr(const LogRecord& record) {
  if (record.level == LogLevel::debug) return;
  try {
    detail::write_to_stderr(to_logfmt(record), record.level == LogLevel::error);
  } catch (const std::bad_alloc&) {
    detail::count_dropped_line();
  }
}

std::vector<LogField> fields_and_ids(std::span<const LogField> context, const tracing::SpanContext& span) {
  std::vector<LogField> fields;
  fields.reserve(context.size() + 2);
  fields.assign(context.begin(), context.end());
  fields.push_back({"trace_id", span.trace_id_text()});
  fields.push_back(
      {"span_id", to_hex({reinterpret_cast<const char*>(span.span_id.data()), span.span_id.size()})});
  return fields;
}

std::string event_text(const LogRecord& record) {
  std::string line = std::string(to_string(record.level)) + ": " + std::string(record.message);
  for (const auto& [name, value] : record.fields) append_field(line, name, value);
  return line;
}

std::atomic<LogHandler> log_handler{&log_to_stderr};  ///< Any thread. Sequentially consistent.

}  // namespace

std::string_view to_string(LogLevel level) noexcept {
  constexpr std::array<std::string_view, 4> names{"debug", "info", "warning", "error"};
  return names[static_cast<std::size_t>(level)];
}

std::string to_logfmt(const LogRecord& record) {
  constexpr std::size_t usual_length = 200;
  std::string line;
  line.reserve(usual_length);
  append_time(line);
  line.append(" level=").append(to_string(record.level)).append(" message=");
  append_word(line, record.message);
  for (const std::span<const LogField> fields : {record.context, record.fields}) {
    for (const auto& [name, value] : fields) {
      if (name == "time"sv || name == "level"sv || name == "message"sv) {
        append_field(line, name + '_', value);
      } else {
        append_field(line, name, value);
      }
    }
  }
  return line;
}

LogHandler set_log_handler(LogHandler handler) noexcept {
  return log_handler.exchange(handler != nullptr ? handler : &log_to_stderr);
}

void log(LogLevel level, std::string_view message, std::span<const LogField> fields) noexcept {
  LogRecord record{level, message, {}, fields};
  if (const auto* context = detail::log_fields.get()) record.context = *context;
  std::vector<LogField> with_ids;
  if (const tracing::SpanContext* span = detail::span_key.get(); span != nullptr && *span) {
    try {
      with_ids = fields_and_ids(record.context, *span);
      record.context = with_ids;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the line matters more than its ids
    }
  }
  if (detail::has_crashed()) return;
  detail::record_event([&] { return event_text(record); });
  log_handler.load()(record);
}

std::string_view log_field(std::string_view name) noexcept {
  if (const auto* fields = detail::log_fields.get()) {
    for (const LogField& field : *fields) {
      if (field.name == name) return field.value;
    }
  }
  return {};
}

namespace detail {

constinit const ContextKey<std::vector<LogField>> log_fields;

std::vector<LogField> log_fields_and(LogField field) {
  std::vector<LogField> fields;
  if (const auto* outer = log_fields.get()) {
    fields.reserve(outer->size() + 1);
    for (const LogField& kept : *outer) {
      if (kept.name != field.name) fields.push_back(kept);
    }
  }
  fields.push_back(std::move(field));
  return fields;
}

}  // namespace detail
}  // namespace weft
