#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <weft/io/json.hpp>

#include "numbers.hpp"

namespace weft::json::detail {

class StoredTape;

/// How far past the end of a parsed string its tape may be read.
inline constexpr std::size_t string_padding = 16;

/// What every `TapeNode` points to.
struct TapeSource : Tape {
  /// The same tape, in memory that may be kept.
  virtual StoredTape& stored() = 0;

  /// Whether reading it may recurse too far for a fiber's stack.
  bool deep = false;

 protected:
  ~TapeSource() = default;
};

/// A tape that `Value`s share. It is immutable, but for its indexes.
class StoredTape final : public weft::detail::Storage, public TapeSource {
 public:
  /// With room for that many words and bytes of strings, to be filled before it is shared, and a copy of the
  /// `text` that it was parsed from.
  static ext::Ref<StoredTape> make(std::size_t word_count, std::size_t string_bytes,
                                   std::string_view text = {});

  // These take over a parser's buffers, before it is shared.
  void adopt(std::unique_ptr<std::uint64_t[]> its_words,
             std::unique_ptr<std::uint8_t[]> its_strings) noexcept;
  void adopt_text(std::unique_ptr<char[]> text, std::size_t size) noexcept;

  StoredTape& stored() override { return *this; }

  std::optional<TapeNode> item(TapeNode array, std::size_t position);
  std::optional<TapeNode> member(TapeNode object, std::string_view key);

  /// How many bytes of text `scan` has yet to look through for long numbers. See `numbers.hpp`.
  std::size_t unscanned() const noexcept { return scanned_.load() ? 0 : text_.size(); }
  void scan();
  /// After `scan`: the long numbers from `first` on.
  std::span<const LongNumber> long_numbers(const std::uint64_t* first) const noexcept;

 private:
  struct Indexes;

  explicit StoredTape(std::size_t size) noexcept : Storage(&destroy), size_(size) {}
  ~StoredTape();
  static void destroy(Storage& storage) noexcept;
  Indexes& indexes();

  std::size_t size_;
  std::unique_ptr<std::uint64_t[]> adopted_words_;
  std::unique_ptr<std::uint8_t[]> adopted_strings_;
  std::unique_ptr<char[]> adopted_text_;
  std::string_view text_;
  /// It publishes the long numbers among the indexes.
  std::atomic<bool> scanned_ = false;
  /// Made by the first thread that needs it, whose exchange publishes it to the loads of the others.
  std::atomic<Indexes*> indexes_ = nullptr;
};

/// An `Array` or an `Object` that the program made.
template <class T>
struct Built final : weft::detail::Storage {
  explicit Built(T its_content) noexcept : Storage(&destroy), content(std::move(its_content)) {}
  static void destroy(Storage& storage) noexcept { delete static_cast<Built*>(&storage); }

  const T content;
  /// How many built containers stand inside one another here. Destruction recurses that far.
  std::size_t depth = 1;
};

/// Access to the private members of a `Value`.
struct ValueAccess {
  template <class T>
  static constexpr std::size_t mark = std::same_as<T, Array> ? SIZE_MAX : SIZE_MAX - 1;

  static Value make(ext::Ref<weft::detail::Storage> storage, std::size_t index) noexcept {
    Value value;
    value.storage_ = std::move(storage);
    value.index_ = index;
    return value;
  }

  template <class T>
  static const Built<T>* built(const Value& value) noexcept {
    return value.index_ == mark<T> ? static_cast<const Built<T>*>(value.storage_.get()) : nullptr;
  }

  /// For a built container, an empty one of its kind.
  static TapeNode node(const Value& value) noexcept;
};

inline TapeSource& source_of(TapeNode node) noexcept {
  return static_cast<TapeSource&>(const_cast<Tape&>(*node.tape));
}

/// Calls `work`, which recurses for each level of a deep document, where the stack has room. It never
/// suspends.
void on_large_stack(ext::FunctionRef<void()> work);

/// The number of a container's items or members.
std::size_t size_of(TapeNode container);

}  // namespace weft::json::detail
