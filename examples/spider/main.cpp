// Saves a web site: a page, and what its links lead to, a few at a time.
#include <CLI/CLI.hpp>
#include <iostream>

#include <weft/io/signals.hpp>
#include <weft/runtime.hpp>

#include "spider.hpp"

namespace {

constexpr int some_failed = 1;
constexpr int could_not_start = 2;

int run(const spider::Url& start, const spider::Settings& settings) {
  spider::Tally tally;
  const std::optional<int> signal = weft::run({.loops = 1}, [&] {
    return weft::cancel_on_signal({SIGINT, SIGTERM}, [&] { spider::crawl(start, settings, tally); });
  });
  if (!settings.quiet || tally.failed + tally.left_out > 0 || signal) {
    std::cerr << (signal ? "interrupted: " : "") << tally.saved << " saved in " << settings.folder << " ("
              << tally.bytes << " bytes), " << tally.failed << " failed";
    if (tally.left_out > 0) std::cerr << ", " << tally.left_out << " left out because of --max-pages";
    std::cerr << '\n';
  }
  if (signal) return 128 + *signal;
  return tally.failed > 0 ? some_failed : 0;
}

}  // namespace

int main(int argc, char** argv) {
  std::string start;
  spider::Settings settings;
  CLI::App app("Saves a page and the pages that it links to, and prints each URL with its file.");
  app.footer("Exits with 0 if every page was saved, 1 if some failed, and 2 if it could not start.");
  app.option_defaults()->always_capture_default();
  app.add_option("url", start, "Where to start; https:// unless it says otherwise")->required();
  app.add_option("-o,--out", settings.folder, "The folder to save into");
  app.add_option("-d,--depth", settings.depth, "How many links away from the start to go")
      ->check(CLI::Range(0, 1'000'000));
  app.add_option("-c,--concurrency", settings.concurrency, "How many pages to fetch at once")
      ->check(CLI::Range(1, 256));
  app.add_option("--max-pages", settings.max_pages, "How many pages to try")
      ->check(CLI::Range(1, 1'000'000'000));
  app.add_option("--max-size", settings.max_size, "The size of the largest page, such as 10MB")
      ->transform(CLI::AsSizeValue(false));
  app.add_option("--timeout", settings.timeout, "Seconds for each page")->check(CLI::Range(0.001, 1e6));
  app.add_option("--ca-file", settings.ca_file, "Trust the authorities in this PEM file, not the system's")
      ->check(CLI::ExistingFile);
  app.add_flag("--any-origin", settings.any_origin, "Follow links to other sites too");
  app.add_flag("-q,--quiet", settings.quiet, "Print only failures");
  try {
    app.parse(argc, argv);
    return run(start.find("://") == std::string::npos ? "https://" + start : start, settings);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : could_not_start;
  } catch (const std::exception& error) {
    std::cerr << "spider: " << error.what() << '\n';
    return could_not_start;
  }
}
