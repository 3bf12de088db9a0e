#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include <weft/io/json.hpp>
#include <weft/runtime.hpp>

#include "support/harness.hpp"

namespace {

enum class Size { small, large };
BOOST_DESCRIBE_ENUM(Size, small, large)

struct Item {
  std::string name;
  std::uint8_t count = 1;
  std::optional<Size> size;
};
BOOST_DESCRIBE_STRUCT(Item, (), (name, count, size))

struct Entity {
  std::uint64_t id = 0;
};
BOOST_DESCRIBE_STRUCT(Entity, (), (id))

struct Order : Entity {
  std::vector<Item> items;
  std::map<int, std::vector<bool>> flags;
  std::array<double, 2> place{};
  std::tuple<float, std::string> pair;
  std::set<std::string> tags;
  weft::json::Value extra;
  std::chrono::seconds time_out{};

  static constexpr std::string_view json_key(std::string_view member) {
    return member == "time_out" ? "time \"out\"" : member;
  }
};
BOOST_DESCRIBE_STRUCT(Order, (Entity), (items, flags, place, pair, tags, extra, time_out))

struct Chain {
  std::unique_ptr<Chain> next;
};
BOOST_DESCRIBE_STRUCT(Chain, (), (next))

}  // namespace

template <>
struct weft::json::Convert<std::chrono::seconds> {
  static std::int64_t to(std::chrono::seconds time) { return time.count(); }
  static std::chrono::seconds from(std::int64_t count) {
    if (count < 0) throw std::invalid_argument("a time cannot be negative");
    return std::chrono::seconds(parse<int>(std::to_string(count)));
  }
};

namespace weft::test {
namespace {

static_assert(json::Document<Order> && json::Document<const std::vector<Item>&> &&
              json::Document<json::Object>);
static_assert(!json::Document<std::string> && !json::Document<Bytes> && !json::Document<int>);

template <class T>
std::string refusal(std::string_view text, const json::ParseOptions& options = {}) {
  return thrown_by([&] { json::parse<T>(text, options); });
}

TEST(JsonStruct, EveryKindOfFieldSurvivesARoundTrip) {
  const std::string text =
      R"({"id":18446744073709551615,"items":[{"name":"é\n","count":255,"size":"large"},)"
      R"({"name":"","count":0,"size":null}],"flags":{"-1":[true,false],"2":[]},"place":[-0.0,1e+300],)"
      R"("pair":[0.1,"x"],"tags":["a","b"],"extra":{"any":[1,"thing"]},"time \"out\"":5})";
  const auto order = json::parse<Order>(text);
  json::parse(R"(["the parser's buffers are used again"])");
  EXPECT_EQ(order.items[0].size, Size::large);
  EXPECT_EQ(order.time_out, 5s);
  EXPECT_EQ(json::write(order).view(), text);
  EXPECT_EQ(json::write(json::parse(text).as<Order>()).view(), text);
}

TEST(JsonStruct, KeysComeInAnyOrderAndUnknownOnesAreSkipped) {
  const std::string text = R"({"x":{"name":1},"count":2,"y":[[]],"n\u0061me":"a","z":1.5})";
  EXPECT_EQ(json::write(json::parse<Item>(text)).view(), R"({"name":"a","count":2,"size":null})");
  EXPECT_EQ(refusal<Item>(text, {.allow_unknown = false}),
            "json: line 1, column 6: x: there is no such field");
  EXPECT_EQ(refusal<Item>(R"({"count":1,"count":2})"),
            "json: line 1, column 20: count: the field stands twice");
}

TEST(JsonStruct, AMissingFieldIsAnErrorUnlessAllowed) {
  EXPECT_EQ(refusal<std::vector<Item>>(R"([{"name":"a"}])"),
            "json: line 1, column 2: [0].count: the field is missing");
  EXPECT_EQ(json::parse<Item>("{}", {.allow_missing = true}).count, 1);
}

TEST(JsonStruct, AnErrorGivesLineColumnPathAndReason) {
  try {
    json::parse<Order>(
        "\xEF\xBB\xBF{\"id\": 1, \"items\": [\r\n {\"name\": \"\\\"]\", \"count\": 1},\r\n"
        " {\"name\": \"éé\", \"count\": 256}]}");
    FAIL();
  } catch (const json::Error& error) {
    EXPECT_EQ(error.line(), 3U);
    EXPECT_EQ(error.column(), 26U);
    EXPECT_EQ(error.path(), "items[1].count");
    EXPECT_EQ(error.reason(), "expected an integer from 0 to 255");
  }
}

TEST(JsonStruct, EachMismatchNamesItsCause) {
  const std::map<std::string, std::string> cases{
      {"[]", "expected an object, found an array"},
      {R"({"id":-1})", "id: expected an integer from 0 to 18446744073709551615"},
      {R"({"id":18446744073709551616})", "id: expected an integer from 0 to"},
      {R"({"id":1.5})", "id: expected an integer, found a fraction"},
      {R"({"id":1e17})", "id: an integer this large must be written without"},
      {R"({"id":"1"})", "id: expected an integer, found a string"},
      {R"({"items":null})", "items: expected an array, found null"},
      {R"({"items":[{"size":"huge"}]})", R"(items[0].size: expected one of "small", "large")"},
      {R"({"flags":{"1\nx":[]}})", "flags.1?x: expected a key that is an integer"},
      {R"({"flags":{"1":[0]}})", "flags.1[0]: expected true or false, found a number"},
      {R"({"place":[1]})", "place: expected an array of length 2, found one of length 1"},
      {R"({"pair":[1e39,""]})", "pair[0]: the number is too large for a float"},
      {R"({"time \"out\"":-1})", "a time cannot be negative"},
  };
  for (const auto& [text, reason] : cases) EXPECT_PRED2(contains, refusal<Order>(text), reason);
}

