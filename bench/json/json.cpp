// bench-json SHAPE OPERATION FILE SECONDS times JSON or a regular expression. Its result is a count of what
// was found.
#include <cstdio>
#include <map>
#include <string>

#include <weft/io/fs.hpp>
#include <weft/io/json.hpp>
#include <weft/io/regex.hpp>
#include <weft/runtime.hpp>

#include "../timing.hpp"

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

struct Job {
  std::string_view operation;
  std::string_view text;
  double seconds;

  void time(std::string_view name, weft::ext::FunctionRef<std::size_t()> call) const {
    if (name == operation) report(seconds, call);
  }
};

template <class T>
void time_json(const Job& job) {
  job.time("parse", [&] { return json::parse(job.text).size(); });
  job.time("parse-struct", [&] { return json::parse<T>(job.text).size(); });
  const auto write = [&](const auto& value) {
    job.time(job.operation, [&] { return json::write(value).empty() ? 0 : value.size(); });
  };
  if (job.operation == "write") write(json::parse(job.text));
  if (job.operation == "write-struct") write(json::parse<T>(job.text));
}

void time_regex(const Job& job) {
  const std::string_view text = job.text;
  const weft::Regex absent(R"([a-z]+@[a-z]+\.org)");
  const weft::Regex request(R"((GET|POST) (\S+) (\d{3}))");
  const weft::Regex address(R"(\d+\.\d+\.\d+\.\d+)");
  const weft::Regex line_end(R"(\r?\n)");
  job.time("test", [&] { return absent.test(text); });
  job.time("find-all", [&] { return request.find_all(text).size(); });
  job.time("replace", [&] { return address.replace(text, "x").size(); });
  job.time("split", [&] { return line_end.split(text).size(); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, void (*)(const Job&)> shapes{
      {"records", time_json<std::vector<User>>},
      {"indented", time_json<std::vector<User>>},
      {"numbers", time_json<std::vector<std::array<double, 2>>>},
      {"posts", time_json<std::vector<Post>>},
      {"log", time_regex},
  };
  if (argc != 5 || !shapes.contains(argv[1])) {
    std::fputs("usage: bench-json records|indented|numbers|posts|log OPERATION FILE SECONDS\n", stderr);
    return 2;
  }
  weft::run([&] { shapes.at(argv[1])({argv[2], weft::fs::read(argv[3]), std::stod(argv[4])}); });
}
