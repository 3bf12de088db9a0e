#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <algorithm>

#include <weft/io/secret.hpp>

#include <weft/ext/simulation.hpp>
#include <weft/io/detail/openssl.hpp>
#include <weft/io/detail/work.hpp>

namespace weft {
namespace {

struct WipedString {
  explicit WipedString(std::string_view text) : bytes(text) {}
  explicit WipedString(std::size_t size) : bytes(size, '\0') {}
  ~WipedString() { OPENSSL_cleanse(bytes.data(), bytes.size()); }
  std::string bytes;
};

void fill_random(unsigned char* bytes, std::size_t size) {
  if (ext::Simulation* const simulation = ext::simulation()) [[unlikely]] {
    std::generate_n(bytes, size, [&] { return static_cast<unsigned char>(simulation->choose(256)); });
  } else {
    crypto::check(RAND_bytes_ex(nullptr, bytes, size, 0));
  }
}

}  // namespace

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  io::in_pieces(bytes, [](std::string_view piece) {
    fill_random(crypto::writable(const_cast<char*>(piece.data())), piece.size());
  });
  return bytes;
}

bool constant_time_equal(std::string_view a, std::string_view b) noexcept {
  return a.size() == b.size() && CRYPTO_memcmp(crypto::raw(a), crypto::raw(b), a.size()) == 0;
}

Secret::Secret(std::string_view bytes) {
  const auto held = std::make_shared<const WipedString>(bytes);
  bytes_ = {held, &held->bytes};
}

Secret Secret::random(std::size_t size) {
  return crypto::make_secret(size, [size](unsigned char* bytes) { fill_random(bytes, size); });
}

Secret crypto::make_secret(std::size_t size, ext::FunctionRef<void(unsigned char*)> fill) {
  WipedString scratch(size);
  fill(writable(scratch.bytes.data()));
  return Secret(scratch.bytes);
}

}  // namespace weft
