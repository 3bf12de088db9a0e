// bench-load-rate PORT REQUEST_FILE RATE CONNECTIONS SECONDS spin|sleep
//
// Sends one HTTP/1.1 request RATE times a second, and prints the times of each. See http_load.hpp.
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>

#include "http_load.hpp"

namespace {

struct SameRequest final : Script {
  std::string text;

  std::string_view next_request(std::size_t /*connection*/) override { return text; }
};

}  // namespace

int main(int argc, char** argv) {
  require(argc == 7, "usage: bench-load-rate PORT REQUEST_FILE RATE CONNECTIONS SECONDS spin|sleep");
  std::ifstream file(argv[2], std::ios::binary);
  SameRequest script;
  script.text.assign(std::istreambuf_iterator<char>(file), {});
  HttpLoad load(std::stoi(argv[1]), script, std::stoul(argv[4]), std::string_view(argv[6]) == "spin");
  const double rate = std::stod(argv[3]);
  const double seconds = std::stod(argv[5]);
  load.at_rate(rate, seconds / 4);  // Opens the connections, and warms the server up.
  print(load.at_rate(rate, seconds));
}
