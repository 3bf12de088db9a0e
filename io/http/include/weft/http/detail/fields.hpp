// Turns named texts into typed values, alike for paths, queries and forms.
#pragma once

#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/json/describe.hpp>

namespace weft::http {

class Request;

struct FormField {
  std::string name;
  Bytes value;
  /// Set for a file. It has no folders, but is otherwise the client's word, as the type is.
  std::optional<std::string> filename{};
  std::string content_type{};
};

/// What to ask a form for, to get a file.
struct UploadedFile {
  std::string filename;
  std::string content_type;
  Bytes content;
};

struct FieldOptions {
  /// Any member may be absent, and keeps its default value.
  bool allow_missing = false;
};

namespace detail {

/// One value as a client sent it, decoded. Whatever is wrong with it throws `Error`, with 400 and its name.
struct Input {
  [[noreturn]] void refuse(std::string_view why) const;
  [[noreturn]] void refuse_integer(long long lowest, unsigned long long highest) const;
  [[noreturn]] void refuse_choice(std::span<const std::string_view> choices) const;

  /// Without blanks around it, and without a plus sign.
  std::string_view numeral() const noexcept;
  std::string_view utf8() const;
  bool boolean() const;
  UploadedFile file() const;

  std::string_view noun;  ///< "query parameter"
  std::string_view name;
  std::string_view text{};
  const FormField* field = nullptr;  ///< If it comes from a form.
};

class Fields {
 public:
  /// Returns whether it wants another.
  using Visitor = ext::FunctionRef<bool(const Input&)>;

  explicit Fields(std::string_view word) noexcept : noun(word) {}

  /// Shows the values of this name in their order.
  virtual void visit(std::string_view name, Visitor visitor) const = 0;

  std::string_view noun;

 protected:
  ~Fields() = default;
};

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

template <class T>
T convert(const Input& input) {
  if constexpr (json::detail::Converted<T>) {
    try {
      using Plain = std::remove_cvref_t<decltype(json::Convert<T>::to(std::declval<const T&>()))>;
      return json::Convert<T>::from(
          convert<std::conditional_t<std::is_convertible_v<Plain, std::string_view>, std::string, Plain>>(
              input));
    } catch (const std::invalid_argument& error) {
      input.refuse(std::string("is not valid: ") + error.what());
    }
  } else if constexpr (json::NamedEnum<T>) {
    if (const std::optional<T> named = json::enumerator<T>(input.text)) return *named;
    input.refuse_choice(json::detail::Enumerators<T>::names);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return std::string(input.utf8());
  } else if constexpr (std::is_same_v<T, Bytes>) {
    return input.field != nullptr ? input.field->value : Bytes(input.text);
  } else if constexpr (std::is_same_v<T, UploadedFile>) {
    return input.file();
  } else if constexpr (std::is_same_v<T, bool>) {
    return input.boolean();
  } else {
    static_assert(
        std::is_arithmetic_v<T>,
        "a parameter or a form field is a std::string, weft::Bytes, a number, a bool, a described enum "
        "or a weft::http::UploadedFile, or a std::optional or a std::vector of one");
    const std::string_view text = input.numeral();
    T number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool is_valid = error == std::errc() && end == text.data() + text.size();
    if constexpr (std::is_integral_v<T>) {
      if (!is_valid) input.refuse_integer(std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    } else if (!is_valid || !std::isfinite(number)) {
      input.refuse("must be a number");
    }
    return number;
  }
}

/// Browsers send the inputs that were left empty. Only for text is that a value.
template <class T>
bool is_blank(const Input& input) noexcept {
  if (!input.text.empty()) return false;
  if (std::is_same_v<T, UploadedFile>)
    return input.field == nullptr || input.field->filename.value_or("").empty();
  return !std::is_same_v<T, std::string> && !std::is_same_v<T, Bytes>;
}

/// Returns false, and leaves `value` alone, if nothing has that name.
template <class T>
bool read_field(const Fields& fields, std::string_view name, T& value) {
  bool found = false;
  fields.visit(name, [&](const Input& input) {
    if constexpr (is_a<T, std::vector>) {
      if (is_blank<typename T::value_type>(input)) return true;
      if (!std::exchange(found, true)) value.clear();
      value.push_back(convert<typename T::value_type>(input));
      return true;
    } else {
      if (is_blank<T>(input)) return true;
      value = convert<T>(input);
      found = true;
      return false;
    }
  });
  return found;
}

template <class T>
bool read_field(const Fields& fields, std::string_view name, std::optional<T>& value) {
  T given{};
  if (!read_field(fields, name, given)) return false;
  value = std::move(given);
  return true;
}

/// A browser leaves out a box that is not ticked, and a list with nothing selected.
template <class T>
inline constexpr bool may_be_absent =
    is_a<T, std::optional> || is_a<T, std::vector> || std::is_same_v<T, bool>;

template <class T>
void require_field(const Fields& fields, std::string_view name, T& value) {
  if (!read_field(fields, name, value) && !may_be_absent<T>) Input{fields.noun, name}.refuse("is missing");
}

template <class T>
T get_field(const Fields& fields, std::string_view name) {
  T value{};
  require_field(fields, name, value);
  return value;
}

template <class T>
T get_struct(const Fields& fields, const FieldOptions& options) {
  static_assert(json::Struct<T>, "list the struct's members with BOOST_DESCRIBE_STRUCT");
  T result{};
  json::for_each_field(result, [&](std::string_view name, auto& member) {
    if (options.allow_missing) {
      read_field(fields, name, member);
    } else {
      require_field(fields, name, member);
    }
  });
  return result;
}

class QueryFields final : public Fields {
 public:
  explicit QueryFields(std::string_view text) noexcept : Fields("query parameter"), text_(text) {}
  void visit(std::string_view name, Visitor visitor) const override;

 private:
  std::string_view text_;
};

/// A name that the route does not have is the program's fault, and throws `std::logic_error`.
class PathFields final : public Fields {
 public:
  static constexpr std::string_view its_noun = "path parameter";

  explicit PathFields(const Request& request) noexcept : Fields(its_noun), request_(request) {}
  void visit(std::string_view name, Visitor visitor) const override;

 private:
  const Request& request_;
};

}  // namespace detail
}  // namespace weft::http
