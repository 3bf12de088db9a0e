// From a tape to a program's types. Nothing tracks the path: a `Mismatch` names its node, and the rest is
// worked out from that.
#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/ext/function_ref.hpp>
#include <weft/io/json/describe.hpp>
#include <weft/io/json/detail/shape.hpp>
#include <weft/io/json/detail/tape.hpp>
#include <weft/io/json/value.hpp>

namespace weft::json::detail {

using Reading = ext::FunctionRef<void(TapeNode)>;

/// These call `reading` with the value, and turn its mismatch into an `Error`.
void read_text(std::string_view text, Reading reading);
void read_text_offloaded(std::string_view text, Reading reading);
void read_value(const Value& value, Reading reading);

[[noreturn]] void refuse(TapeNode node, std::string_view reason);
[[noreturn]] void refuse_kind(TapeNode node, std::string_view expected);
[[noreturn]] void refuse_name(TapeNode node, std::span<const std::string_view> names);
[[noreturn]] void refuse_length(TapeNode array, std::size_t expected);
[[noreturn]] void refuse_missing(TapeNode object, std::string_view key);

/// The bits of an integer within the bounds, however it is spelled.
std::uint64_t read_integer(TapeNode node, std::int64_t least, std::uint64_t most);
double read_double(TapeNode node);
float read_float(TapeNode node);
Bytes read_bytes(TapeNode node);

/// The number of steps of `tick` nanoseconds from 1970, of which a type holds `most`. Steps of a day take a
/// date.
std::int64_t read_time(TapeNode node, std::int64_t tick, std::int64_t most);

/// The index of the variant's alternative that `node` is.
std::size_t choose_alternative(TapeNode node, std::span<const unsigned> shapes,
                               std::span<const std::string_view> tags);

/// Asks for huge pages, if the memory is large.
void prepare_to_fill(void* start, std::size_t bytes) noexcept;

/// These outlive the reading.
Value keep(TapeNode node);
Object keep_members(TapeNode node);

inline std::string_view read_string(TapeNode node) {
  if (node.tag() != Tag::string) refuse_kind(node, "a string");
  return node.text();
}

inline TapeNode first_item(TapeNode node) {
  if (node.tag() != Tag::array) refuse_kind(node, "an array");
  return node.inner();
}

inline TapeNode first_key(TapeNode node) {
  if (node.tag() != Tag::object) refuse_kind(node, "an object");
  return node.inner();
}

template <class T>
void read(TapeNode node, T& into, const ParseOptions& options);

template <bool tagged = false, class T>
void read_struct(TapeNode node, T& into, const ParseOptions& options) {
  constexpr auto& keys = Fields<T>::keys;
  std::array<bool, keys.size()> seen{};
  TapeNode key = first_key(node);
  const auto take = [&]<class Member>(auto index, Member& member) {
    constexpr std::string_view name = Fields<T>::keys[index];
    if (key.text() != name) return false;
    if (std::exchange(seen[index], true)) refuse(key.inner(), "the field stands twice");
    const TapeNode value = key.inner();
    if constexpr (Omissible<Member>) {
      options.null_is_absent ? read(value, member, options) : read(value, member.emplace(), options);
    } else {
      read(value, member, options);
    }
    key = value.next();
    return true;
  };
  // Keys mostly come in the order of the fields, so each round takes all that do.
  while (key.tag() == Tag::string) {
    const TapeNode before = key;
    Fields<T>::any(into,
                   [&](auto index, auto& member) { return take(index, member) && key.tag() != Tag::string; });
    if (key.word != before.word) continue;
    if (!options.allow_unknown && !(tagged && key.text() == tag_key))
      refuse(key.inner(), "there is no such field");
    key = key.inner().next();
  }
  if (options.allow_missing) return;
  Fields<T>::any(into, [&]<class Member>(auto index, [[maybe_unused]] Member& member) {
    if constexpr (Omissible<Member>) {
      if (!seen[index]) member.reset();
    }
    if (!Optional<Member> && !SmartPointer<Member> && !seen[index])
      refuse_missing(node, Fields<T>::keys[index]);
    return false;
  });
}

template <class Key>
Key read_key(TapeNode node, const ParseOptions& options) {
  Key key{};
  if constexpr (Integer<Key>) {
    const std::string_view text = node.text();
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), key);
    if (error != std::errc() || end != text.data() + text.size()) {
      refuse(node, "expected a key that is an integer within its type's range");
    }
  } else {
    read(node, key, options);
  }
  return key;
}

template <class T>
void read_map(TapeNode node, T& into, const ParseOptions& options) {
  into.clear();
  if constexpr (requires { into.reserve(0); }) {
    if (node.tag() == Tag::object) into.reserve(node.count());
  }
  for (TapeNode key = first_key(node); !key.is_end(); key = key.inner().next()) {
    const auto [place, fresh] = into.try_emplace(read_key<typename T::key_type>(key, options));
    if (!fresh) place->second = typename T::mapped_type();
    read(key.inner(), place->second, options);
  }
}

