// Optionals that hold a null, variants, times, and what `lossless` adds.
#include <map>
#include <memory>
#include <random>

#include <weft/io/json.hpp>

#include "support/harness.hpp"

namespace weft::test {
namespace {

namespace chrono = std::chrono;

struct Patch {
  std::optional<std::optional<std::string>> note = "default";
  std::optional<json::Value> extra;

  bool operator==(const Patch&) const = default;
};
BOOST_DESCRIBE_STRUCT(Patch, (), (note, extra))

struct Circle {
  int radius = 0;
  bool operator==(const Circle&) const = default;
};
BOOST_DESCRIBE_STRUCT(Circle, (), (radius))

struct Ring {
  static constexpr std::string_view json_name = "ring";
  int radius = 0;
  bool operator==(const Ring&) const = default;
};
BOOST_DESCRIBE_STRUCT(Ring, (), (radius))

struct Animal {
  virtual ~Animal() = default;
  int legs = 4;
};
BOOST_DESCRIBE_STRUCT(Animal, (), (legs))
struct Dog : Animal {};

using Anything = std::variant<std::monostate, bool, int, double, Bytes, std::vector<int>, Circle, Ring>;

static_assert(!json::detail::Alternatives<std::variant<int, long>>::distinct());
static_assert(!json::detail::Alternatives<std::variant<Circle, std::map<std::string, int>>>::distinct());

constexpr json::WriteOptions lossless{.lossless = true};

template <class T>
void expect_both_ways(const T& value, std::string_view text) {
  EXPECT_EQ(json::write(value, lossless).view(), text);
  EXPECT_TRUE(json::parse<T>(text, {.allow_unknown = false}) == value) << text;
}

template <class T>
std::string why_not(std::string_view text) {
  return thrown_by([&] { json::parse<T>(text); });
}

TEST(JsonTypes, ANestedOptionalTellsNullFromAbsent) {
  expect_both_ways(Patch{std::nullopt, std::nullopt}, "{}");
  expect_both_ways(Patch{std::make_optional(std::optional<std::string>()), json::Value()},
                   R"({"note":null,"extra":null})");
  expect_both_ways(Patch{"a", 1}, R"({"note":"a","extra":1})");
  EXPECT_FALSE(json::parse<Patch>(R"({"note":null})", {.null_is_absent = true}).note.has_value());
}

TEST(JsonTypes, AVariantComesBackAsTheSameAlternative) {
  expect_both_ways(
      std::vector<Anything>{{}, true, 1, 1.0, Bytes("a"), Bytes("\xFF"), std::vector{1}, Circle{2}, Ring{2}},
      R"([null,true,1,1.0,"a",{"base64":"/w=="},[1],{"type":"Circle","radius":2},{"type":"ring","radius":2}])");
  expect_both_ways(std::variant<std::string, Circle>(Circle{1}), R"({"radius":1})");
  EXPECT_TRUE(json::parse<Anything>(R"({"radius":3,"type":"ring"})") == Anything(Ring{3}));
  EXPECT_EQ(std::get<double>(json::parse<std::variant<std::string, double>>("2")), 2);
}

TEST(JsonTypes, AVariantSaysWhatItTakes) {
  EXPECT_PRED2(contains, (why_not<std::variant<int, std::string>>("[]")),
               "expected an integer or a string, found an array");
  EXPECT_PRED2(contains, why_not<Anything>("{}"), "type: the field is missing");
  EXPECT_PRED2(contains, why_not<Anything>(R"({"type":""})"), R"(type: expected one of "Circle", "ring")");
  EXPECT_PRED2(contains, why_not<Anything>(R"({"type":"ring","type":"Circle"})"), "stands twice");
  EXPECT_PRED2(contains, why_not<Anything>(R"({"type":"ring"})"), "radius: the field is missing");
}

TEST(JsonTypes, TimesAreWrittenAsInRfc3339) {
  constexpr chrono::year_month_day leap_day = chrono::year(2024) / 2 / 29;
  constexpr auto noon = chrono::sys_days(leap_day) + 12h;
  expect_both_ways(1500ms, "1500");
  expect_both_ways(chrono::duration<double>(0.5), "0.5");
  expect_both_ways(std::map<chrono::year_month_day, chrono::sys_days>{{leap_day, {}}},
                   R"({"2024-02-29":"1970-01-01"})");
  expect_both_ways(noon, R"("2024-02-29T12:00:00Z")");
  expect_both_ways(noon + 120'000'000ns, R"("2024-02-29T12:00:00.120Z")");
  expect_both_ways(chrono::sys_time<chrono::nanoseconds>::min(), R"("1677-09-21T00:12:43.145224192Z")");
  for (const char* text : {R"("2024-02-29t13:30:00.000+01:30")", R"("2024-02-28 23:59:60-12:00")"}) {
    EXPECT_TRUE(json::parse<chrono::sys_seconds>(text) == noon) << text;
  }
  std::mt19937_64 random(4);
  for (int i = 0; i < 2000; ++i) {
    const chrono::sys_time<chrono::nanoseconds> time{
        chrono::nanoseconds(static_cast<std::int64_t>(random()))};
    ASSERT_TRUE(json::parse<chrono::sys_time<chrono::nanoseconds>>(json::write(time)) == time);
  }
}

TEST(JsonTypes, ATimeThatDoesNotFitIsRefused) {
  const std::map<std::string, std::string> cases{
      {"2023-02-29T00:00:00Z", "no such day"},       {"2024-01-01T00:00:00", "expected a time such as"},
      {"2024-01-01T24:00:00Z", "expected a time"},   {"2024-01-01T00:00:00.Z", "expected a time"},
      {"2024-01-01T00:00:00Z ", "expected a time"},  {"2024-01-01T00:00:00.0000000001Z", "more precise"},
      {"9999-01-01T00:00:00Z", "out of its type's"}, {"", "expected a time"}};
  for (const auto& [text, reason] : cases) {
    EXPECT_PRED2(contains, why_not<chrono::sys_time<chrono::nanoseconds>>('"' + text + '"'), reason);
  }
  EXPECT_PRED2(contains, why_not<chrono::sys_seconds>(R"("2024-01-01T00:00:00.5Z")"), "more precise");
  EXPECT_THROW(json::write(chrono::sys_seconds::max()), json::WriteError);
  EXPECT_THROW(json::write(chrono::year(2023) / 2 / 29), json::WriteError);
}

TEST(JsonTypes, LosslessWritingKeepsAValueOrRefusesIt) {
  std::mt19937_64 random(5);
  for (int i = 0; i < 2000; ++i) {
    std::string data(random() % 40, ' ');
    for (char& byte : data) byte = static_cast<char>(random() % (i % 2 == 0 ? 128 : 256));
    ASSERT_EQ(json::parse<Bytes>(json::write(Bytes(data), lossless)).view(), data);
  }
  const auto refusal = [](const auto& value) { return thrown_by([&] { json::write(value, lossless); }); };
  EXPECT_PRED2(contains, refusal(Patch{"caf\xE9", {}}), "note: the string is not UTF-8");
  EXPECT_PRED2(contains, refusal(json::Object{{"\xFF", 1}}), "not UTF-8");
  EXPECT_PRED2(contains, refusal(std::vector{std::make_optional(std::optional<int>())}),
               "[0]: it holds a null");
  EXPECT_PRED2(contains, refusal(std::shared_ptr<Animal>(std::make_shared<Dog>())), "derived class");
  EXPECT_PRED2(contains, why_not<Bytes>(R"({"base64":"!"})"), "does not belong");
}

}  // namespace
}  // namespace weft::test
