#include "mismatch.hpp"

#include <algorithm>
#include <cmath>

#include <weft/io/encoding.hpp>

#include <weft/io/detail/utf8.hpp>
#include "document.hpp"
#include "numbers.hpp"

namespace weft::json {
namespace {

std::string describe(const std::string& reason, const std::string& path, std::size_t line,
                     std::size_t column) {
  std::string text = "json: ";
  if (line > 0) text += "line " + std::to_string(line) + ", column " + std::to_string(column) + ": ";
  if (!path.empty()) text += path + ": ";
  return text + reason;
}

}  // namespace

Error::Error(std::string reason, std::string path, std::size_t line, std::size_t column)
    : std::runtime_error(describe(reason, path, line, column)),
      reason_(std::move(reason)),
      path_(std::move(path)),
      line_(line),
      column_(column) {}

namespace detail {
namespace {

std::string_view kind_name(TapeNode node) {
  switch (node.tag()) {
    case Tag::null: return "null";
    case Tag::yes: return "true";
    case Tag::no: return "false";
    case Tag::string: return "a string";
    case Tag::array: return "an array";
    case Tag::object: return "an object";
    default: return "a number";
  }
}

bool is_binary(TapeNode node) {
  return node.tag() == Tag::object && node.count() == 1 && node.inner().text() == binary_key;
}

/// The shape that `node` has, and another that takes it too.
std::array<unsigned, 2> shapes_taking(TapeNode node) {
  switch (node.tag()) {
    case Tag::null: return {Shape::null};
    case Tag::yes:
    case Tag::no: return {Shape::boolean};
    case Tag::string: return {Shape::string};
    case Tag::array: return {Shape::array};
    case Tag::object: return {is_binary(node) ? Shape::binary : Shape::object, Shape::object};
    case Tag::real: return {Shape::real, Shape::integer};
    default: return {Shape::integer, Shape::real};
  }
}

std::size_t choose_by_tag(TapeNode object, std::span<const std::string_view> tags) {
  std::optional<TapeNode> tag;
  for (TapeNode key = object.inner(); !key.is_end(); key = key.inner().next()) {
    if (key.text() == tag_key && std::exchange(tag, key.inner()))
      refuse(key.inner(), "the field stands twice");
  }
  if (!tag) refuse_missing(object, tag_key);
  const auto found = std::ranges::find(tags, read_string(*tag));
  if (found == tags.end() || found->empty()) refuse_name(*tag, tags);
  return found - tags.begin();
}

}  // namespace

// A key is the sender's text, and an error's may go into a log: so it is cut short, and has no control bytes.
void append_key(std::string& path, std::string_view key) {
  constexpr std::size_t longest = 64;
  if (!path.empty()) path += '.';
  if (key.empty()) path += "\"\"";
  for (const std::size_t end = path.size() + longest; !key.empty() && path.size() < end;) {
    const std::size_t length = io::character_length(key);
    const bool shown = length > 1 || (length == 1 && key[0] >= ' ' && key[0] <= '~');
    path += shown ? key.substr(0, length) : "?";
    key.remove_prefix(std::max<std::size_t>(length, 1));
  }
  if (!key.empty()) path += "...";
}

void append_index(std::string& path, std::size_t index) { path += '[' + std::to_string(index) + ']'; }

std::string Mismatch::path() const {
  std::string text;
  for (TapeNode at{node.tape, node.tape->words + 1}; at.word < node.word;) {
    const bool keyed = at.tag() == Tag::object;
    const auto value_of = [&](TapeNode entry) { return keyed ? entry.inner() : entry; };
    TapeNode entry = at.inner();
    std::size_t index = 0;
    for (; value_of(entry).next().word <= node.word; ++index) entry = value_of(entry).next();
    keyed ? append_key(text, entry.text()) : append_index(text, index);
    at = value_of(entry);
  }
  if (missing) append_key(text, *missing);
  return text;
}

std::size_t Mismatch::tokens_before() const noexcept {
  std::size_t count = 0;
  for (TapeNode at{node.tape, node.tape->words + 1}; at.word < node.word; at.word += 1 + at.is_number())
    ++count;
  return count;
}

void refuse(TapeNode node, std::string_view reason) { throw Mismatch{node, std::string(reason), {}}; }

void refuse_kind(TapeNode node, std::string_view expected) {
  refuse(node, "expected " + std::string(expected) + ", found " + std::string(kind_name(node)));
}

void refuse_name(TapeNode node, std::span<const std::string_view> names) {
  std::string reason = "expected one of";
  for (const std::string_view name : names) {
    if (!name.empty()) reason.append(" \"").append(name).append("\",");
  }
  reason.pop_back();
  refuse(node, reason);
}

void refuse_length(TapeNode array, std::size_t expected) {
  refuse(array, "expected an array of length " + std::to_string(expected) + ", found one of length " +
                    std::to_string(size_of(array)));
}

void refuse_missing(TapeNode object, std::string_view key) {
  throw Mismatch{object, "the field is missing", std::string(key)};
}

std::uint64_t read_integer(TapeNode node, std::int64_t least, std::uint64_t most) {
  if (!node.is_number()) refuse_kind(node, "an integer");
  const auto fits = [&](auto n) { return std::cmp_greater_equal(n, least) && std::cmp_less_equal(n, most); };
  if (node.tag() == Tag::real) {
    // From here on, a double may be the rounding of another integer.
    constexpr double inexact = 0x1p53;
    const auto real = std::bit_cast<double>(node.bits());
    if (real != std::trunc(real)) refuse(node, "expected an integer, found a fraction");
    if (std::abs(real) < inexact && fits(static_cast<std::int64_t>(real)))
      return static_cast<std::int64_t>(real);
    if (real > static_cast<double>(least) && real < static_cast<double>(most)) {
      refuse(node, "an integer this large must be written without a point or an exponent");
    }
  } else if (node.tag() == Tag::int64 ? fits(static_cast<std::int64_t>(node.bits())) : fits(node.bits())) {
    return node.bits();
  }
  refuse(node, "expected an integer from " + std::to_string(least) + " to " + std::to_string(most));
}

double read_double(TapeNode node) {
  if (node.tag() == Tag::int64) return static_cast<double>(static_cast<std::int64_t>(node.bits()));
  if (node.tag() == Tag::uint64) return static_cast<double>(node.bits());
  if (node.tag() != Tag::real) refuse_kind(node, "a number");
  return std::bit_cast<double>(node.bits());
}

float read_float(TapeNode node) {
  // The largest float's shortest spelling is a little above it.
  constexpr double most = 3.4028235e38;
  const double real = read_double(node);
  if (std::abs(real) > most) refuse(node, "the number is too large for a float");
  return narrow(real);
}

Bytes read_bytes(TapeNode node) {
  if (!is_binary(node)) return Bytes(read_string(node));
  const TapeNode digits = node.inner().inner();
  try {
    return Bytes(from_base64(read_string(digits)));
  } catch (const CorruptData& error) {
    refuse(digits, error.what());
  }
}

std::size_t choose_alternative(TapeNode node, std::span<const unsigned> shapes,
                               std::span<const std::string_view> tags) {
  for (const unsigned wanted : shapes_taking(node)) {
    for (std::size_t index = 0; index < shapes.size(); ++index) {
      if ((shapes[index] & wanted) != 0) return tags[index].empty() ? index : choose_by_tag(node, tags);
    }
  }
  // In the order of the bits of `Shape`.
  constexpr std::array names{"null",     "true or false", "an integer", "a number",
                             "a string", "an array",      "an object"};
  std::string expected;
  for (std::size_t bit = 0; bit < names.size(); ++bit) {
    if (std::ranges::none_of(shapes, [&](unsigned each) { return (each >> bit & 1) != 0; })) continue;
    expected.append(expected.empty() ? "" : " or ").append(names[bit]);
  }
  refuse_kind(node, expected);
}

}  // namespace detail
}  // namespace weft::json
