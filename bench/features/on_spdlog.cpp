// The lines of logging.cpp through spdlog, whose file sink is buffered where its sink for stderr is not.
#include <spdlog/async.h>
#include <spdlog/sinks/basic_file_sink.h>

#include <memory>

#include "log_file.hpp"

namespace features {
namespace {

constexpr const char* format = "message=\"order paid\" user={} order={}";

std::shared_ptr<spdlog::sinks::sink> sink_for(const LogFile& file) {
  return std::make_shared<spdlog::sinks::basic_file_sink_mt>(file.path());
}

void time_lines(Bench& bench, LogFile& file, spdlog::logger& logger) {
  const auto line = [&](const std::string& user, int order) { logger.info(format, user, order); };
  file.time_bursts(bench, line, [&] { logger.flush(); });
}

void info(Bench& bench) {
  LogFile file;
  spdlog::logger logger("", sink_for(file));
  time_lines(bench, file, logger);
}

void info_async(Bench& bench) {
  LogFile file;
  const auto thread = std::make_shared<spdlog::details::thread_pool>(bench.size, 1);
  time_lines(bench, file, *std::make_shared<spdlog::async_logger>("", sink_for(file), thread));
}

void debug(Bench& bench) {
  const LogFile file;
  spdlog::logger logger("", sink_for(file));
  const std::string user = "ada@example.com";
  bench.repeat(debug_lines, [&](int order) { logger.debug(format, user, order); });
}

const Cases cases{
    {"spdlog-info", info, usual_burst, 2},
    {"spdlog-async-info", info_async, usual_burst, 2},
    {"spdlog-debug", debug, 0},
};

}  // namespace
}  // namespace features
