// C++ values to and from PostgreSQL's text format.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/io/bytes.hpp>

namespace weft::postgres::detail {

template <class T, class... Others>
concept OneOf = (std::same_as<T, Others> || ...);

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

template <class T>
concept Integer =
    std::integral<T> && sizeof(T) <= 8 && !OneOf<T, bool, char, wchar_t, char8_t, char16_t, char32_t>;

template <class T>
concept Time = std::same_as<T, std::chrono::sys_time<typename T::duration>> && std::integral<typename T::rep>;

template <class T>
concept Binary = std::same_as<T, Bytes> || (std::ranges::contiguous_range<T> &&
                                            OneOf<std::ranges::range_value_t<T>, std::byte, unsigned char>);

template <class T>
concept Text = std::convertible_to<const T&, std::string_view> && !Binary<T>;

template <class T>
concept Array = std::ranges::input_range<const T> && !Text<T> && !Binary<T>;

/// What a parameter, or each of its elements, was made from. This decides which SQL types can hold it.
enum class Kind : std::uint8_t { null, text, binary, number, time };

[[noreturn]] void refuse(const char* sqlstate, std::string message);

void write_number(std::string& out, std::int64_t value);
void write_number(std::string& out, std::uint64_t value);
void write_number(std::string& out, float value);
void write_number(std::string& out, double value);
void write_time(std::string& out, std::chrono::sys_days day, std::chrono::nanoseconds time);

/// Turns what has been written from `start` on into an element of an array.
void quote_element(std::string& out, std::size_t start, Kind kind);

template <class T>
Kind write(std::string& out, const T& value) {
  if constexpr (OneOf<T, std::nullopt_t, std::nullptr_t>) {
    return Kind::null;
  } else if constexpr (Optional<T>) {
    return value ? write(out, *value) : Kind::null;
  } else if constexpr (std::same_as<T, bool>) {
    out += value ? "true" : "false";
    return Kind::text;
  } else if constexpr (Integer<T>) {
    write_number(out, std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{value});
    return Kind::number;
  } else if constexpr (OneOf<T, float, double>) {
    write_number(out, value);
    return Kind::number;
  } else if constexpr (Time<T>) {
    constexpr std::chrono::days day(1);
    write_time(out, std::chrono::floor<std::chrono::days>(value),
               (value.time_since_epoch() % day + day) % day);
    return Kind::time;
  } else if constexpr (Binary<T>) {
    out.append(reinterpret_cast<const char*>(std::ranges::data(value)), std::ranges::size(value));
    return Kind::binary;
  } else if constexpr (Text<T>) {
    if constexpr (std::is_pointer_v<T>) {
      if (value == nullptr) return Kind::null;
    }
    out += std::string_view(value);
    return Kind::text;
  } else {
    static_assert(Array<T>, "weft::postgres: this type cannot be a parameter");
    using Element = std::ranges::range_value_t<T>;
    static_assert(!Array<Element>, "weft::postgres: an array has one dimension");
    Kind kind = Kind::text;
    const std::size_t first = (out += '{').size();
    for (const auto& element : value) {
      if (out.size() != first) out += ',';
      const std::size_t start = out.size();
      const Kind its_kind = write<Element>(out, element);
      quote_element(out, start, its_kind);
      if (its_kind != Kind::null) kind = its_kind;
    }
    out += '}';
    return kind;
  }
}

template <class T>
inline constexpr bool is_array = Array<T>;
template <class T>
inline constexpr bool is_array<std::optional<T>> = is_array<T>;

/// One value of a result, or one element of an array.
struct Cell {
  std::string_view text;  ///< A NUL follows it.
  unsigned type;
  bool null;
};

bool read_bool(const Cell& cell);
std::int64_t read_integer(const Cell& cell, std::int64_t least, std::int64_t most);
std::uint64_t read_integer(const Cell& cell, std::uint64_t least, std::uint64_t most);
void read_number(const Cell& cell, float& value);
void read_number(const Cell& cell, double& value);
std::string read_string(const Cell& cell);
std::chrono::sys_time<std::chrono::microseconds> read_time(const Cell& cell);
void read_elements(const Cell& cell, ext::FunctionRef<void(const Cell&)> take);

template <class T>
T read(const Cell& cell) {
  if constexpr (Optional<T>) {
    return cell.null ? T() : T(read<typename T::value_type>(cell));
  } else if (cell.null) {
    refuse("22004", "it is NULL, which only a std::optional can hold");
  } else if constexpr (std::same_as<T, bool>) {
    return read_bool(cell);
  } else if constexpr (Integer<T>) {
    using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    using Limits = std::numeric_limits<T>;
    return static_cast<T>(read_integer(cell, Wide{Limits::min()}, Wide{Limits::max()}));
  } else if constexpr (OneOf<T, float, double>) {
    T value{};
    read_number(cell, value);
    return value;
  } else if constexpr (Time<T>) {
    using Seconds = std::chrono::duration<double>;
    const auto time = read_time(cell);
    if (Seconds(std::chrono::abs(time.time_since_epoch())) < Seconds(T::duration::max())) {
      if (const T value = std::chrono::floor<typename T::duration>(time); value == time) return value;
    }
    refuse("22008", "the time is too far off or too precise for the C++ type");
  } else if constexpr (OneOf<T, std::string, Bytes>) {
    return T(read_string(cell));
  } else if constexpr (Binary<T>) {
    const std::string bytes = read_string(cell);
    const auto* first = reinterpret_cast<const typename T::value_type*>(bytes.data());
    return T(first, first + bytes.size());
  } else {
    static_assert(Array<T>, "weft::postgres: a column cannot be read as this type");
    T all;
    read_elements(cell, [&](const Cell& element) { all.push_back(read<typename T::value_type>(element)); });
    return all;
  }
}

}  // namespace weft::postgres::detail
