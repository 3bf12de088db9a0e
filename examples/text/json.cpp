// JSON as structs, as values and as lines.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <weft/flow/sources.hpp>
#include <weft/io/json.hpp>
#include <weft/io/json_lines.hpp>
#include <weft/runtime.hpp>

namespace json = weft::json;

enum class Size { small, large };
BOOST_DESCRIBE_ENUM(Size, small, large)

struct Item {
  std::string name;
  std::uint8_t count;
  std::optional<Size> size;
};
BOOST_DESCRIBE_STRUCT(Item, (), (name, count, size))

struct Cache {
  std::chrono::seconds max_age;
  std::filesystem::path folder;

  static constexpr std::string_view json_key(std::string_view member) {
    return member == "max_age" ? "max-age" : member;
  }
};
BOOST_DESCRIBE_STRUCT(Cache, (), (max_age, folder))

template <>
struct weft::json::Convert<std::filesystem::path> {
  static std::string to(const std::filesystem::path& path) { return path.string(); }
  static std::filesystem::path from(const std::string& text) { return text; }
};

bool structs() {
  auto item = json::parse<Item>(R"({"name": "tea", "count": 2})");
  item.size = Size::large;
  weft::Bytes text = json::write(item);  // {"name":"tea","count":2,"size":"large"}
  return text == R"({"name":"tea","count":2,"size":"large"})" &&
         json::parse<Cache>(R"({"max-age": 60, "folder": "cache"})").max_age == std::chrono::minutes(1);
}

bool values() {
  json::Value order = json::parse(R"({"id": 7, "items": [{"name": "tea"}]})");
  auto name = order["items"][0]["name"].as<std::string>();

  json::Object edited = order.members();
  edited["paid"] = json::Object{{"by", "card"}, {"parts", json::Array{5, 2.5}}};
  edited.erase("items");
  weft::Bytes text = json::write(edited);  // {"id":7,"paid":{"by":"card","parts":[5,2.5]}}
  return name == "tea" && text == R"({"id":7,"paid":{"by":"card","parts":[5,2.5]}})";
}

bool errors() {
  try {
    json::parse<std::vector<Item>>(R"([{"name": "tea", "count": 300}])");
  } catch (const json::Error& error) {
    std::puts(error.what());  // json: line 1, column 27: [0].count: expected an integer from 0 to 255
    return error.path() == "[0].count" && error.column() == 27;
  }
  return false;
}

weft::Flow<weft::Bytes> in_stock(const weft::Flow<weft::Bytes>& chunks) {
  auto items = json::parse_lines<Item>(chunks);
  return json::write_lines(items.filter([](const Item& item) { return item.count > 0; }));
}

bool lines() {
  const std::vector chunks{weft::Bytes("{\"name\":\"a\",\"count\":0}\r\n{\"name\""),
                           weft::Bytes(":\"b\",\"count\":1}")};
  std::string text;
  in_stock(weft::flow::from(chunks)).for_each([&](const weft::Bytes& line) { text += line; });
  return text == "{\"name\":\"b\",\"count\":1,\"size\":null}\n";
}

int main() {
  return weft::run([] { return structs() && values() && errors() && lines(); }) ? EXIT_SUCCESS : EXIT_FAILURE;
}
