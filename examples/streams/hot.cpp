// A hot flow: one stream for all subscribers, each of which chooses what happens when it falls behind.
#include <chrono>
#include <cstdint>
#include <cstdio>

#include <weft/weft.hpp>

using namespace std::chrono_literals;
namespace flow = weft::flow;

int main() {
  return weft::run([] {
    std::uint64_t skipped = 0;
    const flow::Broadcast<int> prices;
    const auto audit = weft::spawn([&] { return prices.count(); });  // misses nothing
    const auto display = weft::spawn([&] {
      const flow::BufferOptions latest{.capacity = 1, .overflow = flow::Overflow::drop_oldest};
      return prices.buffered(latest, [&](std::uint64_t gap) { skipped += gap; }).throttle(1, 1ms).to_vector();
    });
    prices.wait_for_subscribers(2);
    for (int price = 1; price <= 10'000; ++price) prices.publish(price);
    prices.complete();

    const auto shown = display.get();
    std::printf("audited %zu prices, and showed %zu, the last being %d\n", audit.get(), shown.size(),
                shown.back());
    return audit.get() == 10'000 && shown.size() + skipped == 10'000 && shown.back() == 10'000 ? 0 : 1;
  });
}
