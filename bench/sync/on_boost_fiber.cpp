#include <thread>
#include <vector>

#include <boost/fiber/buffered_channel.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/mutex.hpp>
#include <boost/fiber/operations.hpp>

#include "cases.hpp"

namespace sync_bench {
namespace {

/// Reads like the optional that weft returns, at no cost.
template <class T>
struct Popped {
  const T& operator*() const { return item; }
  T item;
};

struct BoostFiber {
  template <class T>
  class Channel {
   public:
    explicit Channel(std::size_t room) : channel_(room + 1) {}
    void send(const T& item) { channel_.push(item); }
    Popped<T> receive() { return {channel_.value_pop()}; }

   private:
    boost::fibers::buffered_channel<T> channel_;
  };

  using Mutex = boost::fibers::mutex;

  static void yield() { boost::this_fiber::yield(); }

  static void together(int threads, int count, const auto& work) {
    const auto share = [&](int first) {
      std::vector<boost::fibers::fiber> fibers;
      for (int task = first; task < count; task += threads) fibers.emplace_back(work, task);
      for (auto& fiber : fibers) fiber.join();
    };
    std::vector<std::jthread> others;
    for (int thread = 1; thread < threads; ++thread) others.emplace_back(share, thread);
    share(0);
  }
};

[[maybe_unused]] const bool added = (add_shared_cases<BoostFiber>("boost_fiber"), true);

}  // namespace
}  // namespace sync_bench
