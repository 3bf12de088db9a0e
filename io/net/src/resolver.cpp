// Only `getaddrinfo` knows all that a system is configured to ask, and nothing can interrupt it. On the
// blocking pool, a name server that hangs would hold up cancellation, the runtime's end and all work on
// files. So lookups have threads of their own, which belong to the process, share nothing with their callers
// but a future, and end when there is nothing to do.
#include "resolver.hpp"

#include <netdb.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>

#include <weft/ext/at_exit.hpp>
#include <weft/future.hpp>

namespace weft::io {
namespace {

LookupResult ask_system(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(name.c_str(), nullptr, &hints, &found); status != 0) {
    return {.addresses = {}, .status = status, .system_error = errno};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, &freeaddrinfo);
  LookupResult answer;
  for (; found != nullptr; found = found->ai_next) {
    const Address address(*found->ai_addr);
    if (std::ranges::count(answer.addresses, address) == 0) answer.addresses.push_back(address);
  }
  return answer;
}

/// Any thread. Callers that want the same name at the same time share one lookup.
class Resolver {
 public:
  struct Lookup {
    std::string name;
    Promise<LookupResult> answer;
  };

  /// A queued lookup is skipped if all of its callers have dropped it.
  std::shared_ptr<const Lookup> join(const std::string& name) {
    const std::lock_guard lock(mutex_);
    if (const auto found = lookups_.find(name); found != lookups_.end()) return found->second;
    if (threads_ < most_threads) {
      std::thread([this] { work(); }).detach();
      ++threads_;
    }
    auto lookup = std::make_shared<const Lookup>(Lookup{.name = name, .answer = {}});
    queue_.push_back(lookup);
    return lookups_[name] = lookup;
  }

 private:
  static constexpr std::size_t most_threads = 64;

  void work() {
    pthread_setname_np(pthread_self(), "weft-resolver");
    std::unique_lock lock(mutex_);
    while (!queue_.empty()) {
      const std::shared_ptr<const Lookup> lookup = std::move(queue_.front());
      queue_.pop_front();
      if (lookup.use_count() <= 2) {  // This and `lookups_`.
        lookups_.erase(lookup->name);
        continue;
      }
      lock.unlock();
      lookup->answer.settle([&] {
        // The lookup is removed before its callers get the answer, so a caller that retries starts a new one.
        const ext::AtExit forget([&] {
          const std::lock_guard again(mutex_);
          lookups_.erase(lookup->name);
        });
        return ask_system(lookup->name);
      });
      lock.lock();
    }
    --threads_;
  }

  std::mutex mutex_;                                                        ///< Guards the rest.
  std::unordered_map<std::string, std::shared_ptr<const Lookup>> lookups_;  ///< Queued or under way.
  std::deque<std::shared_ptr<const Lookup>> queue_;
  std::size_t threads_ = 0;
};

}  // namespace

LookupResult look_up(const std::string& name) {
  static Resolver& resolver = *new Resolver;  // Its threads may outlive `main`.
  const ext::LoopReference alive;
  const std::shared_ptr<const Resolver::Lookup> lookup = resolver.join(name);
  return lookup->answer.future().get();
}

}  // namespace weft::io
