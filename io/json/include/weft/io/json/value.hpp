#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/ext/ref.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/json/describe.hpp>
#include <weft/io/json/detail/tape.hpp>

namespace weft::json {

class Value;
class Object;
using Array = std::vector<Value>;

namespace detail {

struct ValueAccess;

/// The double that is spelled as `number` is.
double widen(float number) noexcept;

}  // namespace detail

enum class Kind : std::uint8_t { null, boolean, number, string, array, object };

struct ParseOptions {
  /// A struct's field whose key is absent keeps its default value. Otherwise only a `std::optional` or a
  /// smart pointer may be absent.
  bool allow_missing = false;

  /// A key that is none of the struct's fields is skipped. Otherwise it is an error.
  bool allow_unknown = true;

  /// `null` empties an optional field even if what that holds can be null itself.
  bool null_is_absent = false;
};

/// Any JSON value. It is immutable, and copies and parts share the memory of the whole, so they are cheap to
/// put into a message. To edit one, change its `members()` or `items()`. Any threads may use it at once.
/// Asking for what it does not hold throws `Error`.
/// Nothing here waits.
class Value {
 public:
  Value() = default;

  // NOLINTBEGIN(google-explicit-constructor): values are written as literals
  Value(std::nullptr_t) noexcept {}
  template <std::same_as<bool> T>
  Value(T truth) : Value(truth ? detail::Tag::yes : detail::Tag::no, 0) {}
  template <detail::Integer T>
  Value(T number)
      : Value(std::in_range<std::int64_t>(number) ? detail::Tag::int64 : detail::Tag::uint64,
              static_cast<std::uint64_t>(number)) {}
  Value(char) = delete;
  Value(double number);
  template <std::same_as<float> T>
  Value(T number) : Value(detail::widen(number)) {}
  Value(std::string_view text);
  Value(const std::string& text) : Value(std::string_view(text)) {}
  /// A C string, such as an exception's `what()`, is a message for people that may quote a peer's bytes. So
  /// each byte that is not UTF-8 becomes U+FFFD, and writing it never throws.
  Value(const char* text);
  Value(Array items);
  Value(Object members);
  // NOLINTEND(google-explicit-constructor)

  Kind kind() const noexcept;
  bool is_null() const noexcept { return kind() == Kind::null; }

  /// The value as a `T`, by the rules of `parse<T>`. A `std::string_view` lives as long as the document.
  template <class T>
  T as(const ParseOptions& options = {}) const;

  /// The number of an array's items or of an object's members.
  std::size_t size() const;

  /// An array's item. The first look far into a parsed array indexes it.
  Value operator[](std::size_t index) const;

  /// An object's member, the last if the key stands twice. The first look into a large parsed object indexes
  /// it.
  Value operator[](std::string_view key) const;
  std::optional<Value> find(std::string_view key) const;
  bool contains(std::string_view key) const { return find(key).has_value(); }

  /// One level of an array or an object, to walk or to edit.
  Array items() const;
  Object members() const;

  /// Numbers are compared as 64-bit integers or doubles, and members in any order.
  bool operator==(const Value& other) const;

 private:
  friend detail::ValueAccess;

  Value(detail::Tag tag, std::uint64_t bits);

  /// Without it, the value is null.
  ext::Ref<weft::detail::Storage> storage_;
  /// The place on the storage's tape, or one of the marks of `ValueAccess` if it holds an `Array` or an
  /// `Object`.
  std::size_t index_ = 0;
};

/// An object to build or edit. It keeps its members in order and searches them one by one, so for many keys
/// use a map. One thread at a time; nothing here waits.
class Object {
 public:
  using Member = std::pair<std::string, Value>;
  using mapped_type = Value;

  Object() = default;
  Object(std::initializer_list<Member> members) : members_(members) {}
  explicit Object(std::vector<Member> members) noexcept : members_(std::move(members)) {}

  /// Adds a null member if there is none with this key.
  Value& operator[](std::string_view key);

  /// Null if there is no such member.
  const Value* find(std::string_view key) const noexcept;

  /// False if there was no such member.
  bool erase(std::string_view key);

  std::size_t size() const noexcept { return members_.size(); }
  bool empty() const noexcept { return members_.empty(); }
  auto begin() const noexcept { return members_.begin(); }
  auto end() const noexcept { return members_.end(); }

 private:
  std::vector<Member> members_;
};

}  // namespace weft::json
