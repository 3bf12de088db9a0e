// Section 2. Rules 2.2 and 2.6 state intentions, 2.11 and 2.12 bind the publisher, and rule 2.8 needs a way
// to make the subscriber cancel, which only its own tests have.
#include <algorithm>
#include <array>
#include <atomic>

#include "trial.hpp"

namespace weft::testing::detail {

namespace {

/// The subscription that the subscriber under test is given. Any thread.
class Script final : public Subscription {
 public:
  explicit Script(std::shared_ptr<Trial> trial) noexcept : trial_(std::move(trial)) {}

  void request(std::int64_t count) noexcept override {
    if (count < 1) trial_->note("request was given a count under 1 (rule 3.9)");
    call([&] { demand += std::min<std::int64_t>(count, 1 << 30); });
  }
  void cancel() noexcept override {
    call([&] { cancelled = true; });
  }

  CallWatch last_signal;
  // Any thread, sequentially consistent.
  std::atomic<std::int64_t> demand{0};
  std::atomic<int> calls{0};
  std::atomic<bool> cancelled{false};

 private:
  void call(ext::FunctionRef<void()> effect) {
    ++calls;
    if (last_signal.caller_is_inside()) trial_->note("the last signal called the subscription (rule 2.3)");
    if (!serial_.pass(effect)) trial_->note("two threads called the subscription at once (rule 2.7)");
  }

  const std::shared_ptr<Trial> trial_;
  CallWatch serial_;
};

/// What a check is given: a subscriber that has had `on_subscribe`.
struct Case {
  void signal(ext::FunctionRef<void()> call) const {
    try {
      call();
    } catch (const std::exception& error) {
      trial->require(false, std::string("a signal threw: ") + error.what() + " (rule 2.13)");
    }
  }

  /// Stops early if the subscriber cancels.
  void send(std::int64_t count) const {
    for (std::int64_t number = 0; number < count; ++number) {
      trial->await([&] { return script->demand > 0 || script->cancelled; },
                   "nothing was requested (rule 2.1)");
      if (script->cancelled) return;
      --script->demand;
      signal([&] { subscriber->on_next(number); });
    }
  }

  void end(bool failed) const {
    const std::exception_ptr error = std::make_exception_ptr(std::runtime_error("the publisher failed"));
    script->last_signal.pass(
        [&] { signal([&] { failed ? subscriber->on_error(error) : subscriber->on_complete(); }); });
    trial->settle();
  }

  std::shared_ptr<Trial> trial;
  AnySubscriber subscriber;
  std::shared_ptr<Script> script = std::make_shared<Script>(trial);
};

template <std::int64_t Count, bool Failed>
void ends_after(const Case& given) {
  given.send(Count);
  given.end(Failed);
}

void leaves_the_subscription_alone(const Case& given) {
  given.send(1);
  given.trial->settle();
  const int calls = given.script->calls;
  given.end(false);
  given.trial->require(given.script->calls == calls, "the subscription was called after the end (rule 2.4)");
}

void cancels_a_second_subscription(const Case& given) {
  const auto second = std::make_shared<Script>(given.trial);
  given.signal([&] { given.subscriber->on_subscribe(second); });
  given.trial->await([&] { return second->cancelled.load(); }, "a second subscription was kept (rule 2.5)");
  ends_after<1, false>(given);
}

void refuses_nulls(const Case& given) {
  given.trial->require_refusal([&] { given.subscriber->on_subscribe(nullptr); },
                               "on_subscribe did not refuse a null subscription (rule 2.13)");
  given.trial->require_refusal([&] { given.subscriber->on_error(nullptr); },
                               "on_error did not refuse a null exception_ptr (rule 2.13)");
  given.end(false);
}

struct Entry {
  const char* name;
  void (*check)(const Case&);
};

constexpr auto entries = std::to_array<Entry>({
    {"rule_2_01_it_requests_items", ends_after<1, false>},
    {"rule_2_03_the_last_signal_does_not_call_the_subscription", ends_after<3, true>},
    {"rule_2_04_the_last_signal_ends_the_subscription", leaves_the_subscription_alone},
    {"rule_2_05_a_second_subscription_is_cancelled", cancels_a_second_subscription},
    {"rule_2_07_calls_of_the_subscription_are_serial", ends_after<2000, false>},
    {"rule_2_09_on_complete_may_come_at_once", ends_after<0, false>},
    {"rule_2_10_on_error_may_come_at_once", ends_after<0, true>},
    {"rule_2_13_null_is_refused", refuses_nulls},
});

}  // namespace

std::vector<Rule> subscriber_rules(const std::function<AnySubscriber()>& make, const RuleOptions& options) {
  std::vector<Rule> rules;
  rules.reserve(entries.size());
  for (const Entry& entry : entries) {
    rules.push_back({entry.name, [=] {
                       const Case given{std::make_shared<Trial>(options), make()};
                       given.signal([&] { given.subscriber->on_subscribe(given.script); });
                       entry.check(given);
                     }});
  }
  return rules;
}

}  // namespace weft::testing::detail
