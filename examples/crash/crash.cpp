// A counter in a file, and a search of crashes that finds where it loses a count.
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>

#include <weft/io/fs.hpp>
#include <weft/task.hpp>
#include <weft/testing/disk.hpp>
#include <weft/testing/host.hpp>

namespace {

using namespace std::chrono_literals;
namespace fs = weft::fs;
namespace testing = weft::testing;

void count_through_a_crash() {
  int saved = 0;
  int found = 0;
  testing::Host server("server", [&] {
    found = fs::exists("count") ? std::stoi(std::string(fs::read("count").view())) : 0;
    for (int count = found + 1;; ++count) {
      weft::sleep_for(10ms);
      fs::write("new", std::to_string(count), {.sync = true});
      fs::rename("new", "count");  // the fault: no sync follows, as one does in fs::replace
      testing::record("saved " + std::to_string(saved = count));
    }
  });
  weft::sleep_for(1ms * testing::random(50));
  server.restart();
  if (found < saved) throw std::runtime_error("a count was lost");
}

bool fills_up() {
  testing::Host server("server");
  testing::set_disk(server, {.latency = 2ms, .capacity = 4096, .failure_rate = 0.01});
  try {
    server.run([] { fs::write("large", std::string(5000, 'x')); });
  } catch (const std::system_error&) {
    return true;
  }
  return false;
}

}  // namespace

int main() {
  try {
    testing::explore({}, count_through_a_crash);
  } catch (const testing::SeedFailed& failure) {
    std::puts(failure.what());
    return testing::simulate({}, fills_up) ? 0 : 1;
  }
  return 1;
}
