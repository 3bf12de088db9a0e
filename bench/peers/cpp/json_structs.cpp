// The twin of bench/json/json.cpp for structs. Usage: json_structs SHAPE OPERATION FILE SECONDS
//
// parse-struct is simdjson's On-Demand parser, and write-struct is RapidJSON's Writer. Neither makes a tree
// of the document, and both keep their buffers between calls.
#ifdef __SSE4_2__
#define RAPIDJSON_SSE42
#endif
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>
#include <simdjson.h>

#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include <boost/mp11/algorithm.hpp>

#include "../../json/documents.hpp"
#include "../../timing.hpp"

namespace {

namespace ondemand = simdjson::ondemand;
using Writer = rapidjson::Writer<rapidjson::StringBuffer>;

template <class T>
using Members = boost::describe::describe_members<T, boost::describe::mod_public>;

template <class T>
void read(ondemand::value value, T& into) {
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, double>) {
    into = T(value);
  } else if constexpr (std::is_integral_v<T>) {
    into = static_cast<T>(std::int64_t(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    into.append(std::string_view(value));
  } else if constexpr (boost::describe::has_describe_members<T>::value) {
    ondemand::object object = value.get_object();
    boost::mp11::mp_for_each<Members<T>>(
        [&](auto member) { read(object[member.name], into.*member.pointer); });
  } else if constexpr (requires { into.emplace_back(); }) {
    if constexpr (std::is_same_v<typename T::value_type, std::string>) into.reserve(4);
    for (auto item : value.get_array()) read(item.value(), into.emplace_back());
  } else {
    std::size_t index = 0;
    for (auto item : value.get_array()) read(item.value(), into.at(index++));
  }
}

template <class T>
void write(Writer& writer, const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    writer.Bool(value);
  } else if constexpr (std::is_same_v<T, double>) {
    writer.Double(value);
  } else if constexpr (std::is_integral_v<T>) {
    writer.Int64(value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    writer.String(value.data(), value.size());
  } else if constexpr (boost::describe::has_describe_members<T>::value) {
    writer.StartObject();
    boost::mp11::mp_for_each<Members<T>>([&](auto member) {
      writer.Key(member.name, std::string_view(member.name).size());
      write(writer, value.*member.pointer);
    });
    writer.EndObject();
  } else {
    writer.StartArray();
    for (const auto& item : value) write(writer, item);
    writer.EndArray();
  }
}

std::string canonical(const simdjson::padded_string& text) {
  simdjson::dom::parser parser;
  return simdjson::minify(parser.parse(text).value());
}

template <class T>
void time_json(std::string_view operation, const simdjson::padded_string& text, double seconds) {
  ondemand::parser parser;
  const auto parsed = [&] {
    T value;
    ondemand::document document = parser.iterate(text);
    read(document.get_value(), value);
    return value;
  };
  rapidjson::StringBuffer buffer;
  Writer writer;
  const auto written = [&](const T& value) {
    buffer.Clear();
    writer.Reset(buffer);
    write(writer, value);
    return std::string_view(buffer.GetString(), buffer.GetSize());
  };
  if (operation == "parse-struct") report(seconds, [&] { return parsed().size(); });
  const T value = parsed();
  if (operation == "write-struct") report(seconds, [&] { return written(value).empty() ? 0 : value.size(); });
  if (canonical(written(value)) != canonical(text))
    throw std::runtime_error("the round trip changed the data");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const simdjson::padded_string text = simdjson::padded_string::load(argv[3]);
  const bool known = with_document_type(
      argv[1], [&]<class T>(std::type_identity<T>) { time_json<T>(argv[2], text, std::stod(argv[4])); });
  return known ? 0 : 2;
}
