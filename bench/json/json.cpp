// weft's half of compare.js. usage: bench-json SHAPE FILE [OPERATION]
// Prints each operation's name, its seconds, and a count that shows what it has found.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include <map>

#include <weft/io/fs.hpp>
#include <weft/io/json.hpp>
#include <weft/io/regex.hpp>
#include <weft/runtime.hpp>

namespace {

namespace json = weft::json;

struct Address {
  std::string city;
  int zip;
};
BOOST_DESCRIBE_STRUCT(Address, (), (city, zip))

struct User {
  std::int64_t id;
  std::string name;
  bool active;
  double score;
  std::vector<std::string> tags;
  Address address;
};
BOOST_DESCRIBE_STRUCT(User, (), (id, name, active, score, tags, address))

struct Post {
  int id;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Post, (), (id, text))

std::string_view only;

/// The best mean of three batches of 40 ms, or of two runs that take longer than half a second.
void report(const char* name, weft::ext::FunctionRef<std::size_t()> operation) {
  using Clock = std::chrono::steady_clock;
  if (!only.empty() && only != name) return;
  double best = 1e9;
  std::size_t count = 0;
  for (int batch = 0; batch < (best > 0.5 ? 2 : 3); ++batch) {
    const auto start = Clock::now();
    double elapsed = 0;
    int runs = 0;
    while (elapsed < 0.04) {
      for (const int goal = runs + 1 + runs / 4; runs < goal; ++runs) count = operation();
      elapsed = std::chrono::duration<double>(Clock::now() - start).count();
    }
    best = std::min(best, elapsed / runs);
  }
  std::printf("%s %g %zu\n", name, best, count);
}

template <class T>
void time_json(std::string_view text) {
  report("parse", [&] { return json::parse(text).size(); });
  report("parse-struct", [&] { return json::parse<T>(text).size(); });
  report("write", [value = json::parse(text)] { return json::write(value).empty() ? 0 : value.size(); });
  report("write-struct",
         [value = json::parse<T>(text)] { return json::write(value).empty() ? 0 : value.size(); });
}

void time_regex(std::string_view text) {
  const weft::Regex absent(R"([a-z]+@[a-z]+\.org)");
  const weft::Regex request(R"((GET|POST) (\S+) (\d{3}))");
  const weft::Regex address(R"(\d+\.\d+\.\d+\.\d+)");
  const weft::Regex line_end(R"(\r?\n)");
  report("test", [&] { return absent.test(text); });
  report("find-all", [&] { return request.find_all(text).size(); });
  report("replace", [&] { return address.replace(text, "x").size(); });
  report("split", [&] { return line_end.split(text).size(); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, void (*)(std::string_view)> shapes{
      {"records", time_json<std::vector<User>>},
      {"indented", time_json<std::vector<User>>},
      {"numbers", time_json<std::vector<std::array<double, 2>>>},
      {"text", time_json<std::vector<Post>>},
      {"log", time_regex},
  };
  if (argc < 3 || !shapes.contains(argv[1])) {
    std::fputs("usage: bench-json records|indented|numbers|text|log FILE [OPERATION]\n", stderr);
    return 2;
  }
  if (argc > 3) only = argv[3];
  weft::run([&] { shapes.at(argv[1])(weft::fs::read(argv[2])); });
}
