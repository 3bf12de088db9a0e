// Sends all that weft and the program log to spdlog.
#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <string>

#include <weft/log.hpp>
#include <weft/runtime.hpp>

namespace {

void to_spdlog(const weft::LogRecord& record) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  const auto level = levels.at(static_cast<std::size_t>(record.level));
  if (!spdlog::should_log(level)) return;
  const std::string line = weft::to_logfmt(record);
  spdlog::log(level, "{}", line.substr(line.find("message=")));  // spdlog adds the time and the level
}

}  // namespace

int main() {
  // This kind of logger drops its oldest line rather than block a loop.
  spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_sink_mt>("shop"));
  weft::set_log_handler(to_spdlog);
  weft::run([] {
    weft::with_log_field("order", "7", [] {
      weft::spawn([] { weft::log(weft::LogLevel::warning, "running late", {{"minutes", "5"}}); }).get();
    });
  });
  weft::set_log_handler(nullptr);
  spdlog::shutdown();
}
