// It works as the reactor on epoll does, with the model's edges in place of the kernel's.
#include "simulated/reactor.hpp"

#include <atomic>
#include <unordered_map>
#include <utility>

#include <weft/ext/real_io.hpp>
#include <weft/ext/simulation.hpp>

#include "poll/reactor.hpp"

namespace weft::io::simulated {
namespace {

class SimulatedReactor final : public Reactor {
 public:
  explicit SimulatedReactor(std::function<Readiness*(int fd)> find)
      : Reactor(std::size_t{8} * 1024), find_(std::move(find)) {}
  ~SimulatedReactor() override { close_all(); }

  PollerKind kind() const noexcept override { return PollerKind::epoll; }

  void poll(TimePoint deadline) noexcept override {
    if (deadline != at_once && ready_.empty() && !has_queued_receives()) {
      if (woken_ == 0) simulation_.wait(woken_, deadline);
      woken_ = 0;
    }
    ext::List<Registration, Ready> ready;
    ready.append(ready_);
    while (Registration* registration = ready.pop_front())
      note_edges(registration->descriptor, std::exchange(registration->events, 0));
    run_queued_receives();
  }

  void wake() noexcept override {
    woken_ = 1;
    simulation_.wake(woken_);
  }

 private:
  struct Ready;

  struct Registration final : Readiness::Watcher, ext::Link<Ready> {
    Registration(SimulatedReactor& its_reactor, Descriptor& its_descriptor) noexcept
        : reactor(its_reactor), descriptor(its_descriptor) {}
    ~Registration() { ext::Link<Ready>::unlink(); }

    void on_edges(std::uint32_t more) noexcept override {
      if (std::exchange(events, events | more) != 0) return;
      reactor.ready_.push_back(*this);
      reactor.simulation_.wake(reactor.woken_);
    }

    SimulatedReactor& reactor;
    Descriptor& descriptor;
    std::uint32_t events = 0;
  };

  void add(Descriptor& descriptor) override {
    Readiness* const readiness = find_(descriptor.fd());
    if (readiness == nullptr) return ext::require_real_io("poll a descriptor");
    readiness->watch(registrations_.try_emplace(descriptor.fd(), *this, descriptor).first->second);
  }

  void remove(Descriptor& descriptor) noexcept override {
    registrations_.erase(descriptor.fd());
    release(descriptor);
  }

  ext::Simulation& simulation_ = *ext::simulation();
  const std::function<Readiness*(int fd)> find_;
  std::atomic<std::uint32_t> woken_{0};
  ext::List<Registration, Ready> ready_;
  std::unordered_map<int, Registration> registrations_;
};

}  // namespace

std::unique_ptr<ext::Poller> make_reactor(std::function<Readiness*(int fd)> find) {
  return std::make_unique<SimulatedReactor>(std::move(find));
}

}  // namespace weft::io::simulated
