// bench-system CASE PATH SECONDS repeats one operation, and prints to standard error the microseconds that
// the median one took and its result. compare.js runs it beside Node.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <weft/flow/flow.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/process.hpp>
#include <weft/io/stdio.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

namespace {

namespace fs = weft::fs;
using Operation = std::function<std::size_t()>;
using Clock = std::chrono::steady_clock;

std::size_t size_of(const weft::Flow<weft::Bytes>& chunks) {
  return chunks.reduce(std::size_t{0},
                       [](std::size_t sum, const weft::Bytes& chunk) { return sum + chunk.size(); });
}

std::size_t write_lines(const weft::ByteStream& stream) {
  constexpr std::size_t count = 10'000;
  for (std::size_t n = 0; n < count; ++n) stream.write("line " + std::to_string(n) + " of the output\n");
  stream.flush();
  return count;
}

std::size_t spawn_many() {
  std::size_t size = 0;
  weft::scope([&](weft::Scope& tasks) {
    for (int n = 0; n < 16; ++n)
      tasks.spawn([&] { size += weft::run_process({"echo", "hello"}).output.size(); });
  });
  return size;
}

void measure(const Operation& operation, std::chrono::duration<double> span) {
  std::vector<Clock::duration> times;
  std::size_t result = operation();
  for (const auto first = Clock::now(); times.size() < 3 || Clock::now() - first < span;) {
    const auto start = Clock::now();
    result = operation();
    times.push_back(Clock::now() - start);
  }
  std::ranges::sort(times);
  std::fprintf(stderr, "%f %zu\n", std::chrono::duration<double, std::micro>(times[times.size() / 2]).count(),
               result);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return std::fputs("Usage: bench-system CASE PATH SECONDS\n", stderr), 2;
  const std::string name = argv[1];
  const std::string path = argv[2];
  weft::run([&] {
    const weft::Bytes data = name == "write" || name == "replace" ? fs::read(path) : weft::Bytes();
    const std::string copy = path + ".copy";
    const std::map<std::string, Operation> operations{
        {"read", [&] { return fs::read(path).size(); }},
        {"chunks", [&] { return size_of(fs::chunks(path)); }},
        {"lines", [&] { return fs::lines(path).count(); }},
        {"stat", [&] { return fs::stat(path).size; }},
        {"list", [&] { return fs::list(path).size(); }},
        {"write", [&] { return fs::remove(copy), fs::write(copy, data), data.size(); }},
        {"replace", [&] { return fs::replace(copy, data), data.size(); }},
        {"stream", [&] { return fs::remove(copy), write_lines(fs::open_to_write(copy)); }},
        {"stdout", [&] { return write_lines(weft::standard_output()); }},
        {"spawn", [&] { return weft::run_process({"echo", "hello"}).output.size(); }},
        {"spawn16", spawn_many},
        {"capture", [&] { return weft::run_process({"cat", path}).output.size(); }},
    };
    measure(operations.at(name), std::chrono::duration<double>(std::stod(argv[3])));
  });
}
