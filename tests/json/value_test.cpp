#include <bit>
#include <cmath>
#include <map>
#include <random>
#include <thread>

#include <weft/flow/sources.hpp>
#include <weft/io/json_lines.hpp>

#include "json/turns.hpp"
#include "support/harness.hpp"

namespace weft::test {
namespace {

using json::Array;
using json::Object;
using json::Value;

std::string refusal(std::string_view text) {
  return thrown_by([&] { json::parse(text); });
}

std::string nested(std::size_t depth, const std::string& core = "") {
  return std::string(depth, '[') + core + std::string(depth, ']');
}

Flow<Bytes> in_chunks(std::string_view text, std::size_t size) {
  return flow::range(std::size_t{0}, (text.size() + size - 1) / size).map([=](std::size_t i) {
    return Bytes(text.substr(i * size, size));
  });
}

Value random_value(std::mt19937_64& random, int depth) {
  switch (random() % (depth > 0 ? 9 : 7)) {
    case 0: return nullptr;
    case 1: return random() % 2 == 0;
    case 2: return random();
    case 3: return static_cast<std::int64_t>(random()) >> random() % 64;
    // Bits that look like the words of a tape.
    case 4: return static_cast<std::uint64_t>("\"ldu["[random() % 5]) << 56;
    case 5: {
      const auto number = std::bit_cast<double>(random());
      return std::isfinite(number) ? number : 0.5;
    }
    case 6: {
      constexpr std::array parts{"a", "plain text ", "\"", "\\", "\n", "\x01", "\x7F", "é", "€", "😀", "],"};
      std::string text;
      for (auto n = random() % 12; n > 0; --n) text += parts[random() % parts.size()];
      return text;
    }
    case 7: {
      Array items(random() % 6);
      for (Value& item : items) item = random_value(random, depth - 1);
      return items;
    }
    default: {
      Object members;
      for (auto n = random() % 6; n > 0; --n)
        members["k" + std::to_string(n)] = random_value(random, depth - 1);
      return members;
    }
  }
}

TEST(JsonValue, RandomValuesSurviveARoundTrip) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 3000; ++i) {
    const Value value = random_value(random, 4);
    const Bytes text = json::write(value);
    const Value back = json::parse(text);
    ASSERT_TRUE(back == value) << text.view();
    ASSERT_EQ(json::write(back).view(), text.view());
    ASSERT_EQ(json::write(json::parse(json::write(value, {.indent = 2}))).view(), text.view());
  }
}

TEST(JsonValue, DamagedTextIsReadOrRefusedWithItsPlace) {
  std::mt19937_64 random(2);
  constexpr std::string_view bytes = "\"\\[]{},:-+.eE0189 utn\x01\x80\xC3\xED\xF4";
  for (int i = 0; i < 4000; ++i) {
    std::string text(json::write(random_value(random, 2)));
    text.replace(random() % text.size(), random() % 3, random() % 2, bytes[random() % bytes.size()]);
    try {
      const Value value = json::parse(text);
      ASSERT_TRUE(json::to_value(value) == value) << text;
    } catch (const json::Error& error) {
      ASSERT_GT(error.line(), 0U) << text;
    }
  }
}

TEST(JsonValue, AStringIsReadBackEqualOrRefused) {
  const std::array<std::string_view, 9> parts{"plain", "é",    "€",    "😀",          "\"",
                                              "\n",    "\x7F", "\xC3", "\xED\xA0\x80"};
  std::mt19937_64 random(4);
  for (int i = 0; i < 3000; ++i) {
    std::string text;
    bool valid = true;
    for (auto count = random() % 24; count > 0; --count) {
      const std::size_t index = random() % (i % 2 == 0 ? 7 : parts.size());
      text += parts[index];
      valid = valid && index < 7;
    }
    ASSERT_EQ(json::parse<Bytes>(json::write(Bytes(text))).view(), text);
    if (valid) {
      ASSERT_EQ(json::parse<std::string>(json::write(text)), text);
    } else {
      ASSERT_THROW(json::write(text), json::WriteError);
    }
  }
  EXPECT_PRED2(contains, thrown_by([] { json::write(json::Object{{"name", std::string("caf\xE9")}}); }),
               "name: the string is not UTF-8");
}

