// A tape holds a number that is no 64-bit integer as a double, which keeps 15 digits for sure. So a `Value`
// also keeps its text, and looks there for the *long* numbers when it is first written. Parsing does not.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <weft/io/json/detail/tape.hpp>

namespace weft::json::detail {

/// A number that its double may not stand for.
struct LongNumber {
  const std::uint64_t* word;
  std::string_view spelling;
};

/// Those of `text`, whose tape starts at `root`, in order.
std::vector<LongNumber> find_long_numbers(std::string_view text, TapeNode root);

/// The float that is nearest to the text of which `number` was read.
float narrow(double number) noexcept;

}  // namespace weft::json::detail
