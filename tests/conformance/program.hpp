// Small programs that weft and a peer both interpret. Each gives a trace: a line that says what ran, in
// order.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "support/harness.hpp"

namespace weft::test {

struct Step {
  std::string_view name;
  int target = 0;  ///< A routine, or the timer or future that goes by its number.
  int amount = 0;
};

using Routine = std::vector<Step>;

/// It begins with routine 0.
using Program = std::vector<Routine>;

/// What the generators of programs share.
class Author {
 protected:
  explicit Author(std::uint32_t seed) : engine_(seed) {}

  /// A number under `bound`.
  int draw(std::size_t bound) { return static_cast<int>(engine_() % bound); }

  /// The number of a new, empty routine.
  int add_routine() {
    program_.emplace_back();
    return static_cast<int>(program_.size()) - 1;
  }

  Program program_;

 private:
  std::mt19937 engine_;
};

/// The traces that the shell command prints when it is given the programs as lines of JSON. Throws if it
/// fails.
std::vector<std::string> peer_traces(const std::string& command, const std::vector<Program>& programs);

/// Expects that `interpret` and the command give the same trace for the program of each seed under `seeds`.
void expect_same_traces(std::uint32_t seeds, ext::FunctionRef<Program(std::uint32_t)> generate,
                        ext::FunctionRef<std::string(const Program&)> interpret, const std::string& command);

}  // namespace weft::test
