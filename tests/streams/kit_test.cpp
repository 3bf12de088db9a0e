// The kit passes a publisher and a subscriber that are written by hand, and finds each flaw that is put into
// them.
#include <weft/task.hpp>
#include <weft/testing/stream_rules.hpp>

#include "support/harness.hpp"

namespace weft::test {
namespace {

enum class Flaw {
  none,
  ignores_demand,
  never_completes,
  completes_twice,
  completes_on_cancel,
  ignores_cancel,
  keeps_subscriber,
  recurses,
  replaces_demand,
  accepts_zero,
  wraps_demand,
  skips_subscribe_if_empty,
  accepts_null,
  never_requests,
  cancels_at_the_end,
  keeps_second_subscription,
};

/// Signals from inside `request`.
class Countdown : public Subscription {
 public:
  Countdown(std::shared_ptr<Subscriber<int>> subscriber, std::int64_t count, Flaw flaw)
      : subscriber_(std::move(subscriber)), left_(count), flaw_(flaw) {}

  void request(std::int64_t count) noexcept override {
    if (done_) return;
    if (count < 1 && flaw_ != Flaw::accepts_zero) {
      return finish()->on_error(std::make_exception_ptr(std::invalid_argument("bad count")));
    }
    if (count < 1) return;
    if (__builtin_add_overflow(demand_, count, &demand_) && flaw_ != Flaw::wraps_demand) demand_ = unbounded;
    if (flaw_ == Flaw::ignores_demand) demand_ = unbounded;
    if (flaw_ == Flaw::replaces_demand) demand_ = 1;
    if (std::exchange(draining_, true) && flaw_ != Flaw::recurses) return;
    drain();
    draining_ = false;
  }

  void cancel() noexcept override {
    if (done_ || flaw_ == Flaw::ignores_cancel) return;
    const auto subscriber = finish();
    if (flaw_ == Flaw::completes_on_cancel) subscriber->on_complete();
  }

 private:
  void drain() {
    const auto subscriber = subscriber_;
    while (!done_ && left_ > 0 && demand_ > 0) {
      --left_;
      --demand_;
      subscriber->on_next(0);
    }
    if (done_ || left_ > 0 || flaw_ == Flaw::never_completes) return;
    finish()->on_complete();
    if (flaw_ == Flaw::completes_twice) subscriber->on_complete();
  }

  std::shared_ptr<Subscriber<int>> finish() {
    done_ = true;
    return flaw_ == Flaw::keeps_subscriber ? subscriber_ : std::move(subscriber_);
  }

  std::shared_ptr<Subscriber<int>> subscriber_;
  std::int64_t left_;
  std::int64_t demand_ = 0;
  Flaw flaw_;
  bool draining_ = false;
  bool done_ = false;
};

struct HandMadePublisher : Publisher<int> {
  HandMadePublisher(std::int64_t its_count, Flaw its_flaw) : count(its_count), flaw(its_flaw) {}

  void subscribe(std::shared_ptr<Subscriber<int>> subscriber) override {
    if (!subscriber && flaw == Flaw::accepts_null) return;
    if (!subscriber) throw std::invalid_argument("null");
    if (count == 0 && flaw == Flaw::skips_subscribe_if_empty) return subscriber->on_complete();
    subscriber->on_subscribe(std::make_shared<Countdown>(subscriber, count, flaw));
  }

  std::int64_t count;
  Flaw flaw;
};

struct HandMadeSubscriber : Subscriber<int> {
  explicit HandMadeSubscriber(Flaw its_flaw) : flaw(its_flaw) {}

  void on_subscribe(std::shared_ptr<Subscription> given) override {
    if (!given) throw std::invalid_argument("null");
    if (subscription && flaw != Flaw::keeps_second_subscription) return given->cancel();
    subscription = given;
    if (flaw != Flaw::never_requests) subscription->request(1);
  }
  void on_next(int /*item*/) override { subscription->request(1); }
  void on_error(std::exception_ptr error) override {
    if (!error && flaw != Flaw::accepts_null) throw std::invalid_argument("null");
    on_complete();
  }
  void on_complete() override {
    if (flaw == Flaw::cancels_at_the_end) subscription->cancel();
  }

  Flaw flaw;
  std::shared_ptr<Subscription> subscription;
};

std::string broken(const std::vector<testing::Rule>& rules) {
  std::string names;
  for (const testing::Rule& rule : rules) {
    try {
      in_order(rule.check);
    } catch (const testing::RuleBroken&) {
      names += rule.name + " ";
    }
  }
  return names;
}

std::string broken_by_publisher(Flaw flaw) {
  const auto make = [flaw](std::int64_t count) { return std::make_shared<HandMadePublisher>(count, flaw); };
  return broken(testing::publisher_rules(make, nullptr, {.max_items = flaw == Flaw::recurses ? 20 : 2000}));
}

std::string broken_by_subscriber(Flaw flaw) {
  const auto make = [flaw] { return std::make_shared<HandMadeSubscriber>(flaw); };
  return broken(testing::subscriber_rules(make, [](std::int64_t) { return 0; }));
}

TEST(Kit, PassesWhatIsRight) {
  EXPECT_EQ(broken_by_publisher(Flaw::none), "");
  EXPECT_EQ(broken_by_subscriber(Flaw::none), "");
}

TEST(Kit, FindsEachFlawOfAPublisher) {
  const std::pair<Flaw, const char*> flaws[] = {
      {Flaw::ignores_demand, "rule_1_01"},   {Flaw::never_completes, "rule_1_05"},
      {Flaw::keeps_subscriber, "rule_1_06"}, {Flaw::completes_twice, "rule_1_07"},
      {Flaw::ignores_cancel, "rule_1_08"},   {Flaw::skips_subscribe_if_empty, "rule_1_09"},
      {Flaw::accepts_null, "rule_1_09"},     {Flaw::recurses, "rule_3_03"},
      {Flaw::ignores_cancel, "rule_3_06"},   {Flaw::completes_on_cancel, "rule_3_07"},
      {Flaw::replaces_demand, "rule_3_08"},  {Flaw::accepts_zero, "rule_3_09"},
      {Flaw::ignores_cancel, "rule_3_12"},   {Flaw::keeps_subscriber, "rule_3_13"},
      {Flaw::wraps_demand, "rule_3_17"},
  };
  for (const auto& [flaw, rule] : flaws) EXPECT_PRED2(contains, broken_by_publisher(flaw), rule);
}

TEST(Kit, FindsAFailureThatIsPassedOffAsTheEnd) {
  const auto make = [](std::int64_t count = 0) {
    return std::make_shared<HandMadePublisher>(count, Flaw::none);
  };
  EXPECT_EQ(broken(testing::publisher_rules(make, make)), "rule_1_04_a_failure_is_signalled ");
}

TEST(Kit, FindsEachFlawOfASubscriber) {
  const std::pair<Flaw, const char*> flaws[] = {
      {Flaw::never_requests, "rule_2_01"},     {Flaw::cancels_at_the_end, "rule_2_03"},
      {Flaw::cancels_at_the_end, "rule_2_04"}, {Flaw::keeps_second_subscription, "rule_2_05"},
      {Flaw::accepts_null, "rule_2_13"},
  };
  for (const auto& [flaw, rule] : flaws) EXPECT_PRED2(contains, broken_by_subscriber(flaw), rule);
}

}  // namespace
}  // namespace weft::test
