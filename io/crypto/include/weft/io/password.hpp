// Keys from passwords. These are slow on purpose, so they go through `offload` and are cancelled as it is:
// one that has begun runs to its end. Any thread. Options that make no sense throw `std::invalid_argument`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/io/digest.hpp>
#include <weft/io/secret.hpp>

namespace weft {

struct Pbkdf2Options {
  Hash hash = Hash::sha256;
  std::uint32_t iterations = 600'000;
  /// Of the key, in bytes.
  std::size_t size = 32;
};

struct ScryptOptions {
  /// N, a power of two.
  std::uint64_t cost = std::uint64_t{1} << 17;
  /// r
  std::uint32_t block_size = 8;
  /// p
  std::uint32_t parallelism = 1;
  /// Of the key, in bytes.
  std::size_t size = 32;
  /// A job takes about 128 * N * r bytes while it runs. One that would take more than this is refused.
  std::size_t max_memory = std::size_t{256} << 20;
};

/// RFC 8018.
Secret pbkdf2(const Secret& password, std::string_view salt, const Pbkdf2Options& options = {});

/// RFC 7914.
Secret scrypt(const Secret& password, std::string_view salt, const ScryptOptions& options = {});

/// What to store for a password: `$scrypt$ln=17,r=8,p=1$<salt>$<hash>`, with a new random salt.
std::string hash_password(const Secret& password, const ScryptOptions& options = {});

/// Whether `stored` was made from this password. The costs are those in `stored`, so of the options only
/// `max_memory` counts. Throws `CorruptData` if it is not of that form.
[[nodiscard]] bool verify_password(const Secret& password, std::string_view stored,
                                   const ScryptOptions& options = {});

}  // namespace weft
