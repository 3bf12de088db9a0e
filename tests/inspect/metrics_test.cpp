#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <thread>

#include <weft/metrics.hpp>

#include "support/harness.hpp"

namespace weft::test {
namespace {

using namespace metrics;

/// Series last as long as the process, so a test that is repeated needs new ones.
std::string fresh(const std::string& stem) {
  static int made = 0;
  return stem + std::to_string(++made);
}

Family family(const std::string& name) {
  const std::vector<Family> all = collect();
  return all.at(std::ranges::find(all, name, &Family::name) - all.begin());
}

TEST(Metrics, SeriesPastTheLimitShareOneAndLoseNoCount) {
  // In a process of its own, because series are never freed.
  const auto overflow = [] {
    for (int i = 0; i < 10'500; ++i) Counter("flood_total", "Counts.", {{"user", std::to_string(i)}}).add();
    Counter("flood_total", "Counts.", {{"user", "0"}}).add();
    const std::vector<Sample> samples = family("flood_total").samples;
    const bool right = samples.size() == 10'001 && samples[0].labels[0].name == "overflow" &&
                       samples[0].value == 500 && samples[1].value == 2;
    std::quick_exit(right ? 0 : 1);
  };
  EXPECT_EXIT(overflow(), ::testing::ExitedWithCode(0), "too many series");
}

TEST(Metrics, ThreadsLoseNoCount) {
  const std::string name = fresh("shared");
  const Counter counter(name + "_total", "Counts.");
  const Gauge gauge(name + "_level", "Rises.");
  const Histogram histogram(name, "Sorts.", {1, 2});
  gauge.set(-5);
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 4'000; ++i) {
          counter.add(2);
          gauge.add(0.5);
          histogram.observe(i % 4);
        }
      });
    }
  }
  histogram.observe(std::nan(""));
  histogram.observe(1500ms, 2);
  EXPECT_EQ(counter.value(), 32'000U);
  EXPECT_EQ(gauge.value(), 7'995);
  EXPECT_EQ(family(name).samples.at(0).value, 24'003);
  EXPECT_EQ(family(name).samples.at(0).buckets, (std::vector<std::uint64_t>{8'000, 4'002, 4'000}));
}

TEST(Metrics, ANameAndLabelsInAnyOrderAreOneSeries) {
  const std::string name = fresh("series");
  Counter(name, "Help.", {{"a", "1"}, {"b", "2"}}).add();
  Counter(name, "Help.", {{"b", "2"}, {"a", "1"}, {"c", ""}}).add();
  Counter(name, "Help.", {{"a", "2"}}).add(7);
  const Family found = family(name);
  ASSERT_EQ(found.samples.size(), 2U);
  EXPECT_EQ(found.samples[0].value, 2);
  EXPECT_EQ(found.samples[1].labels, (Labels{{"a", "2"}}));
}

TEST(Metrics, WhatPrometheusWouldRefuseIsRefused) {
  for (const char* name : {"", "1st", "two words", "a\nb", "é"})
    EXPECT_PRED2(contains, thrown_by([&] { Counter(name, "").add(); }), "needs a name of letters");
  for (const char* label : {"", "__a", "a=b", "le"})
    EXPECT_PRED2(contains, thrown_by([&] { Histogram("h", "", {}, {{label, "v"}}).observe(0); }), "label");
  EXPECT_PRED2(contains, thrown_by([] { Gauge("g", "", {{"a", "1"}, {"a", "2"}}).set(0); }), "two labels");
  EXPECT_PRED2(contains, thrown_by([] { Histogram("h", "", {1, 1}).observe(0); }), "finite and rise");
  EXPECT_PRED2(contains, thrown_by([] { Histogram("h", "", {INFINITY}).observe(0); }), "finite and rise");
  Histogram("taken", "Taken.", {1}).observe(0);
  EXPECT_PRED2(contains, thrown_by([] { Gauge("taken", "").set(0); }), "another kind");
  EXPECT_PRED2(contains, thrown_by([] { Histogram("taken", "", {2}).observe(0); }), "other bounds");
  EXPECT_PRED2(contains, thrown_by([] { Gauge("taken_sum", "").set(0); }), "clash");
}

}  // namespace
}  // namespace weft::test
