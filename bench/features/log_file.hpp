#pragma once

#include <string>

#include "bench.hpp"

namespace features {

inline constexpr int usual_burst = 2000;
inline constexpr int debug_lines = 100'000;

/// A file in memory, which stands in for stderr while this lives.
class LogFile {
 public:
  LogFile();
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile();

  std::string path() const;

  /// Times bursts of `bench.size` calls of `line(user, order)`. After each, it calls `flush` and waits for
  /// the lines, which is not timed. It fails the case if one is lost.
  void time_bursts(Bench& bench, const auto& line, Work flush) {
    const std::string user = "ada@example.com";
    while (bench.round(bench.size)) {
      bench.timed([&] { bench.share(bench.size, [&](int order) { line(user, order); }); });
      flush();
      take_lines(bench.size);
    }
  }

 private:
  void take_lines(long count) const;

  int file_;
  int stderr_;
};

}  // namespace features
