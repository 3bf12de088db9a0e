// bench-system CASE PATH SECONDS times one operation. It reports to standard error, since one of them writes
// to standard output.
#include <cstdio>
#include <functional>
#include <map>
#include <string>

#include <weft/flow/flow.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/process.hpp>
#include <weft/io/stdio.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "../timing.hpp"

namespace {

namespace fs = weft::fs;
using Operation = std::function<std::size_t()>;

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
    report(std::stod(argv[3]), operations.at(name), stderr);
  });
}
