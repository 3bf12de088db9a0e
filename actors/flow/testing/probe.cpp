#include "probe.hpp"

#include <atomic>
#include <mutex>
#include <string>
#include <utility>

#include <weft/errors.hpp>

namespace weft::testing::detail {

/// Shared by the check and the publisher's threads.
struct Probe::Record {
  explicit Record(std::shared_ptr<Trial> its_trial) noexcept : trial(std::move(its_trial)) {}

  std::shared_ptr<Subscription> hold() {
    const std::lock_guard lock(mutex);
    return subscription;
  }

  void request(std::int64_t count) {
    if (count > 0) {
      const std::lock_guard lock(mutex);
      demand = demand > Subscription::unbounded - count ? Subscription::unbounded : demand + count;
    }
    if (const auto held = hold()) held->request(count);
  }

  void cancel() {
    if (const auto held = hold()) held->cancel();
  }

  const std::shared_ptr<Trial> trial;
  CallWatch signals;
  CallWatch item_signals;
  // Any thread, sequentially consistent.
  std::atomic<bool> subscribed{false};
  std::atomic<std::int64_t> items{0};
  std::atomic<bool> ended{false};
  std::atomic<bool> released{false};
  std::mutex mutex;  ///< Guards all that follows.
  std::shared_ptr<Subscription> subscription;
  std::int64_t demand = 0;
  std::exception_ptr error;
};

class Probe::Listener final : public Subscriber<std::int64_t> {
 public:
  Listener(std::shared_ptr<Record> record, Habits habits) noexcept
      : record_(std::move(record)), habits_(habits) {}
  ~Listener() override { record_->released = true; }

  void on_subscribe(std::shared_ptr<Subscription> subscription) override {
    if (!subscription) return note("on_subscribe came with a null subscription (rule 2.13)");
    if (record_->subscribed) return note("on_subscribe came twice (rule 2.12)");
    std::unique_lock lock(record_->mutex);
    record_->subscription = std::move(subscription);
    lock.unlock();
    record_->subscribed = true;
    signal("on_subscribe", [&] {
      if (habits_.request_at_first != 0) record_->request(habits_.request_at_first);
    });
  }

  void on_next(std::int64_t /*item*/) override {
    signal("on_next", [&] {
      std::unique_lock lock(record_->mutex);
      if (--record_->demand < 0) note("on_next came more often than was requested (rule 1.1)");
      lock.unlock();
      record_->item_signals.pass([&] {
        if (++record_->items == habits_.cancel_at_item) record_->cancel();
        if (habits_.request_on_item != 0) record_->request(habits_.request_on_item);
      });
    });
  }

  void on_error(std::exception_ptr error) override {
    if (!error) note("on_error came with a null exception_ptr (rule 2.13)");
    signal("on_error", [&] {
      const std::lock_guard lock(record_->mutex);
      record_->error = std::move(error);
      record_->ended = true;
    });
  }

  void on_complete() override {
    signal("on_complete", [&] { record_->ended = true; });
  }

 private:
  void note(const std::string& fault) const { record_->trial->note(fault); }

  void signal(const char* name, ext::FunctionRef<void()> effect) const {
    if (!record_->subscribed) note(std::string(name) + " came before on_subscribe (rule 1.9)");
    if (record_->ended) note(std::string(name) + " came after the last signal (rule 1.7)");
    if (!record_->signals.pass(effect))
      note(std::string(name) + " came during another thread's signal (rule 1.3)");
  }

  const std::shared_ptr<Record> record_;
  const Habits habits_;
};

Probe::Probe(const std::shared_ptr<Trial>& trial, const AnyPublisher& publisher, Habits habits)
    : record_(std::make_shared<Record>(trial)) {
  try {
    publisher(std::make_shared<Listener>(record_, habits));
  } catch (const std::exception& error) {
    trial->note(std::string("subscribe threw: ") + error.what() + " (rule 1.9)");
  }
  trial->await([&] { return record_->subscribed.load(); }, "on_subscribe did not come (rule 1.9)");
}

Probe::~Probe() {
  cancel();
  // The subscription may hold the subscriber, which holds the record.
  std::shared_ptr<Subscription> dropped;
  const std::lock_guard lock(record_->mutex);
  dropped.swap(record_->subscription);
}

void Probe::request(std::int64_t count) const { record_->request(count); }
void Probe::cancel() const { record_->cancel(); }
std::int64_t Probe::items() const { return record_->items; }
bool Probe::ended() const { return record_->ended; }
bool Probe::released() const { return record_->released; }
int Probe::recursion() const { return record_->item_signals.deepest(); }

void Probe::await_items(std::int64_t count) const {
  const std::string fault = "item " + std::to_string(count) + " was requested and did not come (rule 3.8)";
  record_->trial->await([&] { return items() >= count || ended(); }, fault);
  record_->trial->require(items() >= count, fault);
}

std::exception_ptr Probe::await_end() const {
  record_->trial->await([&] { return ended(); }, "neither on_complete nor on_error came (rules 1.4 and 1.5)");
  const std::lock_guard lock(record_->mutex);
  return record_->error;
}

void Probe::await_completion(std::int64_t count) const {
  if (const std::exception_ptr error = await_end()) {
    record_->trial->note("on_error came in place of on_complete: " + describe(error) + " (rule 1.5)");
  }
  record_->trial->require(items() == count, "on_complete came after " + std::to_string(items()) +
                                                " items of " + std::to_string(count) + " (rule 1.5)");
}

}  // namespace weft::testing::detail
