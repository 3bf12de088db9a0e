// counted SCENARIO LOOPS prints a line of counts: shared writes, those on the hottest line, shared reads and
// looks, each for one operation, then the watched lines and the hottest site. A line for each instruction
// follows: its address, shared writes, shared reads and looks.
#include <cstdio>
#include <string>

#include <weft/runtime.hpp>

#include "counter.hpp"
#include "scenarios.hpp"

namespace {

std::size_t operations = 0;

double each(std::uint64_t count) { return static_cast<double>(count) / static_cast<double>(operations); }

}  // namespace

void measure(weft::ext::FunctionRef<void()> work) {
  start_counting();
  work();
  stop_counting();
}

int main(int argc, char** argv) {
  Scenarios scenarios;
  for (const auto more : {http_scenarios, message_scenarios, waking_scenarios}) scenarios.merge(more());
  if (argc != 3 || !scenarios.contains(argv[1])) {
    std::fputs("usage: counted SCENARIO LOOPS\nscenarios:", stderr);
    for (const auto& [name, scenario] : scenarios) std::fprintf(stderr, " %s", name.c_str());
    std::fputs("\n", stderr);
    return 2;
  }
  // Loops that outnumber the cores wait for one, and that is no stall to report.
  operations = weft::run({.loops = std::stoul(argv[2]), .stall_limit = std::chrono::minutes(1)},
                         scenarios.at(argv[1]));

  const Counts total = counts();
  std::printf("%f %f %f %f %lu %#lx\n", each(total.shared_writes), each(total.hottest_line),
              each(total.shared_reads), each(total.looks), total.watched_lines, total.hottest_site);
  each_site([](const Site& site) {
    std::printf("%#lx %f %f %f\n", site.address, each(site.shared_writes), each(site.shared_reads),
                each(site.looks));
  });
}
