#include "singleton.hpp"

#include <weft/cancel.hpp>
#include <weft/event.hpp>
#include <weft/ext/at_exit.hpp>

namespace weft::cluster::detail {
namespace {

class Singleton : public Provider {
 public:
  Singleton(const TransportPtr& its_transport, const std::string& its_name, const std::string& table)
      : Provider(its_transport, its_name), ownership_(std::make_shared<Ownership>(its_transport, table, 1)) {}

  /// Waits until it is known whether this process is the owner.
  bool join() const {
    try {
      ownership_->join();
    } catch (...) {
      ownership_->leave();
      throw;
    }
    return ownership_->epoch(0) != 0;
  }

  void open() override {}
  void abandon() override {}

  void receive(InboundFrame& /*frame*/) override {}

  void run() override {
    const ext::AtExit leaving([&] { ownership_->leave(); });
    const Task<> owning = spawn({.await_stack = true}, [&] {
      try {
        ownership_->while_owner(0, [&] { work_until_done(); });
      } catch (const Closed&) {  // NOLINT(bugprone-empty-catch): the wait below throws it too
      }
    });
    NodeTransport::Lock lock(*transport);
    lock.wait(changed_, [&] { return closing_ && !is_finishing(); });
  }

 protected:
  virtual void work() = 0;
  /// Whether closing has to wait for the work. Under the transport's lock.
  virtual bool is_finishing() const { return false; }

  const std::shared_ptr<Ownership> ownership_;

 private:
  void work_until_done() {
    for (;; sleep_for(transport->heartbeats(2))) {
      try {
        return work();
      } catch (const Closed&) {
        return;
      } catch (const std::exception&) {
        report_error("the singleton '" + name + "'", std::current_exception());
      }
    }
  }
};

class SingletonFunction final : public Singleton {
 public:
  SingletonFunction(const TransportPtr& its_transport, const std::string& its_name,
                    std::function<void()> function)
      : Singleton(its_transport, its_name, "run." + its_name), function_(std::move(function)) {}

 private:
  void work() override { function_(); }

  const std::function<void()> function_;
};

class SingletonExposure final : public Singleton {
 public:
  SingletonExposure(const TransportPtr& its_transport, const std::string& its_name, AnyActor actor,
                    MakeProvider make)
      : Singleton(its_transport, its_name, "name." + its_name),
        actor_(std::move(actor)),
        make_(std::move(make)) {}

  void open() override { transport->subscribe(*this, transport->subject("find", name)); }

  void withdraw() override {
    Provider::withdraw();
    if (serving_) serving_->withdraw();
  }

  /// An offer without an address asks the sender to wait.
  void receive(InboundFrame& frame) override {
    if (frame.head.kind == FrameKind::find && !frame.from.empty() && !serving_)
      transport->post_unless_flooded({.to = frame.from, .head = {.kind = FrameKind::offer}});
  }

  void run() override {
    const Task<> follower = withdraw_with(actor_);
    Singleton::run();
  }

  Event has_served;

 private:
  bool is_finishing() const override { return serving_ != nullptr; }

  /// The provider ends by itself if it finds that the lease has lapsed, which may be renewed a moment later.
  void work() override {
    for (;; sleep_for(transport->heartbeats(1))) serve_once();
  }

  void serve_once() {
    const std::shared_ptr<Provider> provider = make_(ownership_);
    provider->start();
    {
      const NodeTransport::Lock lock(*transport);
      serving_ = provider;
      if (closing_) provider->withdraw();
    }
    has_served.set();
    const ext::AtExit ending([&] {
      const NodeTransport::Lock lock(*transport);
      serving_ = nullptr;
      transport->wake(changed_);
    });
    provider->serve();
  }

  const AnyActor actor_;
  const MakeProvider make_;
  std::shared_ptr<Provider> serving_;  ///< Under the transport's lock.
};

}  // namespace

Exposure singleton(const TransportPtr& transport, std::string_view name, std::function<void()> function) {
  check_name(name);
  if (!function) throw std::invalid_argument("the singleton '" + std::string(name) + "' has no function");
  const auto provider =
      std::make_shared<SingletonFunction>(transport, std::string(name), std::move(function));
  provider->join();
  return Exposure(provider);
}

Exposure expose_in_owner(const TransportPtr& transport, const std::string& name, AnyActor actor,
                         MakeProvider make) {
  const auto provider =
      std::make_shared<SingletonExposure>(transport, name, std::move(actor), std::move(make));
  const bool is_owner = provider->join();
  Exposure exposure(provider);
  if (is_owner) {
    static_cast<void>(provider->has_served.wait_for(transport->options().lease));
    transport->flush();
  }
  return exposure;
}

}  // namespace weft::cluster::detail
