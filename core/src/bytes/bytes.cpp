#include <weft/io/bytes.hpp>

#include <cstring>
#include <new>

#include <weft/io/ext/buffer.hpp>

namespace weft {
namespace {

struct HeldString : detail::Storage, ext::Pooled {
  explicit HeldString(std::string&& its_text) noexcept : Storage(&destroy), text(std::move(its_text)) {}
  static void destroy(Storage& storage) noexcept { delete static_cast<HeldString*>(&storage); }

  std::string text;
};

/// A header with a short text after it. Each line of a file is one, so it takes the shortest way to the
/// loop's cache.
struct ShortText : detail::Storage {
  static constexpr std::size_t longest = 1000;

  explicit ShortText(std::size_t its_size) noexcept : Storage(&destroy), size(its_size) {}
  static void destroy(Storage& storage) noexcept {
    ext::deallocate(&storage, sizeof(ShortText) + static_cast<ShortText&>(storage).size);
  }

  std::size_t size;
};

}  // namespace

Bytes::Bytes(std::string_view text) {
  if (text.empty()) return;
  if (text.size() <= ShortText::longest) {
    auto* const header = new (ext::allocate(sizeof(ShortText) + text.size())) ShortText(text.size());
    storage_ = ext::Ref<detail::Storage>::adopt(header);
    char* const copy = reinterpret_cast<char*>(header + 1);
    view_ = {copy, text.size()};
    std::memcpy(copy, text.data(), text.size());
    return;
  }
  io::Buffer buffer;
  buffer.append(text);
  *this = buffer.take(text.size());
}

Bytes::Bytes(std::string&& text) {
  auto* held = new HeldString(std::move(text));
  storage_ = ext::Ref<detail::Storage>::adopt(held);
  view_ = held->text;
}

}  // namespace weft
