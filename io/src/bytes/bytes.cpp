#include <weft/io/bytes.hpp>

#include "bytes/buffer.hpp"

namespace weft {
namespace {

struct HeldString : detail::Storage, ext::Pooled {
  explicit HeldString(std::string&& its_text) noexcept : Storage(&destroy), text(std::move(its_text)) {}
  static void destroy(Storage& storage) noexcept { delete static_cast<HeldString*>(&storage); }

  std::string text;
};

}  // namespace

Bytes::Bytes(std::string_view text) {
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
