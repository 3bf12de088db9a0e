#include "config/options.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>

#include "config/cgroup.hpp"

namespace weft::detail {

namespace {

constexpr std::size_t most_threads = 4096;

/// Without the blanks and carriage returns that an environment file can leave around it.
std::string_view environment(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): weft never writes the environment
  const char* const found = std::getenv(name);
  std::string_view value = found != nullptr ? found : "";
  constexpr std::string_view blanks = " \t\r\n";
  value.remove_prefix(std::min(value.size(), value.find_first_not_of(blanks)));
  return value.substr(0, value.find_last_not_of(blanks) + 1);
}

std::size_t checked_count(const char* name, std::size_t count) {
  if (count >= 1 && count <= most_threads) return count;
  throw std::invalid_argument(std::string(name) + " is " + std::to_string(count) +
                              ", but must be from 1 to " + std::to_string(most_threads));
}

std::size_t default_loops() {
  const std::optional<std::uint64_t> loops = environment_number("WEFT_LOOPS");
  return loops ? checked_count("WEFT_LOOPS", *loops) : allowed_cores();
}

PollerKind default_poller() {
  const std::string_view text = environment("WEFT_POLLER");
  if (text.empty()) return PollerKind::automatic;
  if (text == "epoll") return PollerKind::epoll;
  if (text == "io_uring") return PollerKind::io_uring;
  throw std::invalid_argument("WEFT_POLLER is \"" + std::string(text) + "\", but must be epoll or io_uring");
}

}  // namespace

std::size_t allowed_cores() {
  static const std::size_t quota = cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup");
  std::array<cpu_set_t, 8> allowed{};
  sched_getaffinity(0, sizeof allowed, allowed.data());
  return std::clamp<std::size_t>(CPU_COUNT_S(sizeof allowed, allowed.data()), 1,
                                 std::min(quota, most_threads));
}

std::optional<std::uint64_t> environment_number(const char* name) {
  const std::string_view text = environment(name);
  if (text.empty()) return std::nullopt;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end()) return number;
  throw std::invalid_argument(std::string(name) + " is \"" + std::string(text) + "\", but must be a number");
}

std::size_t checked_stack_size(std::size_t size) {
  if (size >= std::size_t{16} << 10 && size <= std::size_t{1} << 36) return size;
  throw std::invalid_argument("stack_size is " + std::to_string(size) +
                              " bytes, but must be from 16 KiB to 64 GiB");
}

Options resolve(Options options) {
  options.loops = options.loops == 0 ? default_loops() : checked_count("Options::loops", options.loops);
  if (options.poller == PollerKind::automatic) options.poller = default_poller();
  if (options.offload_threads == 0) options.offload_threads = allowed_cores();
  checked_count("Options::offload_threads", options.offload_threads);
  checked_count("Options::blocking_threads", options.blocking_threads);
  checked_stack_size(options.stack_size);
  if (options.stall_limit.length() < std::chrono::milliseconds(4))
    throw std::invalid_argument("Options::stall_limit must be at least 4 ms; hours::max() reports no stalls");
  return options;
}

}  // namespace weft::detail
