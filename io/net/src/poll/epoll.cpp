// The reactor on epoll. A descriptor is registered once, for edges in both directions, so no request costs a
// system call of its own.
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>

#include "poll/kernel_reactor.hpp"

namespace weft::io {

class Epoll final : public KernelReactor {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the kernel fills the array
  Epoll()
      : KernelReactor(std::size_t{8} * 1024), epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {
    watch(wake_fd(), EPOLLIN, nullptr);
    watch(timer(), EPOLLIN, this);
  }
  ~Epoll() override { close_all(); }

  PollerKind kind() const noexcept override { return PollerKind::epoll; }

 private:
  void watch(int fd, std::uint32_t events, void* tag) {
    epoll_event event{.events = events | EPOLLET, .data = {.ptr = tag}};
    checked(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
  }

  void add(Descriptor& descriptor) override {
    watch(descriptor.fd(), EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI, &descriptor);
  }

  void remove(Descriptor& descriptor) noexcept override {
    // Closing is not enough while a forked child has a copy.
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor.fd(), nullptr);
    release(descriptor);
  }

  void collect(bool block) noexcept override {
    const int timeout = block && !has_queued_receives() ? -1 : 0;
    const int count = epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), timeout);
    for (int i = 0; i < count; ++i) {
      void* tag = events_[i].data.ptr;
      if (tag == this) {
        timer_fired();
      } else if (tag != nullptr) {
        note_edges(*static_cast<Descriptor*>(tag), events_[i].events);
      }
    }
    run_queued_receives();
  }

  const Fd epoll_;
  std::array<epoll_event, 256> events_;
};

std::unique_ptr<Reactor> make_epoll() { return std::make_unique<Epoll>(); }

}  // namespace weft::io
