#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <weft/io/secret.hpp>

#include "bytes/work.hpp"
#include "crypto/openssl.hpp"

namespace weft {
namespace {

constexpr std::size_t random_in_place = std::size_t{32} * 1024;

void wipe(std::string& bytes) noexcept { OPENSSL_cleanse(bytes.data(), bytes.size()); }

struct Wiped {
  explicit Wiped(std::string_view text) : bytes(text) {}
  ~Wiped() { wipe(bytes); }
  std::string bytes;
};

}  // namespace

std::string random_bytes(std::size_t count) {
  const auto make = [count] {
    std::string bytes(count, '\0');
    io::in_pieces(bytes, [](std::string_view piece) {
      crypto::check(
          RAND_bytes_ex(nullptr, crypto::writable(const_cast<char*>(piece.data())), piece.size(), 0));
    });
    return bytes;
  };
  return count <= random_in_place ? make() : offload(make);
}

bool constant_time_equal(std::string_view a, std::string_view b) noexcept {
  return a.size() == b.size() && CRYPTO_memcmp(crypto::raw(a), crypto::raw(b), a.size()) == 0;
}

Secret::Secret(std::string_view bytes) {
  const auto held = std::make_shared<const Wiped>(bytes);
  bytes_ = {held, &held->bytes};
}

Secret Secret::random(std::size_t size) {
  std::string bytes = random_bytes(size);
  const Secret secret(bytes);
  wipe(bytes);
  return secret;
}

}  // namespace weft
