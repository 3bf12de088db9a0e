#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <weft/io/bytes.hpp>
#include <weft/io/codec_errors.hpp>
#include <weft/io/secret.hpp>

namespace weft {

enum class Cipher : std::uint8_t { aes_128_gcm, aes_192_gcm, aes_256_gcm, chacha20_poly1305 };

/// Twelve bytes that no other message under the same key has.
class Nonce {
 public:
  static constexpr std::size_t size = 12;

  /// Throws `std::invalid_argument` for any other size.
  explicit Nonce(std::string_view bytes);

  std::string_view view() const noexcept { return {bytes_.data(), size}; }

 private:
  std::array<char, size> bytes_;
};

struct SealOptions {
  /// Neither encrypted nor sent, but a message opens only with the same: what it is for, or whose it is.
  std::string_view associated{};
};

/// Authenticated encryption under one key. It is immutable, so any threads may use it at once.
/// Nothing here waits.
class Aead {
 public:
  static constexpr std::size_t tag_size = 16;

  /// Throws `std::invalid_argument` unless the key has the cipher's size.
  Aead(Cipher cipher, const Secret& key);

  /// A random nonce, the ciphertext and the tag. Change the key before it has sealed 2^32 messages.
  Bytes seal(std::string_view message, const SealOptions& options = {}) const;

  /// The message. Throws `CorruptData` if `sealed`, the key or the associated data is not as it was.
  Bytes open(std::string_view sealed, const SealOptions& options = {}) const;

  /// The ciphertext and the tag, for a protocol that lays down its own nonces. Using a nonce twice gives away
  /// both messages, and lets others forge more.
  Bytes seal_with_nonce(const Nonce& nonce, std::string_view message, const SealOptions& options = {}) const;
  Bytes open_with_nonce(const Nonce& nonce, std::string_view sealed, const SealOptions& options = {}) const;

 private:
  Cipher cipher_;
  Secret key_;
};

}  // namespace weft
