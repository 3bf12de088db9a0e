// One hook for all that weft and its users have to say. Any thread; nothing here waits.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/context.hpp>

namespace weft {

enum class LogLevel : std::uint8_t { debug, info, warning, error };

std::string_view to_string(LogLevel level) noexcept;

struct LogField {
  std::string name;
  std::string value;
};

/// It lasts for the call to the handler. Its texts may come from anyone, and may hold any byte.
struct LogRecord {
  LogLevel level;
  std::string_view message;
  std::span<const LogField> context;  ///< From `with_log_field`, outermost first.
  std::span<const LogField> fields;   ///< Given to `log`.
};

/// It runs on the thread that logs and in its context, on several at once, and must neither wait nor throw.
using LogHandler = void (*)(const LogRecord& record);

/// Sets the handler for the whole process and returns the previous one. Null restores the default, which has
/// a thread of its own write `to_logfmt` lines to stderr, without those of level `debug`.
LogHandler set_log_handler(LogHandler handler) noexcept;

void log(LogLevel level, std::string_view message, std::span<const LogField> fields = {}) noexcept;

/// `log(LogLevel::info, "paid", {{"order", id}})`.
inline void log(LogLevel level, std::string_view message, std::initializer_list<LogField> fields) noexcept {
  log(level, message, std::span(fields));
}

/// `time=2030-01-31T12:00:00.000Z level=info message="two words" order=7`, with no line end. Whatever the
/// record holds, this is one line, of UTF-8, and no text can pass for another field. One that is called
/// `time`, `level` or `message` gets a `_` after its name.
std::string to_logfmt(const LogRecord& record);

namespace detail {
extern const ContextKey<std::vector<LogField>> log_fields;
std::vector<LogField> log_fields_and(LogField field);
}  // namespace detail

/// The value that `with_log_field` has given this name for the running code, or nothing. Any thread.
std::string_view log_field(std::string_view name) noexcept;

/// Calls `function` and returns its result. The field is in all that is logged by it, and by the work that
/// its context follows. It replaces an outer one of the same name.
template <class F>
decltype(auto) with_log_field(std::string name, std::string value, F&& function) {
  return detail::log_fields.with(detail::log_fields_and({std::move(name), std::move(value)}),
                                 std::forward<F>(function));
}

}  // namespace weft