TEST(JsonValue, AnExceptionsTextCanAlwaysBeWritten) {
  const std::runtime_error error("no such file: caf\xE9");
  EXPECT_EQ(json::write(json::Object{{"error", error.what()}}).view(), R"({"error":"no such file: caf�"})");
}

TEST(JsonValue, AnyBytesAreWrittenAsValidJsonOnRequest) {
  constexpr json::WriteOptions replacing{.replace_invalid_utf8 = true};
  std::mt19937_64 random(3);
  for (int i = 0; i < 3000; ++i) {
    std::string text(random() % 40, ' ');
    for (char& c : text) c = static_cast<char>(random() % 2 == 0 ? random() : 0x80 + random() % 64);
    ASSERT_EQ(json::parse(json::write(text, replacing)).kind(), json::Kind::string);
  }
  EXPECT_EQ(json::write(Bytes("a\xFF"), replacing).view(), R"("a�")");
  EXPECT_EQ(json::write(std::string("a\xFF\0\xED\xA0\x80é\xC3", 9), replacing).view(), R"("a�\u0000���é�")");
}

TEST(JsonValue, ASyntaxErrorSaysWhereAndWhy) {
  const std::map<std::string, std::string> cases{
      {"", "line 1, column 1: expected a value, but the text ends"},
      {"{\r\n \"é\": [1,\r\n  2,]}", "line 3, column 5: é[2]: expected a value, found ']'"},
      {"{'a':1}", "column 2: expected a key in double quotes, found '''"},
      {R"({"a" 1})", "column 6: expected ':', found '1'"},
      {"[1 2]", "column 4: expected ',' or ']', found '2'"},
      {"{} {}", "column 4: expected the end of the text, found '{'"},
      {"\"abc", "column 5: expected the closing '\"', but the text ends"},
      {"\"a\nb\"", "column 3: a line break"},
      {R"("\x")", "column 3: expected an escape"},
      {R"("\u12")", "column 6: expected four hexadecimal digits"},
      {R"("a\ud800")", "column 3: the escape is half of a surrogate pair"},
      {R"("\udc00")", "column 2: the escape is half of a surrogate pair"},
      {R"("\ud800\u0041")", "column 2: the escape is half of a surrogate pair"},
      {"\"caf\xE9\"", "column 5: the text is not UTF-8"},
      {"\xFF\xFE[", "UTF-16"},
      {"01", "leading zero"},
      {"1.", "expected a digit"},
      {"[1e999]", "column 2: [0]: the number is too large for a double"},
      {"NaN", "expected a value, found 'N'"},
      {std::string("1\0", 2), "found the byte 0x00"},
  };
  for (const auto& [text, reason] : cases) EXPECT_PRED2(contains, refusal(text), reason);
}

TEST(JsonValue, NestingStopsAt512) {
  for (const char* core : {"", "1"}) {
    EXPECT_EQ(json::write(json::parse(nested(512, core))).view(), nested(512, core));
    EXPECT_PRED2(contains, refusal(nested(513, core)), "column 513: ");
  }
  EXPECT_PRED2(contains, refusal(std::string(1'000'000, '[')), "the nesting is deeper than 512");
  Value value;
  for (int i = 0; i < 512; ++i) value = Array(1, value);
  EXPECT_EQ(json::write(value).view(), nested(512, "null"));
  EXPECT_THROW(value = Array(1, value), json::WriteError);
}

