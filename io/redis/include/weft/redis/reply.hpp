#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft::redis {

/// What the server has answered to one command.
struct Reply {
  enum class Kind : std::uint8_t { nil, string, status, integer, array, error };

  Kind kind = Kind::nil;
  std::int64_t integer = 0;
  std::string text{};  ///< Of a string, a status or an error.
  std::vector<Reply> elements{};

  /// The reply as a `std::string`, a number or a `bool`, as a `std::optional` that is empty for nil, or as a
  /// vector, a set or a map of those. Throws `Error` if it does not fit.
  template <class T>
  T as() const& {
    return Reply(*this).as<T>();
  }
  template <class T>
  T as() &&;

  bool operator==(const Reply&) const = default;

 private:
  void require_array(bool of_pairs) const;
  std::string take_string();
  std::int64_t to_integer(std::int64_t least, std::int64_t most) const;
  std::uint64_t to_integer(std::uint64_t least, std::uint64_t most) const;
  double to_double() const;
};

/// A command has failed.
struct Error : std::runtime_error {
  /// `text` begins with the code.
  explicit Error(const std::string& text, std::vector<Reply> all_replies = {})
      : runtime_error("Redis: " + text),
        code(text.substr(0, text.find(' '))),
        replies(std::move(all_replies)) {}

  /// The server's, such as "WRONGTYPE", or one of this client's:
  /// - "UNAVAILABLE": there was no connection, and nothing was sent;
  /// - "LOST": the connection ended before the reply came, so the command may have run;
  /// - "MISMATCH": a reply does not fit the type that it was read as.
  std::string code;

  /// If one command of a pipeline or a transaction has failed: the replies to all of them.
  std::vector<Reply> replies;
};

template <class T>
T Reply::as() && {
  if constexpr (requires { requires std::same_as<T, std::optional<typename T::value_type>>; }) {
    return kind == Kind::nil ? T() : T(std::move(*this).as<typename T::value_type>());
  } else if constexpr (std::same_as<T, Reply>) {
    return std::move(*this);
  } else if constexpr (std::same_as<T, std::string>) {
    return take_string();
  } else if constexpr (std::integral<T>) {
    using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    return static_cast<T>(
        to_integer(Wide{std::numeric_limits<T>::min()}, Wide{std::numeric_limits<T>::max()}));
  } else if constexpr (std::same_as<T, double>) {
    return to_double();
  } else if constexpr (requires { typename T::mapped_type; }) {
    require_array(true);
    T all;
    for (auto key = elements.begin(); key != elements.end(); key += 2)
      all.emplace(std::move(key[0]).as<typename T::key_type>(),
                  std::move(key[1]).as<typename T::mapped_type>());
    return all;
  } else {
    static_assert(requires(T all) { all.clear(); }, "weft::redis: a reply cannot be read as this type");
    require_array(false);
    T all;
    for (Reply& element : elements) all.insert(all.end(), std::move(element).as<typename T::value_type>());
    return all;
  }
}

}  // namespace weft::redis
