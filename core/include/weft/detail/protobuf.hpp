// As much of protobuf's wire format as OTLP needs. Field numbers are under 16, so that a tag is one byte.
#pragma once

#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace weft::detail::protobuf {

constexpr std::size_t varint_size(std::uint64_t value) noexcept {
  return (std::bit_width(value | 1) + 6) / 7;
}

/// The size of a field that holds `length` bytes.
constexpr std::size_t field_size(std::size_t length) noexcept { return 1 + varint_size(length) + length; }

/// Writes to memory that the caller has sized.
class Writer {
 public:
  explicit Writer(char* out) noexcept : out_(out) {}

  char* position() const noexcept { return out_; }

  Writer& number(int field, std::uint64_t value) noexcept { return tag(field, 0).varint(value); }

  Writer& fixed64(int field, std::uint64_t value) noexcept {
    static_assert(std::endian::native == std::endian::little);
    return tag(field, 1).raw({reinterpret_cast<const char*>(&value), sizeof value});
  }

  /// Begins a field whose `length` bytes the caller writes next.
  Writer& open(int field, std::size_t length) noexcept { return tag(field, 2).varint(length); }

  Writer& bytes(int field, std::string_view value) noexcept { return open(field, value.size()).raw(value); }

  Writer& raw(std::string_view bytes) noexcept {
    if (!bytes.empty()) std::memcpy(out_, bytes.data(), bytes.size());
    out_ += bytes.size();
    return *this;
  }

 private:
  Writer& tag(int field, int type) noexcept {
    assert(field < 16);
    *out_++ = static_cast<char>(field << 3 | type);
    return *this;
  }

  Writer& varint(std::uint64_t value) noexcept {
    for (; value >= 0x80; value >>= 7) *out_++ = static_cast<char>(value | 0x80);
    *out_++ = static_cast<char>(value);
    return *this;
  }

  char* out_;
};

struct Field {
  std::uint64_t number = 0;  ///< Zero if the message was cut short or is no protobuf.
  std::uint64_t value = 0;   ///< Of a varint.
  std::string_view bytes{};  ///< Of any other type.
};

/// Takes the first field off `message`, or all of a bad message.
inline Field take_field(std::string_view& message) noexcept {
  bool good = true;
  const auto varint = [&] {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !message.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(message.front());
      message.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    good = false;
    return value;
  };
  const std::uint64_t tag = varint();
  const std::uint64_t type = tag & 7;
  Field field{tag >> 3, type == 0 ? varint() : 0};
  const std::uint64_t length = type == 0   ? 0
                               : type == 1 ? 8
                               : type == 2 ? varint()
                               : type == 5 ? 4
                                           : UINT64_MAX;
  if (!good || length > message.size()) {
    message = {};
    return {};
  }
  field.bytes = message.substr(0, length);
  message.remove_prefix(length);
  return field;
}

}  // namespace weft::detail::protobuf
