// SHA-2 and HMAC. Any thread. Only `Hasher::update_offloaded` waits.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <weft/io/encoding.hpp>
#include <weft/io/secret.hpp>

namespace weft {

enum class Hash : std::uint8_t { sha224, sha256, sha384, sha512, sha512_224, sha512_256 };

/// A hash or an HMAC, as raw bytes. Comparing it takes constant time.
class Digest {
 public:
  static constexpr std::size_t max_size = 64;

  /// Throws `std::length_error` for more than `max_size` bytes.
  explicit Digest(std::string_view bytes);

  std::size_t size() const noexcept { return size_; }
  std::string_view view() const noexcept { return {bytes_.data(), size_}; }
  operator std::string_view() const noexcept { return view(); }  // NOLINT(google-explicit-constructor)
  std::string hex() const { return to_hex(view()); }

  bool operator==(const Digest& other) const noexcept { return *this == other.view(); }
  bool operator==(std::string_view bytes) const noexcept { return constant_time_equal(view(), bytes); }

 private:
  std::array<char, max_size> bytes_{};
  std::size_t size_;
};

Digest digest(Hash hash, std::string_view data);
inline Digest sha256(std::string_view data) { return digest(Hash::sha256, data); }
inline Digest sha384(std::string_view data) { return digest(Hash::sha384, data); }
inline Digest sha512(std::string_view data) { return digest(Hash::sha512, data); }

Digest hmac(Hash hash, const Secret& key, std::string_view data);

namespace crypto {
class HashState;
}

/// A hash or an HMAC of data that comes in pieces. One task at a time may change it. A copy goes on from the
/// same point.
class Hasher {
 public:
  explicit Hasher(Hash hash);
  /// An HMAC.
  Hasher(Hash hash, const Secret& key);

  Hasher(const Hasher& other);
  Hasher& operator=(const Hasher& other);
  ~Hasher();

  Hasher& update(std::string_view data);

  /// `update`, on the pool if `data` is large. It counts as a wait at every size. If it is cancelled, none of
  /// `data` has been added.
  Hasher& update_offloaded(std::string_view data);

  /// Of everything so far. More may follow.
  Digest digest() const;

 private:
  std::unique_ptr<crypto::HashState> state_;
};

}  // namespace weft