TEST(JsonValue, PartsOutliveTheWholeAndNameTheirPath) {
  const Value users = json::parse(R"({"users":[{"name":"a","age":1,"age":2}],"none":null})")["users"];
  json::parse(R"({"the parser's buffers are used again":1})");
  EXPECT_EQ(users[0]["name"].as<std::string_view>(), "a");
  EXPECT_EQ(users[0]["age"].as<int>(), 2);
  EXPECT_FALSE(users[0].contains("x"));
  EXPECT_EQ(thrown_by([&] { users[0]["x"]; }), "json: users[0].x: the field is missing");
  EXPECT_EQ(thrown_by([&] { users[1]; }), "json: users: there is no item 1 in an array of length 1");
  EXPECT_EQ(thrown_by([&] { users["x"]; }), "json: users: expected an object, found an array");
  EXPECT_EQ(thrown_by([&] { users[0]["name"].as<int>(); }),
            "json: users[0].name: expected an integer, found a string");
  EXPECT_THROW(Value().size(), json::Error);
  EXPECT_THROW(Value()[0], json::Error);
  EXPECT_EQ(Value().as<std::optional<int>>(), std::nullopt);
}

TEST(JsonValue, AnEditLeavesTheOriginalAlone) {
  const Value original = json::parse(R"({"b":1,"a":[2],"c":3})");
  Object edited = original.members();
  edited["b"] = "one";
  edited["d"] = Array{true, 1.0, Object{}};
  EXPECT_TRUE(edited.erase("c"));
  EXPECT_EQ(json::write(edited).view(), R"({"b":"one","a":[2],"d":[true,1.0,{}]})");
  EXPECT_EQ(json::write(edited["d"], {.indent = 1}).view(), "[\n true,\n 1.0,\n {}\n]");
  EXPECT_TRUE(original == Value(Object{{"c", 3.0}, {"b", 1}, {"a", Array{2}}}));
  EXPECT_FALSE(original == Value(edited));
  EXPECT_FALSE(Value(UINT64_MAX) == Value(-1));
  EXPECT_EQ(Value(Array{1, 2}).as<std::vector<int>>(), (std::vector{1, 2}));
  EXPECT_EQ(Value(Array{1, "two"}).as<Array>()[1].as<std::string>(), "two");
}

TEST(JsonValue, ThreadsLookIntoLargeContainersAtOnce) {
  constexpr int count = 20'000;
  std::map<std::string, int> by_key;
  std::vector<int> by_position(count);
  for (int i = 0; i < count; ++i) by_position[i] = by_key[std::to_string(i)] = i;
  const Value both = json::to_value(std::tie(by_key, by_position));
  const auto look = [&] {
    for (int i = 0; i < count; ++i) ASSERT_TRUE(both[0][std::to_string(i)] == i && both[1][i] == i);
    EXPECT_FALSE(both[0].contains("x"));
    EXPECT_THROW(both[1][count], json::Error);
  };
  const std::jthread other(look);
  look();
}

TEST(JsonValue, NeverWaitsAtAnySizeOrDepth) {
  const std::vector<std::string> many(120'000, "some text");
  const std::string long_string(200'000, 'x');
  in_order([&] {
    EXPECT_FALSE(counts_as_wait([&] {
      const Bytes text = json::write(many);
      const Value parsed = json::parse(text);
      EXPECT_TRUE(parsed.as<std::vector<std::string>>() == many);
      EXPECT_EQ(parsed.items().size(), many.size());
      EXPECT_TRUE(parsed[100] == "some text");
      EXPECT_TRUE(json::write(parsed) == text);
      EXPECT_TRUE(json::parse(json::write(parsed, {.indent = 1})) == parsed);
      EXPECT_EQ(json::write(json::to_value(std::tie(long_string))).size(), 200'004U);
      EXPECT_EQ(json::write(json::parse(nested(512)).as<Array>()).view(), nested(512));
      EXPECT_THROW(json::write(std::tuple(many, NAN)), json::WriteError);
    }));
  });
}

TEST(JsonValue, TheOffloadedFormsAlwaysCountAsWaitsAndLeaveTheLoopForLargeWork) {
  const std::vector<std::string> many(20'000, "some text");
  const std::string long_string(200'000, 'x');
  const Bytes text = json::write(many);
  const Value parsed = json::parse(text);
  const Value one = json::to_value(std::tie(long_string));
  in_order([] {
    EXPECT_TRUE(counts_as_wait([] { json::parse_offloaded("1"); }));
    EXPECT_TRUE(counts_as_wait([] { json::write_offloaded(1); }));
  });
  EXPECT_FALSE(leaves_loop([] { json::write_offloaded(json::parse_offloaded<std::vector<int>>("[1,2]")); }));
  EXPECT_TRUE(leaves_loop([&] { EXPECT_EQ(json::parse_offloaded(text).size(), many.size()); }));
  EXPECT_TRUE(leaves_loop([&] { EXPECT_TRUE(json::write_offloaded(many) == text); }));
  EXPECT_TRUE(leaves_loop([&] { EXPECT_TRUE(json::write_offloaded(parsed) == text); }));
  EXPECT_TRUE(leaves_loop([&] { EXPECT_EQ(json::write_offloaded(long_string).size(), 200'002U); }));
  EXPECT_TRUE(leaves_loop([&] { EXPECT_EQ(json::write_offloaded(one).size(), 200'004U); }));
  EXPECT_TRUE(leaves_loop(
      [&] { EXPECT_EQ(json::write_lines(json::parse_lines(in_chunks(text, text.size()))).count(), 1U); }));
}

TEST(JsonValue, LongNumbersKeepEveryDigit) {
  for (const std::string number : {"12345678901234567.89", "-0.10000000000000000001", "18446744073709551616",
                                   "9007199254740993e0", "1E-999", "1.2345e-322"}) {
    EXPECT_EQ(json::write(json::parse(number)).view(), number);
    // A text is copied, is searched for doubles first, or is taken from a parser of its own.
    for (const std::size_t size : {0, 100'000, 1'100'000}) {
      std::string text = R"([1,"2 \"3",)";
      text.append(number).append(R"(,0.5,{"4":)").append(number).append(R"(},")").append(size, 'x') += "\"]";
      const Value value = json::parse(std::string(text));
      json::parse(std::string(text.size(), ' ') + "0");
      EXPECT_EQ(json::write(Array{value[4]["4"], value[3]}).view(), '[' + number + ",0.5]");
      EXPECT_TRUE(json::write(value) == text);
    }
  }
}

TEST(JsonValue, AFloatKeepsItsOwnDigits) {
  EXPECT_EQ(json::write(Object{{"level", 12.1F}}).view(), R"({"level":12.1})");
  // The double that is nearest to the second lies halfway between two floats.
  for (const float number : {12.1F, 7.038531e-26F, 3.4028235e38F, 1e-45F}) {
    EXPECT_EQ(Value(number).as<float>(), number);
    EXPECT_EQ(json::parse<float>(json::write(number)), number);
  }
}

TEST(JsonValue, ALargeDocumentLeavesNoBuffersBehind) {
  const std::string text = "[\"" + std::string(std::size_t{sanitized ? 2 : 40} << 20, 'x') + "\",1]";
  const std::size_t before = resident_bytes();
  EXPECT_TRUE(json::write(json::parse(text)) == text);
  EXPECT_TRUE(sanitized || resident_bytes() < before + text.size() / 4);
}

TEST(JsonLines, ValuesPassBothWaysHoweverTheBytesAreCut) {
  in_order([] {
    constexpr std::string_view text = "\xEF\xBB\xBF{\"a\": \"x\\ny\"}\r\n\r\n \n[1]\n2";
    for (std::size_t size = 1; size <= text.size(); ++size) {
      std::string out;
      json::write_lines(json::parse_lines(in_chunks(text, size))).for_each([&](const Bytes& line) {
        out += line;
      });
      EXPECT_EQ(out, "{\"a\":\"x\\ny\"}\n[1]\n2\n");
    }
  });
}

TEST(JsonLines, AnErrorGivesTheLineInEachRun) {
  in_order([] {
    const auto failure = [](const auto& values) {
      return thrown_by([&] { values.for_each([](const auto&) {}); });
    };
    const auto lists = json::parse_lines<std::vector<int>>(in_chunks("[1]\n\n[2,null]\n", 3));
    for (int i = 0; i < 2; ++i) {
      EXPECT_EQ(failure(lists), "json: line 3, column 4: [1]: expected an integer, found null");
    }
    EXPECT_PRED2(contains, failure(json::parse_lines(in_chunks("1\n[2", 3))), "line 2, column 3");
    EXPECT_PRED2(contains, failure(json::parse_lines(in_chunks("[\n  1\n]\n", 3))), "pretty-printed");
    EXPECT_PRED2(contains, failure(json::parse_lines(in_chunks("{}\r{}\r", 3))), "needs LF or CRLF");
    EXPECT_PRED2(contains, failure(json::parse_lines(in_chunks("1\n123456", 3), {.max_line = 4})),
                 "line 2 is longer");
  });
}

}  // namespace
}  // namespace weft::test
