#include "harness.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>

#include <weft/errors.hpp>

namespace weft::test {

namespace {

std::mutex reports_mutex;
std::optional<std::vector<std::string>> reports;

void collect(std::string_view source, const std::exception_ptr& error) {
  const std::string line = std::string(source) + ": " + describe(error);
  const std::lock_guard lock(reports_mutex);
  if (reports) {
    reports->push_back(line);
  } else {
    ADD_FAILURE() << "unexpected report: " << line;
  }
}

[[maybe_unused]] const ErrorHandler default_handler = set_error_handler(&collect);

}  // namespace

void in_order(ext::FunctionRef<void()> body) { testing::simulate({.loops = 1, .chaos = false}, body); }

void for_seeds(const testing::ExploreOptions& options, ext::FunctionRef<void()> body) {
  std::optional<std::uint64_t> last;
  testing::explore(options, [&] {
    if (::testing::Test::HasFailure()) return;
    last = testing::seed();
    body();
  });
  if (last && ::testing::Test::HasFailure()) ADD_FAILURE() << "replay with WEFT_SEED=" << *last;
}

Reports::Reports() {
  const std::lock_guard lock(reports_mutex);
  reports.emplace();
}

Reports::~Reports() {
  const std::lock_guard lock(reports_mutex);
  reports.reset();
}

std::vector<std::string> Reports::lines() const {  // NOLINT(readability-convert-member-functions-to-static)
  const std::lock_guard lock(reports_mutex);
  return reports.value_or(std::vector<std::string>());
}

std::string thrown_by(ext::FunctionRef<void()> body) {
  try {
    body();
  } catch (...) {
    return describe(std::current_exception());
  }
  return "nothing thrown";
}

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

std::size_t resident_bytes() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

std::ptrdiff_t open_descriptors() {
  // The monitor opens a thread's `syscall` file for a moment, when a loop is slow.
  return std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/fd"), [](const auto& link) {
    std::error_code closed;
    return std::filesystem::read_symlink(link, closed).filename() != "syscall" && !closed;
  });
}

SpareDescriptors::SpareDescriptors(std::size_t count) {
  std::vector<int> lowest_free;
  while (lowest_free.size() <= count) lowest_free.push_back(dup(0));
  for (const int fd : lowest_free) close(fd);
  getrlimit(RLIMIT_NOFILE, &usual_);
  const rlimit lowered{.rlim_cur = static_cast<rlim_t>(lowest_free.back()), .rlim_max = usual_.rlim_max};
  setrlimit(RLIMIT_NOFILE, &lowered);
}

SpareDescriptors::~SpareDescriptors() { setrlimit(RLIMIT_NOFILE, &usual_); }

}  // namespace weft::test