TEST(JsonStruct, NumbersAreTakenHoweverTheyAreSpelled) {
  EXPECT_EQ(json::parse<std::vector<int>>("[1.0,1e3,-0,-2E0]"), (std::vector{1, 1000, 0, -2}));
  EXPECT_EQ(json::parse<std::vector<double>>("[1,100000000000000000000,1e-999]"),
            (std::vector{1., 1e20, 0.}));
  EXPECT_EQ(json::parse<std::int64_t>("-9223372036854775808"), INT64_MIN);
  EXPECT_PRED2(contains, refusal<std::int64_t>("-9223372036854775809"), "expected an integer from");
  constexpr float most = std::numeric_limits<float>::max();
  EXPECT_EQ(json::parse<float>(json::write(most)), most);
}

TEST(JsonStruct, WhatJsonCannotExpressIsRefusedWithItsPath) {
  Order order;
  order.place[1] = std::nan("");
  EXPECT_EQ(thrown_by([&] { json::write(order); }), "json: place[1]: JSON has no NaN");
  order.items.push_back({"a", 1, Size{7}});
  EXPECT_EQ(thrown_by([&] { json::write(order); }), "json: items[0].size: the enum's value has no name");
  EXPECT_THROW(json::write(HUGE_VAL), json::WriteError);
}

TEST(JsonStruct, TheDeepestNestingNeedsLittleOfAFibersStack) {
  run({.loops = 1, .stack_size = std::size_t{sanitized ? 128 : 32} * 1024}, [] {
    std::string text = "null";
    for (std::size_t i = 0; i < json::max_depth; ++i) text.insert(0, "{\"next\":") += '}';
    auto chain = json::parse<Chain>(text);
    EXPECT_EQ(json::write(chain).view(), text);
    auto again = json::parse(text).as<Chain>();
    EXPECT_EQ(json::write(json::parse(text)).view(), text);
    EXPECT_PRED2(contains, thrown_by([&] { json::write(std::tie(chain)); }), "deeper than 512");
    EXPECT_PRED2(contains, refusal<Chain>("{\"next\":" + text + "}"), "deeper than 512");
    for (Chain* each : {&chain, &again}) {
      while (each->next) each->next = std::move(each->next->next);
    }
  });
}

}  // namespace
}  // namespace weft::test
