// Ed25519 signatures (RFC 8032). Keys are immutable, so any threads may use them at once.
// Nothing here waits.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <weft/io/codec_errors.hpp>
#include <weft/io/secret.hpp>

namespace weft {

namespace crypto {
struct Ed25519Key;
}

class VerifyingKey {
 public:
  /// Throws `std::invalid_argument` unless there are 32 bytes.
  explicit VerifyingKey(std::string_view bytes);

  /// From a "PUBLIC KEY" block. Throws `CorruptData` if there is none, or its key is of another kind.
  static VerifyingKey from_pem(std::string_view text);

  // A move copies, so that it leaves no empty key behind.
  VerifyingKey(const VerifyingKey&) = default;
  VerifyingKey& operator=(const VerifyingKey&) = default;

  std::string bytes() const;

  /// Whether the owner of this key made `signature` for `message`.
  [[nodiscard]] bool verify(std::string_view message, std::string_view signature) const;

 private:
  std::shared_ptr<const crypto::Ed25519Key> key_;
};

class SigningKey {
 public:
  /// Any 32 random bytes are a key, so `Secret::random()` makes a new one. Throws `std::invalid_argument` for
  /// any other size.
  explicit SigningKey(const Secret& seed);

  /// From a "PRIVATE KEY" block. Throws `CorruptData` if there is none, or its key is encrypted or of another
  /// kind.
  static SigningKey from_pem(std::string_view text);

  SigningKey(const SigningKey&) = default;
  SigningKey& operator=(const SigningKey&) = default;

  VerifyingKey verifying_key() const;

  /// 64 bytes.
  std::string sign(std::string_view message) const;

 private:
  std::shared_ptr<const crypto::Ed25519Key> key_;
};

}  // namespace weft
