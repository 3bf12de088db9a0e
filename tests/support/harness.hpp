// What every test folder shares.
#pragma once

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/sanitizers.hpp>
#include <weft/testing.hpp>

using namespace std::chrono_literals;  // NOLINT(google-global-names-in-headers)

namespace weft::test {

inline constexpr bool sanitized = WEFT_ASAN || WEFT_TSAN;  // NOLINT(misc-redundant-expression)

/// Runs `body` in virtual time on one loop, in the order that a real loop would use.
void in_order(ext::FunctionRef<void()> body);

/// Runs `body` once for each seed, up to the first that fails an expectation, which it names.
void for_seeds(const testing::ExploreOptions& options, ext::FunctionRef<void()> body);

/// Collects what reaches the error handler while it lives, as "source: text". Without one, a report fails the
/// test.
class Reports {
 public:
  Reports();
  Reports(const Reports&) = delete;
  Reports& operator=(const Reports&) = delete;
  ~Reports();

  std::vector<std::string> lines() const;
};

/// The text of what `body` throws, or "nothing thrown".
std::string thrown_by(ext::FunctionRef<void()> body);

bool contains(const std::string& text, const std::string& part);

/// The resident memory of the process, in bytes.
std::size_t resident_bytes();

std::ptrdiff_t open_descriptors();

/// While it lives, the process can open at most `count` more.
class SpareDescriptors {
 public:
  explicit SpareDescriptors(std::size_t count);
  SpareDescriptors(const SpareDescriptors&) = delete;
  SpareDescriptors& operator=(const SpareDescriptors&) = delete;
  ~SpareDescriptors();

 private:
  rlimit usual_{};
};

}  // namespace weft::test
