// Finding, replacing and splitting with regular expressions.
#include <cstdlib>
#include <string>

#include <weft/io/regex.hpp>
#include <weft/runtime.hpp>

bool settings() {
  static const weft::Regex setting(R"((?P<key>\w+)=(?P<value>\d+))");
  const std::string text = "width=80, height=24";

  std::string keys;
  for (const weft::Match& match : setting.find_all(text)) keys += match["key"];
  std::string flipped = setting.replace(text, "${value} ${key}");  // 80 width, 24 height
  auto parts = weft::Regex(", *").split(text);                     // width=80 and height=24
  return keys == "widthheight" && flipped == "80 width, 24 height" && parts.at(1) == "height=24";
}

int main() { return weft::run(settings) ? EXIT_SUCCESS : EXIT_FAILURE; }
