#include <map>

#include <weft/io/regex.hpp>

#include "json/turns.hpp"
#include "support/harness.hpp"

namespace weft::test {
namespace {

using Parts = std::vector<std::string_view>;

TEST(Regex, MatchTakesTheWholeTextAndSearchAnyPart) {
  const Regex digits(R"(\d+)");
  EXPECT_FALSE(digits.match("a12"));
  EXPECT_EQ(digits.match("12")->text(), "12");
  EXPECT_EQ(Regex("a|ab").match("ab")->text(), "ab");
  EXPECT_TRUE(digits.test("a12"));
  EXPECT_FALSE(digits.test("a"));
  EXPECT_EQ(digits.search("a12 34", 3)->position(), 4U);
  EXPECT_FALSE(digits.search("1", 2));
  EXPECT_FALSE(Regex("^b").search("ab", 1));
  EXPECT_EQ(Regex("(a*)").match(std::string_view())->group(1), "");
}

TEST(Regex, GroupsGoByNumberAndNameAndOutliveTheRegex) {
  const Match match = *Regex(R"((?P<key>\w+)=(?P<value>\w+)?())").search("é a=");
  EXPECT_EQ(match.position(), 3U);
  EXPECT_EQ(match[0], "a=");
  EXPECT_EQ(match["key"], "a");
  EXPECT_EQ(match["value"], "");
  EXPECT_EQ(match.group(2), std::nullopt);
  EXPECT_EQ(match.group(3), "");
  EXPECT_THROW(match[4], std::out_of_range);
  EXPECT_EQ(thrown_by([&] { match["other"]; }), "regex: there is no group named other");
  EXPECT_EQ((*Regex("(a)(b)(c)(d)(e)(f)(g)(h)(i)(j)").match("abcdefghij"))[10], "j");
}

TEST(Regex, OptionsChangeCaseLinesAndDots) {
  EXPECT_TRUE(Regex("É", {.ignore_case = true}).test("é"));
  EXPECT_FALSE(Regex("^b$").test("a\nb\n"));
  EXPECT_TRUE(Regex("x|^b$", {.multiline = true}).test("a\nb\n"));
  EXPECT_FALSE(Regex("a.b").test("a\nb"));
  EXPECT_TRUE(Regex("a.b", {.dot_all = true}).test("a\nb"));
}

TEST(Regex, ReplaceFillsInGroups) {
  const Regex pair(R"((?P<key>\w)=(\w)?)");
  EXPECT_EQ(pair.replace("a=1, b=.", R"($2:${key}${1}0$$\[$0])"), R"(1:aa0$\[a=1], :bb0$\[b=].)");
  EXPECT_EQ(pair.replace("a=1 b=2", "x", 1), "x b=2");
  EXPECT_EQ(pair.replace("a=1", "x", 0), "a=1");
  EXPECT_EQ(pair.replace("a=1 b=2.", [](const Match& m) { return "$" + std::string(m[2]); }), "$1 $2.");
  for (const char* bad : {"$", "$x", "${key", "${}", "$3", "${other}", "$99999999999999999999999"}) {
    EXPECT_THROW(pair.replace("no match", bad), RegexError) << bad;
  }
}

TEST(Regex, AnEmptyMatchNeverCutsACharacter) {
  EXPECT_EQ(Regex("x*").replace("éx😀", "-"), "-é--😀-");
  EXPECT_EQ(Regex(R"(\B)").replace("aéa", "-"), "aéa");
  EXPECT_EQ(Regex("").replace({}, "-"), "-");
  EXPECT_EQ(Regex("").split("aé😀"), (Parts{"a", "é", "😀"}));
}

TEST(Regex, SplitKeepsEmptyParts) {
  EXPECT_EQ(Regex(", *").split(",a, b,,"), (Parts{"", "a", "b", "", ""}));
  EXPECT_EQ(Regex(" *").split("a bc"), (Parts{"a", "b", "c"}));
  EXPECT_EQ(Regex(",").split(""), (Parts{""}));
}

TEST(Regex, EscapedTextMatchesOnlyItself) {
  std::string text = "é";
  for (int c = 0; c < 128; ++c) text += static_cast<char>(c);
  EXPECT_TRUE(Regex(Regex::escape(text)).match(text));
  EXPECT_FALSE(Regex(Regex::escape("a.c")).test("abc"));
}

TEST(Regex, ABadPatternNamesItsCause) {
  const std::map<std::string, std::string> cases{
      {"(a", "missing ): (a"},          {"[z-a]", "invalid character class range: z-a"},
      {"a**", "bad repetition"},        {"a(?=b)", "no lookahead"},
      {"(?<!a)b", "lookbehind"},        {R"((a)\1)", "no backreferences"},
      {"\xFF", "invalid UTF-8"},        {"(?P<a>x)(?P<a>y)", "two groups are named a"},
      {"a{1001}", "invalid repetition"}};
  for (const auto& each : cases) EXPECT_PRED2(contains, thrown_by([&] { Regex{each.first}; }), each.second);
}

TEST(Regex, NeverWaitsAtAnySize) {
  const Regex explosive("(a+)+b");
  const std::string large = std::string(100'000, 'a') + " ab";
  in_order([&] {
    EXPECT_FALSE(counts_as_wait([&] {
      EXPECT_FALSE(explosive.test(large.substr(0, 100)));
      EXPECT_TRUE(explosive.test(large));
      EXPECT_FALSE(explosive.match(large));
      EXPECT_EQ(explosive.search(large)->position(), 100'001U);
      EXPECT_EQ(explosive.find_all(large).size(), 1U);
      EXPECT_EQ(explosive.split(large).size(), 2U);
      EXPECT_TRUE(explosive.replace(large, "x").ends_with("a x"));
      EXPECT_TRUE(explosive.replace(large, [](const Match&) { return std::string("y"); }).ends_with("a y"));
    }));
  });
}

TEST(Regex, LongAndShortSearchesRunAtOnceAndAgree) {
  const Regex tag("^(?P<name>é).(b)$", {.ignore_case = true, .multiline = true, .dot_all = true});
  const std::string large = std::string(50'000, 'x') + "\nÉ\nB\n";
  const auto look = [&](std::string_view text) {
    for (int i = 0; i < 10; ++i) EXPECT_EQ(tag.find_all(text).at(0)["name"], "É");
  };
  run({.loops = 1, .offload_threads = 2}, [&] {
    scope([&](Scope& tasks) {
      for (const std::size_t start : {0, 0, 49'990})
        tasks.spawn([&, start] { offload([&] { look(std::string_view(large).substr(start)); }); });
    });
  });
}

TEST(Regex, ATimeoutEndsAQuadraticScanInAJob) {
  run({.loops = 1}, [] {
    const std::string text(1'000'000, 'a');
    EXPECT_THROW(with_timeout(20ms, [&] { offload([&] { Regex("a*b|a").find_all(text); }); }), TimedOut);
  });
}

}  // namespace
}  // namespace weft::test
