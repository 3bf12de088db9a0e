// A line with two fields, through the default handler. The size is the number of lines in a burst.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <stdexcept>

#include <weft/log.hpp>
#include <weft/task.hpp>

#include "log_file.hpp"

namespace features {

using namespace std::chrono_literals;

LogFile::LogFile() : file_(memfd_create("log", 0)), stderr_(dup(STDERR_FILENO)) {
  require(fcntl(file_, F_SETFL, O_APPEND) == 0 && dup2(file_, STDERR_FILENO) >= 0);
}

LogFile::~LogFile() {
  dup2(stderr_, STDERR_FILENO);
  close(stderr_);
  close(file_);
}

std::string LogFile::path() const { return "/proc/self/fd/" + std::to_string(file_); }

void LogFile::take_lines(long count) const {
  const weft::TimePoint deadline = weft::now() + 2s;
  std::array<char, 16384> text{};
  for (off_t offset = 0; count > 0; weft::checkpoint()) {
    const ssize_t size = pread(file_, text.data(), text.size(), offset);
    if (size < 0 || weft::now() > deadline) throw std::runtime_error("lines were lost");
    if (size == 0) weft::sleep_for(200us);
    count -= std::count(text.begin(), text.begin() + size, '\n');
    offset += size;
  }
  require(count == 0 && ftruncate(file_, 0) == 0);
}

namespace {

void write_line(weft::LogLevel level, const std::string& user, int order) {
  weft::log(level, "order paid", {{"user", user}, {"order", std::to_string(order)}});
}

void info(Bench& bench) {
  const auto line = [](const std::string& user, int order) { write_line(weft::LogLevel::info, user, order); };
  LogFile().time_bursts(bench, line, [] {});
}

void debug(Bench& bench) {
  const std::string user = "ada@example.com";
  bench.repeat(debug_lines, [&](int order) { write_line(weft::LogLevel::debug, user, order); });
}

const Cases cases{{"log-info", info, usual_burst, 2}, {"log-debug", debug, 0}};

}  // namespace
}  // namespace features
