// bench-json SHAPE OPERATION FILE SECONDS times JSON or a regular expression. Its result is a count of what
// was found.
#include <cstdio>
#include <string>

#include <weft/io/fs.hpp>
#include <weft/io/json.hpp>
#include <weft/io/regex.hpp>
#include <weft/runtime.hpp>

#include "../timing.hpp"
#include "documents.hpp"

namespace {

namespace json = weft::json;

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
  const bool known =
      argc == 5 && weft::run([&] {
        const weft::Bytes text = weft::fs::read(argv[3]);
        const Job job{argv[2], text, std::stod(argv[4])};
        if (argv[1] != std::string_view("log"))
          return with_document_type(argv[1], [&]<class T>(std::type_identity<T>) { time_json<T>(job); });
        time_regex(job);
        return true;
      });
  if (known) return 0;
  std::fputs("usage: bench-json records|indented|numbers|posts|log OPERATION FILE SECONDS\n", stderr);
  return 2;
}
