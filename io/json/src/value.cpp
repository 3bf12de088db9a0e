#include <algorithm>
#include <bit>
#include <map>

#include <weft/io/detail/utf8.hpp>
#include <weft/io/json.hpp>

#include "document.hpp"
#include "mismatch.hpp"

namespace weft::json {

using detail::Built;
using detail::StoredTape;
using detail::Tag;
using detail::TapeNode;
using detail::ValueAccess;

namespace {

template <class F>
auto reporting(F function) {
  try {
    return function();
  } catch (const detail::Mismatch& mismatch) {
    throw Error(mismatch.reason, mismatch.path());
  }
}

Value scalar(const ext::Ref<StoredTape>& tape, std::initializer_list<std::uint64_t> words) {
  std::ranges::copy(words, const_cast<std::uint64_t*>(tape->words) + 1);
  tape->retain();
  return ValueAccess::make(ext::Ref<weft::detail::Storage>::adopt(tape.get()), 1);
}

std::size_t built_depth(const Value& value) {
  if (const auto* array = ValueAccess::built<Array>(value)) return array->depth;
  const auto* object = ValueAccess::built<Object>(value);
  return object != nullptr ? object->depth : 0;
}

std::size_t built_depth(const Object::Member& member) { return built_depth(member.second); }

template <class T>
Value build(T content) {
  std::size_t inner = 0;
  for (const auto& each : content) inner = std::max(inner, built_depth(each));
  if (inner == max_depth) throw WriteError("json: the nesting is deeper than " + std::to_string(max_depth));
  auto* built = new Built<T>(std::move(content));
  built->depth += inner;
  return ValueAccess::make(ext::Ref<weft::detail::Storage>::adopt(built), ValueAccess::mark<T>);
}

/// Holds every double and every 64-bit integer exactly.
long double exact(TapeNode number) {
  if (number.tag() == Tag::real) return std::bit_cast<double>(number.bits());
  if (number.tag() == Tag::int64) return static_cast<std::int64_t>(number.bits());
  return number.bits();
}

std::map<std::string, Value> sorted(const Object& object) {
  std::map<std::string, Value> members;
  for (const auto& [key, value] : object) members[key] = value;
  return members;
}

/// Compares the top level, and leaves what is below it in `pending`.
bool alike(const Value& a, const Value& b, std::vector<std::pair<Value, Value>>& pending) {
  if (a.kind() != b.kind()) return false;
  switch (a.kind()) {
    case Kind::number: return exact(ValueAccess::node(a)) == exact(ValueAccess::node(b));
    case Kind::string: return ValueAccess::node(a).text() == ValueAccess::node(b).text();
    case Kind::array:
      return std::ranges::equal(a.items(), b.items(), [&](const Value& x, const Value& y) {
        pending.emplace_back(x, y);
        return true;
      });
    case Kind::object:
      return std::ranges::equal(sorted(a.members()), sorted(b.members()), [&](const auto& x, const auto& y) {
        pending.emplace_back(x.second, y.second);
        return x.first == y.first;
      });
    default: return ValueAccess::node(a).tag() == ValueAccess::node(b).tag();
  }
}

}  // namespace

Value::Value(Tag tag, std::uint64_t bits) : Value(scalar(StoredTape::make(3, 0), {word_of(tag), bits})) {}
Value::Value(double number) : Value(Tag::real, std::bit_cast<std::uint64_t>(number)) {}
Value::Value(Array items) : Value(build(std::move(items))) {}
Value::Value(Object members) : Value(build(std::move(members))) {}

Value::Value(const char* text) {
  if (text == nullptr) return;
  const std::string_view bytes = text;
  *this = io::is_utf8(bytes) ? Value(bytes) : Value(io::replace_invalid_utf8(bytes));
}

Value::Value(std::string_view text) {
  if (!std::in_range<std::uint32_t>(text.size())) throw WriteError("json: the string is longer than 4 GiB");
  const auto size = static_cast<std::uint32_t>(text.size());
  ext::Ref<StoredTape> tape = StoredTape::make(2, sizeof size + size);
  char* strings = const_cast<char*>(tape->strings);
  std::memcpy(strings, &size, sizeof size);
  text.copy(strings + sizeof size, size);
  *this = scalar(tape, {word_of(Tag::string)});
}

Kind Value::kind() const noexcept {
  switch (ValueAccess::node(*this).tag()) {
    case Tag::null: return Kind::null;
    case Tag::yes:
    case Tag::no: return Kind::boolean;
    case Tag::string: return Kind::string;
    case Tag::array: return Kind::array;
    case Tag::object: return Kind::object;
    default: return Kind::number;
  }
}

std::size_t Value::size() const {
  if (const auto* array = ValueAccess::built<Array>(*this)) return array->content.size();
  if (const auto* object = ValueAccess::built<Object>(*this)) return object->content.size();
  const TapeNode node = ValueAccess::node(*this);
  if (!node.is_container()) reporting([&] { refuse_kind(node, "an array or an object"); });
  return size_of(node);
}

Value Value::operator[](std::size_t index) const {
  return reporting([&] {
    const TapeNode node = ValueAccess::node(*this);
    first_item(node);
    if (const auto* array = ValueAccess::built<Array>(*this)) {
      if (index < array->content.size()) return array->content[index];
    } else if (const std::optional<TapeNode> item = source_of(node).stored().item(node, index)) {
      return keep(*item);
    }
    refuse(node,
           "there is no item " + std::to_string(index) + " in an array of length " + std::to_string(size()));
  });
}

Value Value::operator[](std::string_view key) const {
  std::optional<Value> found = find(key);
  if (!found) reporting([&] { refuse_missing(ValueAccess::node(*this), key); });
  return *std::move(found);
}

std::optional<Value> Value::find(std::string_view key) const {
  if (const auto* object = ValueAccess::built<Object>(*this)) {
    const Value* found = object->content.find(key);
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }
  const TapeNode node = ValueAccess::node(*this);
  reporting([&] { first_key(node); });
  const std::optional<TapeNode> found = source_of(node).stored().member(node, key);
  return found ? std::optional(keep(*found)) : std::nullopt;
}

Array Value::items() const {
  reporting([&] { first_item(ValueAccess::node(*this)); });
  if (const auto* array = ValueAccess::built<Array>(*this)) return array->content;
  Array all;
  read(ValueAccess::node(*this), all, {});
  return all;
}

Object Value::members() const {
  reporting([&] { first_key(ValueAccess::node(*this)); });
  const auto* object = ValueAccess::built<Object>(*this);
  return object != nullptr ? object->content : keep_members(ValueAccess::node(*this));
}

bool Value::operator==(const Value& other) const {
  std::vector<std::pair<Value, Value>> pending;
  if (!alike(*this, other, pending)) return false;
  while (!pending.empty()) {
    const auto [a, b] = std::move(pending.back());
    pending.pop_back();
    if (!alike(a, b, pending)) return false;
  }
  return true;
}

Value& Object::operator[](std::string_view key) {
  const Value* found = find(key);
  return found != nullptr ? const_cast<Value&>(*found) : members_.emplace_back(key, Value()).second;
}

const Value* Object::find(std::string_view key) const noexcept {
  const auto found = std::ranges::find(members_.rbegin(), members_.rend(), key, &Member::first);
  return found != members_.rend() ? &found->second : nullptr;
}

bool Object::erase(std::string_view key) {
  return std::erase_if(members_, [&](const Member& member) { return member.first == key; }) > 0;
}

void detail::read_value(const Value& value, Reading reading) {
  if (built_depth(value) > 0) return read_value(to_value(value), reading);
  const TapeNode node = ValueAccess::node(value);
  const auto work = [&] { reporting([&] { reading(node); }); };
  node.span() > 2 * shallow&& source_of(node).deep ? on_large_stack(work) : work();
}

}  // namespace weft::json
