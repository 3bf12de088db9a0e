#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include <weft/log.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

std::string without_time(const LogRecord& record) {
  const std::string line = to_logfmt(record);
  return line.substr(line.find(' ') + 1);
}

TEST(Log, FieldsFollowTheWorkAndAnInnerOneReplacesItsNamesake) {
  static std::vector<std::string> lines;
  lines.clear();
  const LogHandler before = set_log_handler([](const LogRecord& r) { lines.push_back(without_time(r)); });
  run([] {
    with_log_field("request", "1", [] {
      with_log_field("user", "ada", [] {
        spawn([] { offload([] { log(LogLevel::debug, "job", {{"size", "3"}}); }); }).get();
        EXPECT_EQ(log_field("request"), "1");
        EXPECT_EQ(log_field("none"), "");
        with_log_field("request", "2", [] { log(LogLevel::warning, "again"); });
      });
    });
    log(LogLevel::info, "");
  });
  set_log_handler(before);
  EXPECT_EQ(lines, (std::vector<std::string>{"level=debug message=job request=1 user=ada size=3",
                                             "level=warning message=again user=ada request=2",
                                             "level=info message=\"\""}));
}

TEST(Log, TextCannotStartALineOrPassForAField) {
  const LogField field{"a b", "x=\\"};
  EXPECT_EQ(without_time({LogLevel::error, "é\" admin=1\r\n\x1b[2J", {}, {&field, 1}}),
            R"(level=error message="é\" admin=1\u000d\n\u001b[2J" "a b"="x=\\")");
  const LogField namesake{"level", "\xff\u0085\u2028"};
  EXPECT_EQ(without_time({LogLevel::info, "m", {}, {&namesake, 1}}),
            "level=info message=m level_=\"\ufffd\\u0085\\u2028\"");
}

// NOLINTBEGIN(concurrency-mt-unsafe): each of these is a process of its own, which tests its exit

struct LogDeathTest : ::testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(LogDeathTest, TheDefaultHandlerLosesNothingAtExit) {
  const auto program = [] {
    set_error_handler(nullptr);
    log(LogLevel::info, "first");
    log(LogLevel::debug, "hidden");
    report_error("job", std::make_exception_ptr(std::runtime_error("no good")));
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0),
              "time=20[0-9]{2}-[01][0-9]-[0-3][0-9]T[0-9:]{8}\\.[0-9]{3}Z level=info message=first\n"
              "time=[^ ]+ level=error message=\"no good\" source=job\n");
}

TEST_F(LogDeathTest, TheDefaultHandlerLosesNothingAtAQuickExit) {
  const auto program = [] {
    log(LogLevel::info, "last");
    std::quick_exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "message=last\n");
}

TEST_F(LogDeathTest, ABlockedStderrBlocksNobodyAndEachLineIsWrittenOrCounted) {
  const auto program = [] {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0 || dup2(ends[1], STDERR_FILENO) < 0) std::_Exit(2);
    constexpr long count = 2000;
    for (int i = 0; i < count; ++i) log(LogLevel::error, std::string(10'000, 'x'));
    std::string text;
    long written = 0;
    long dropped = 0;
    alarm(60);  // In case lines are missing.
    for (std::array<char, 65536> piece{};;) {
      text.append(piece.data(), read(ends[0], piece.data(), piece.size()));
      for (std::size_t end = 0; (end = text.find('\n')) != std::string::npos; text.erase(0, end + 1)) {
        if (text[end - 1] == 'x') {
          ++written;
        } else {
          dropped += std::stol(text.substr(text.find("lines=") + 6));
        }
        if (written + dropped >= count) std::_Exit(written + dropped == count && dropped > 0 ? 0 : 1);
      }
    }
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "");
}

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace weft::test
