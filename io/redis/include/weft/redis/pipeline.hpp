#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace weft::redis {
namespace detail {

template <class T>
concept Number = std::is_arithmetic_v<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

template <class T>
concept ByteRange = std::ranges::contiguous_range<const T> && std::ranges::sized_range<const T> &&
                    (std::same_as<std::ranges::range_value_t<T>, std::byte> ||
                     std::same_as<std::ranges::range_value_t<T>, unsigned char> ||
                     std::same_as<std::ranges::range_value_t<T>, char>) &&
                    !std::convertible_to<const T&, std::string_view>;

/// One word of a command: borrowed bytes, or the digits of a number.
class Word {
 public:
  explicit Word(std::string_view text) noexcept : data_(text.data()), size_(text.size()) {}
  explicit Word(const ByteRange auto& bytes) noexcept
      : data_(reinterpret_cast<const char*>(std::ranges::data(bytes))), size_(std::ranges::size(bytes)) {}
  explicit Word(Number auto number) noexcept {
    size_ = std::to_chars(digits_.begin(), digits_.end(), number).ptr - digits_.begin();
  }

  std::string_view text() const noexcept { return {data_ != nullptr ? data_ : digits_.data(), size_}; }

 private:
  std::array<char, 32> digits_;
  const char* data_ = nullptr;
  std::size_t size_;
};

using Words = std::span<const Word>;

template <class T>
concept OneWord = Number<T> || ByteRange<T> || std::convertible_to<const T&, std::string_view>;

/// A `Word` cannot borrow from an element that a range makes as it goes, so ranges are copied.
template <class T>
void flatten(std::vector<std::string>& words, const T& value) {
  if constexpr (OneWord<T>) {
    words.emplace_back(Word(value).text());
  } else if constexpr (requires { value.first, value.second; }) {
    flatten(words, value.first);
    flatten(words, value.second);
  } else {
    static_assert(std::ranges::input_range<const T>, "weft::redis: this type cannot be an argument");
    for (const auto& element : value) flatten(words, element);
  }
}

/// Calls `use(words)`.
template <class... Arguments>
decltype(auto) with_words(const auto& use, const Arguments&... arguments) {
  if constexpr ((OneWord<Arguments> && ...)) {
    return use(std::array<Word, sizeof...(Arguments)>{Word(arguments)...});
  } else {
    std::vector<std::string> texts;
    (flatten(texts, arguments), ...);
    return use(std::vector<Word>(texts.begin(), texts.end()));
  }
}

/// What commands do that their connection must allow for.
struct Effects {
  bool blocks = false;
  bool takes = false;    ///< The reply has what the server no longer does.
  bool depends = false;  ///< On what the same connection does before or after.
  bool watches = false;  ///< Until the next EXEC.
  bool changes = false;  ///< For good.

  void operator|=(const Effects& other) noexcept {
    *this = {blocks || other.blocks, takes || other.takes, depends || other.depends, watches || other.watches,
             changes || other.changes};
  }
};

struct Request;

}  // namespace detail

/// Commands that go to the server together. It keeps copies of their arguments. Any thread; nothing here
/// waits.
class Pipeline {
 public:
  /// Takes what `Executor::command` takes. If it throws, nothing has been added.
  template <class... Arguments>
  Pipeline& add(const Arguments&... arguments) {
    detail::with_words([this](detail::Words words) { add_words(words); }, arguments...);
    return *this;
  }

  std::size_t size() const noexcept { return size_; }

 private:
  friend struct detail::Request;

  void add_words(detail::Words words);

  std::string encoded_;
  std::size_t size_ = 0;
  detail::Effects effects_;
};

}  // namespace weft::redis
