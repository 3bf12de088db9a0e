#pragma once

#include <weft/log.hpp>

namespace weft::test {

/// Keeps the proxy's warnings out of the test's output.
struct QuietLog {
  QuietLog() = default;
  QuietLog(const QuietLog&) = delete;
  ~QuietLog() { set_log_handler(usual); }

  const LogHandler usual = set_log_handler([](const LogRecord&) {});
};

}  // namespace weft::test
