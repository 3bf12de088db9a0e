// A crawler: jobs add jobs, and four run at a time.
#include <chrono>
#include <cstdio>
#include <functional>
#include <vector>

#include <weft/runtime.hpp>
#include <weft/task_queue.hpp>

using namespace std::chrono_literals;

std::vector<int> fetch_links(int page) {
  weft::sleep_for(1ms);
  return page < 16 ? std::vector{2 * page, 2 * page + 1} : std::vector<int>();
}

int main() {
  int visited = 0;
  weft::run([&] {
    std::function<void(int)> crawl;
    weft::TaskQueue queue(4);
    crawl = [&](int page) {
      ++visited;
      for (const int link : fetch_links(page)) queue.add([&, link] { crawl(link); });
    };
    crawl(1);
    queue.join();
  });
  std::printf("%d pages\n", visited);
  return visited == 31 ? 0 : 1;
}
