#include <array>
#include <cstdint>
#include <cstring>

#include <weft/io/encoding.hpp>

#include <weft/io/detail/lines.hpp>
#include <weft/io/detail/output.hpp>

namespace weft {
namespace {

/// An encoding in which `Digits` digits stand for one byte fewer: hex has two, base64 four.
template <std::size_t Digits>
class Radix {
 public:
  /// Decoding takes the `other` digits too.
  constexpr Radix(std::string_view digits, std::string_view other) {
    for (std::size_t i = 0; i < pairs_.size(); ++i) pairs_[i] = {digits[i >> bits], digits[i & mask]};
    values_.fill(no_digit);
    for (std::size_t i = 0; i < digits.size(); ++i) {
      values_[byte(digits[i])] = values_[byte(other[i])] = static_cast<std::uint8_t>(i);
    }
  }

  std::string encode(std::string_view data, bool padded) const {
    std::string text = io::output_string((data.size() + bytes - 1) / bytes * Digits);
    char* out = text.data();
    const auto put = [&](const char* in) {
      std::uint32_t group = 0;
#pragma GCC unroll 4
      for (std::size_t i = 0; i < bytes; ++i) group = group << 8 | byte(in[i]);
#pragma GCC unroll 4
      for (std::size_t i = 2; i <= Digits; i += 2, out += 2) {
        std::memcpy(out, &pairs_[(group >> (Digits - i) * bits) % pairs_.size()], 2);
      }
    };
    for (; data.size() >= bytes; data.remove_prefix(bytes)) put(&data.front());
    if (!data.empty()) {
      std::array<char, bytes> last{};
      data.copy(last.data(), bytes);
      put(last.data());
      const std::size_t missing = bytes - data.size();
      text.replace(text.size() - missing, missing, padded ? missing : 0, '=');
    }
    return text;
  }

  std::string decode(std::string_view text, const char* name) const {
    std::string data = io::output_string((text.size() / Digits + 1) * bytes);
    char* out = data.data();
    const auto put = [&](std::uint32_t whole) {
#pragma GCC unroll 4
      for (std::size_t i = 1; i <= bytes; ++i) *out++ = static_cast<char>(whole >> (bytes - i) * 8);
    };
    std::uint32_t group = 0;
    std::size_t held = 0;  // digits in `group`
    std::size_t padding = 0;
    for (std::size_t at = text.starts_with(io::byte_order_mark) ? 3 : 0; at < text.size();) {
      if (held == 0) {
        for (std::uint32_t whole = 0; text.size() - at >= Digits && read(&text[at], whole); at += Digits)
          put(whole);
        if (at == text.size()) break;
      }
      const char next = text[at];
      if (values_[byte(next)] != no_digit && padding == 0) {
        group = group << bits | values_[byte(next)];
        held = (held + 1) % Digits;
        if (held == 0) put(group);
      } else if (next == '=' && held >= 2 && held + padding < Digits) {
        ++padding;
      } else if (next != ' ' && (next < '\t' || next > '\r')) {
        throw CorruptData(std::string(name) + ": the character at byte " + std::to_string(at) +
                          " does not belong");
      }
      ++at;
    }
    if (held == 1 || (padding > 0 && held + padding < Digits)) {
      throw TruncatedData(std::string(name) + ": the text is truncated");
    }
    auto size = static_cast<std::size_t>(out - data.data());
    if (held > 0) {
      put(group << (Digits - held) * bits);
      size += held - 1;
    }
    data.resize(size);
    return data;
  }

 private:
  static constexpr std::size_t bytes = Digits - 1;
  static constexpr std::size_t bits = 8 * bytes / Digits;
  static constexpr std::uint32_t mask = (1U << bits) - 1;
  static constexpr std::uint8_t no_digit = 0xff;

  static constexpr std::uint8_t byte(char c) noexcept { return static_cast<std::uint8_t>(c); }

  /// Whether a whole group of digits stands at `in`.
  bool read(const char* in, std::uint32_t& group) const noexcept {
    std::uint32_t all = 0;
    group = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < Digits; ++i) {
      all |= values_[byte(in[i])];
      group = group << bits | values_[byte(in[i])];
    }
    return all <= mask;
  }

  std::array<std::array<char, 2>, std::size_t{1} << 2 * bits> pairs_{};
  std::array<std::uint8_t, 256> values_{};
};

constexpr std::string_view standard_digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr std::string_view url_digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

constexpr Radix<2> hex("0123456789abcdef", "0123456789ABCDEF");
constexpr Radix<4> base64(standard_digits, url_digits);
constexpr Radix<4> base64url(url_digits, standard_digits);

}  // namespace

std::string to_hex(std::string_view bytes) { return hex.encode(bytes, false); }
std::string from_hex(std::string_view text) { return hex.decode(text, "hex"); }
std::string to_base64(std::string_view bytes) { return base64.encode(bytes, true); }
std::string to_base64url(std::string_view bytes) { return base64url.encode(bytes, false); }
std::string from_base64(std::string_view text) { return base64.decode(text, "base64"); }

}  // namespace weft
