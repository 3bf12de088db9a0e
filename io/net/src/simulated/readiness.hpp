#pragma once

#include <sys/epoll.h>

#include <cstdint>

#include <weft/ext/list.hpp>

namespace weft::io::simulated {

/// The edges of one socket, as epoll would report them, and the reactors that want to know.
class Readiness {
 public:
  class Watcher : public ext::Link<Watcher> {
   public:
    virtual void on_edges(std::uint32_t events) noexcept = 0;

   protected:
    ~Watcher() { unlink(); }
  };

  /// Anything may have happened before, so the watcher is told at once to look.
  void watch(Watcher& watcher) noexcept {
    watchers_.push_back(watcher);
    watcher.on_edges(EPOLLIN | EPOLLOUT | lasting_);
  }

  void signal(std::uint32_t events) noexcept {
    lasting_ |= events & (EPOLLRDHUP | EPOLLHUP);
    for (Watcher& watcher : watchers_) watcher.on_edges(events);
  }

 private:
  ext::List<Watcher, Watcher> watchers_;
  std::uint32_t lasting_ = 0;
};

}  // namespace weft::io::simulated
