#include "program.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include <weft/cancel.hpp>

namespace weft::test {

namespace {

std::string json(const Step& step) {
  return "[\"" + std::string(step.name) + "\"," + std::to_string(step.target) + "," +
         std::to_string(step.amount) + "]";
}

template <class T>
std::string json(const std::vector<T>& items) {
  std::string text = "[";
  for (const T& item : items) text.append(text.size() > 1 ? "," : "").append(json(item));
  return text + "]";
}

}  // namespace

std::vector<std::string> peer_traces(const std::string& command, const std::vector<Program>& programs) {
  const std::string stem = ::testing::TempDir() + "weft-conformance-" + std::to_string(getpid());
  const std::string input = stem + ".in";
  const std::string output = stem + ".out";
  const auto tidy = defer([&] {
    std::remove(input.c_str());
    std::remove(output.c_str());
  });

  std::ofstream writer(input);
  for (const Program& program : programs) writer << json(program) << '\n';
  writer.close();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread is running
  const int status = std::system((command + " <'" + input + "' >'" + output + "'").c_str());

  std::vector<std::string> traces;
  std::ifstream reader(output);
  for (std::string line; std::getline(reader, line);) traces.push_back(line);
  if (status != 0 || traces.size() != programs.size())
    throw std::runtime_error("the peer failed: " + command);
  return traces;
}

void expect_same_traces(std::uint32_t seeds, ext::FunctionRef<Program(std::uint32_t)> generate,
                        ext::FunctionRef<std::string(const Program&)> interpret, const std::string& command) {
  std::vector<Program> programs(seeds);
  for (std::uint32_t seed = 0; seed < seeds; ++seed) programs[seed] = generate(seed);
  const std::vector<std::string> expected = peer_traces(command, programs);
  std::size_t length = 0;
  for (std::uint32_t seed = 0; seed < seeds; ++seed) {
    ASSERT_EQ(interpret(programs[seed]), expected[seed]) << "seed " << seed << ": " << json(programs[seed]);
    length += expected[seed].size();
  }
  EXPECT_GT(length / seeds, 40U) << "the programs do too little to show anything";
}

}  // namespace weft::test
