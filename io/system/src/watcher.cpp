// Other libraries' descriptors go into an epoll set of their own, which is one descriptor to the reactor. So
// both pollers treat them alike, and no request in a ring keeps a file open that its owner has closed.
//
// Every registration fires once. The kernel keys it by file and descriptor number. So a registration that is
// left behind does nothing, is cheap to arm again, and is not mistaken for that of a new file with the same
// number.
#include <weft/io/ext/watcher.hpp>

#include <sys/epoll.h>

#include <array>
#include <memory>
#include <unordered_map>

#include <weft/ext/loop.hpp>
#include <weft/ext/real_io.hpp>
#include <weft/io/ext/descriptor.hpp>

namespace weft::io {

/// A loop's watchers. Only that loop may touch it.
class WatchSet final : Descriptor, ext::Runnable {
 public:
  static WatchSet& current() {
    ext::require_real_io("watch a descriptor");
    if (of_this_loop == nullptr) {
      ext::require_loop("watching a descriptor");
      std::unique_ptr<WatchSet> set(new WatchSet);
      set->attach();
      set->await(Operation::readable);
      of_this_loop = set.release();
    }
    return *of_this_loop;
  }

  /// Returns an `errno`, or zero.
  int add(Watcher& watcher) {
    Registration& entry = entries_[watcher.fd_];
    entry.watchers.push_back(watcher);
    watcher.set_ = this;
    return arm(watcher.fd_, entry);
  }

  /// If others remain, the registration stays as it is, and at worst fires for nothing.
  void remove(Watcher& watcher) noexcept {
    forget(watcher);
    Registration& entry = entries_.find(watcher.fd_)->second;
    if (!entry.watchers.empty() || !std::exchange(entry.armed, false)) return;
    epoll_ctl(fd(), EPOLL_CTL_DEL, watcher.fd_, nullptr);
    entry.registered = false;
  }

  int arm(int number) noexcept { return arm(number, entries_.find(number)->second); }

 private:
  /// One for each number that has ever been watched.
  struct Registration {
    ext::List<Watcher, Watcher> watchers;
    std::uint32_t serial = 0;  ///< Tells the latest arming from one for a file that had the number before.
    bool registered = false;   ///< Only a guess, because closing a file unregisters it.
    bool armed = false;
  };

  WatchSet()
      : Descriptor(Fd(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1"))),
        Runnable([](Runnable& self) noexcept { static_cast<WatchSet&>(self).collect(); }) {}

  static void forget(Watcher& watcher) noexcept {
    watcher.unlink();
    watcher.set_ = nullptr;
    watcher.due_ = Ready::none;
  }

  int arm(int number, Registration& entry) noexcept {
    epoll_event event{.events = EPOLLONESHOT, .data = {}};
    event.data.u64 = std::uint64_t{++entry.serial} << 32 | static_cast<std::uint32_t>(number);
    for (const Watcher& watcher : entry.watchers) {
      if (has(watcher.wanted_, Ready::readable)) event.events |= EPOLLIN;
      if (has(watcher.wanted_, Ready::writable)) event.events |= EPOLLOUT;
    }
    const auto control = [&](bool known) {
      return epoll_ctl(fd(), known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, number, &event) == 0;
    };
    entry.armed = entry.registered =
        control(entry.registered) || ((errno == ENOENT || errno == EEXIST) && control(errno == EEXIST));
    return entry.armed ? 0 : errno;
  }

  void on_ready(Operation /*readiness*/) noexcept override {
    await(Operation::readable);
    request_collection();
  }

  void request_collection() noexcept {
    if (!std::exchange(queued_, true)) ext::schedule(*this, ext::Queue::io);
  }

  void collect() noexcept {
    queued_ = false;
    std::array<epoll_event, 64> events;
    const int count = epoll_wait(fd(), events.data(), events.size(), 0);
    if (count == events.size()) request_collection();
    for (int i = 0; i < count; ++i) {
      const std::uint64_t tag = events[i].data.u64;
      const auto number = static_cast<int>(tag);
      Registration& entry = entries_.find(number)->second;
      if (entry.serial == tag >> 32) deliver(number, entry, readiness_of(events[i].events));
    }
  }

  static Ready readiness_of(std::uint32_t events) noexcept {
    if ((events & (EPOLLERR | EPOLLHUP)) != 0) return Ready::either;
    return ((events & EPOLLIN) != 0 ? Ready::readable : Ready::none) |
           ((events & EPOLLOUT) != 0 ? Ready::writable : Ready::none);
  }

  void deliver(int number, Registration& entry, Ready ready) noexcept {
    entry.armed = false;
    for (Watcher& watcher : entry.watchers) watcher.due_ = watcher.wanted_ & ready;
    // Each call may change the list.
    while (Watcher* watcher = first_due(entry)) watcher->on_ready(std::exchange(watcher->due_, Ready::none));
    if (!entry.armed && !entry.watchers.empty()) arm(number, entry);
  }

  static Watcher* first_due(Registration& entry) noexcept {
    for (Watcher& watcher : entry.watchers) {
      if (watcher.due_ != Ready::none) return &watcher;
    }
    return nullptr;
  }

  void on_closed() noexcept override {
    for (auto& [number, entry] : entries_) {
      while (!entry.watchers.empty()) forget(entry.watchers.front());
    }
    of_this_loop = nullptr;
    delete this;
  }

  static inline thread_local WatchSet* of_this_loop = nullptr;

  std::unordered_map<int, Registration> entries_;
  bool queued_ = false;
};

bool Watcher::watch(int fd, Ready wanted) {
  if (fd != fd_ || wanted == Ready::none) stop();
  fd_ = fd;
  wanted_ = wanted;
  due_ = Ready::none;
  if (wanted == Ready::none) return true;
  const int error = set_ != nullptr ? set_->arm(fd) : WatchSet::current().add(*this);
  if (error == 0) return true;
  stop();
  if (error == EPERM) return false;
  throw os_error(error, "wait for descriptor " + std::to_string(fd));
}

void Watcher::stop() noexcept {
  if (set_ != nullptr) set_->remove(*this);
}

}  // namespace weft::io