template <class T>
void read_sequence(TapeNode node, T& into, const ParseOptions& options) {
  using Item = typename T::value_type;
  TapeNode item = first_item(node);
  into.clear();
  if constexpr (requires { into.reserve(0); }) {
    // A long array of zeros must not claim the memory of as many large structs.
    constexpr std::size_t bytes_per_word = 64;
    if (node.count() * sizeof(Item) <= node.span() * bytes_per_word) into.reserve(node.count());
    if constexpr (requires { into.data(); }) {
      if (into.capacity() > 1024) prepare_to_fill(into.data(), into.capacity() * sizeof(Item));
    }
  }
  for (; !item.is_end(); item = item.next()) {
    if constexpr (requires {
                    { into.emplace_back() } -> std::same_as<Item&>;
                  }) {
      read(item, into.emplace_back(), options);
    } else {
      Item value{};
      read(item, value, options);
      into.insert(into.end(), std::move(value));
    }
  }
}

template <class T>
void read_fixed(TapeNode node, T& into, const ParseOptions& options) {
  TapeNode item = first_item(node);
  const auto take = [&](auto& part) { read(std::exchange(item, item.next()), part, options); };
  if constexpr (Range<T>) {
    if (node.count() != std::size(into)) refuse_length(node, std::size(into));
    for (auto& part : into) take(part);
  } else {
    if (node.count() != std::tuple_size_v<T>) refuse_length(node, std::tuple_size_v<T>);
    [&]<std::size_t... index>(std::index_sequence<index...>) {
      (take(get<index>(into)), ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  }
}

template <class T>
void read_variant(TapeNode node, T& into, const ParseOptions& options) {
  using All = Alternatives<T>;
  with_alternative<T>(choose_alternative(node, All::shapes, All::tags),
                      [&](auto index, std::string_view /*tag*/) {
                        if constexpr (All::tags[index].empty()) {
                          read(node, into.template emplace<index>(), options);
                        } else {
                          read_struct<true>(node, into.template emplace<index>(), options);
                        }
                      });
}

template <class T>
void read(TapeNode node, T& into, const ParseOptions& options) {
  if constexpr (Converted<T>) {
    decltype(form_of(&Convert<T>::from)) form{};
    read(node, form, options);
    try {
      into = Convert<T>::from(std::move(form));
    } catch (const std::invalid_argument& error) {
      refuse(node, error.what());
    }
  } else if constexpr (std::same_as<T, bool>) {
    if (node.tag() != Tag::yes && node.tag() != Tag::no) refuse_kind(node, "true or false");
    into = node.tag() == Tag::yes;
  } else if constexpr (Integer<T>) {
    using Limits = std::numeric_limits<T>;
    const bool plain = node.tag() == Tag::int64 && std::in_range<T>(static_cast<std::int64_t>(node.bits()));
    into = static_cast<T>(plain ? node.bits() : read_integer(node, Limits::min(), Limits::max()));
  } else if constexpr (std::same_as<T, double>) {
    into = node.tag() == Tag::real ? std::bit_cast<double>(node.bits()) : read_double(node);
  } else if constexpr (std::same_as<T, float>) {
    into = read_float(node);
  } else if constexpr (NamedEnum<T>) {
    const std::optional<T> found = enumerator<T>(read_string(node));
    if (!found) refuse_name(node, Enumerators<T>::names);
    into = *found;
  } else if constexpr (std::same_as<T, std::string>) {
    into.clear();
    into.append(read_string(node));
  } else if constexpr (std::same_as<T, Bytes>) {
    into = read_bytes(node);
  } else if constexpr (std::same_as<T, Value>) {
    into = keep(node);
  } else if constexpr (std::same_as<T, Object>) {
    into = keep_members(node);
  } else if constexpr (Struct<T>) {
    read_struct(node, into, options);
  } else if constexpr (is_variant<T>) {
    read_variant(node, into, options);
  } else if constexpr (std::same_as<T, std::monostate>) {
    if (node.tag() != Tag::null) refuse_kind(node, "null");
  } else if constexpr (Duration<T>) {
    typename T::rep count{};
    read(node, count, options);
    into = T(count);
  } else if constexpr (SystemTime<T>) {
    using Rep = typename T::rep;
    into = T(typename T::duration(
        static_cast<Rep>(read_time(node, tick_of<T>(), std::numeric_limits<Rep>::max()))));
  } else if constexpr (std::same_as<T, std::chrono::year_month_day>) {
    std::chrono::sys_days day;
    read(node, day, options);
    into = day;
  } else if constexpr (Optional<T>) {
    if (node.tag() == Tag::null) return into.reset();
    read(node, into.emplace(), options);
  } else if constexpr (SmartPointer<T>) {
    if (node.tag() == Tag::null) return into.reset();
    auto* target = new std::remove_const_t<typename T::element_type>();
    into.reset(target);
    read(node, *target, options);
  } else if constexpr (Map<T>) {
    read_map(node, into, options);
  } else if constexpr (Tuple<T> || std::is_array_v<T>) {
    read_fixed(node, into, options);
  } else if constexpr (Range<T> && requires { into.clear(); }) {
    read_sequence(node, into, options);
  } else {
    static_assert(sizeof(T) == 0,
                  "weft: JSON cannot be read into this type. It must own its data; a struct needs "
                  "BOOST_DESCRIBE_STRUCT, an enum BOOST_DESCRIBE_ENUM, and any other type a json::Convert");
  }
}

}  // namespace weft::json::detail
