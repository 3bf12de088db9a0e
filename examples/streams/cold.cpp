// Cold flows: each run starts the source anew, and a slow reader slows the source.
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>

#include <weft/weft.hpp>

using namespace std::chrono_literals;
namespace flow = weft::flow;

int main() {
  return weft::run([] {
    const auto squares = flow::range(1, 100).map([](int n) { return n * n; });
    const int total = squares.filter([](int n) { return n % 2 == 0; }).reduce(0, std::plus<>());

    const weft::Flow<int> pages = flow::create<int>([](flow::Emitter<int>& emit) {
      for (int page = 1;; ++page) emit(page);  // waits for the reader, and ends when that does
    });
    const auto fetch = [](int page) {
      weft::sleep_for(1ms);  // any function may wait
      return "<" + std::to_string(page) + ">";
    };
    std::string text;
    for (const std::string& body : pages.map_concurrent(fetch, 8).timeout(10s).take(3)) text += body;

    std::printf("%d, then %s\n", total, text.c_str());
    return total == 161'700 && text == "<1><2><3>" && pages.first() == 1 ? 0 : 1;
  });
}
