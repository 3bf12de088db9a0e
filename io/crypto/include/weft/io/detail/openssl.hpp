// What every use of libcrypto needs.
#pragma once

#include <openssl/evp.h>

#include <string_view>

#include <weft/ext/function_ref.hpp>
#include <weft/io/digest.hpp>

#include <weft/io/detail/owned.hpp>

namespace weft::crypto {

using io::Owned;

/// What OpenSSL says of its last failure. It leaves the thread's error queue empty.
const char* take_openssl_reason() noexcept;

/// Throws `std::runtime_error` with that reason.
[[noreturn]] void fail();

inline void check(int result) {
  if (result <= 0) fail();
}

template <class T>
T* check(T* object) {
  if (object == nullptr) fail();
  return object;
}

inline const unsigned char* raw(std::string_view bytes) noexcept {
  // To OpenSSL, null often means "as before" and not "empty".
  return reinterpret_cast<const unsigned char*>(bytes.empty() ? "" : bytes.data());
}

inline unsigned char* writable(char* bytes) noexcept { return reinterpret_cast<unsigned char*>(bytes); }

/// Throws `std::invalid_argument`, naming `what`, unless it has `size` bytes.
void require_size(std::string_view bytes, std::size_t size, std::string_view what);

/// The secret that `fill` writes. No other copy of it is left in memory.
Secret make_secret(std::size_t size, ext::FunctionRef<void(unsigned char*)> fill);

/// Looking an algorithm up costs more than a small job does, so each is fetched once and kept.
const EVP_MD* algorithm(Hash hash);

/// The parameter, for a MAC or a KDF, that chooses `hash`.
OSSL_PARAM digest_parameter(Hash hash);

}  // namespace weft::crypto
