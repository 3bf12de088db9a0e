// A request id follows the work into a task and an offloaded job.
#include <cstdio>

#include <weft/context.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>

const weft::ContextKey<int> request_id;

int main() {
  const int seen = weft::run([] {
    return request_id.with(7, [] {
      return weft::spawn_anywhere([] { return weft::offload([] { return *request_id.get(); }); }).get();
    });
  });
  std::printf("request %d\n", seen);
  return seen == 7 ? 0 : 1;
}
