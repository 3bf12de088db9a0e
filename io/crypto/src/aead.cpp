#include <openssl/err.h>

#include <algorithm>

#include <weft/io/aead.hpp>

#include <weft/io/detail/openssl.hpp>
#include <weft/io/detail/output.hpp>
#include <weft/io/detail/work.hpp>

namespace weft {
namespace crypto {
namespace {

/// In the order of `Cipher`.
constexpr std::array cipher_names{"AES-128-GCM", "AES-192-GCM", "AES-256-GCM", "ChaCha20-Poly1305"};

const EVP_CIPHER* cipher_algorithm(Cipher cipher) {
  static const auto fetched = [] {
    std::array<const EVP_CIPHER*, cipher_names.size()> all{};
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = check(EVP_CIPHER_fetch(nullptr, cipher_names[i], nullptr));
    return all;
  }();
  return fetched.at(static_cast<std::size_t>(cipher));
}

/// The encryption or decryption of one message.
struct CipherOperation {
  Cipher cipher;
  const Secret& key;
  const Nonce& nonce;
  std::string_view associated;
  std::string_view input;

  /// `prefix`, the ciphertext and the tag.
  Bytes seal(std::string_view prefix) const {
    io::Buffer output;
    io::reserve_output(output, prefix.size() + input.size() + Aead::tag_size);
    output.append(prefix);
    const Context context = transform(true, output);
    int none = 0;
    check(EVP_CipherFinal_ex(context.get(), writable(output.end()), &none));
    check(EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_GET_TAG, Aead::tag_size, output.end()));
    output.commit(Aead::tag_size);
    return output.take(output.size());
  }

  Bytes open(std::string_view tag) const {
    io::Buffer output;
    io::reserve_output(output, input.size() + 1);
    const Context context = transform(false, output);
    check(EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_SET_TAG, Aead::tag_size,
                              const_cast<char*>(tag.data())));
    if (int none = 0; EVP_CipherFinal_ex(context.get(), writable(output.end()), &none) <= 0) {
      ERR_clear_error();
      throw CorruptData("open: the message was changed, or the key or the associated data is another");
    }
    return output.take(output.size());
  }

  using Context = Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free>;

  Context transform(bool encrypt, io::Buffer& output) const {
    Context context(check(EVP_CIPHER_CTX_new()));
    check(EVP_CipherInit_ex2(context.get(), cipher_algorithm(cipher), raw(key.reveal()), raw(nonce.view()),
                             encrypt, nullptr));
    const auto update = [&](unsigned char* to, std::string_view piece) {
      int size = 0;
      if (!piece.empty())
        check(EVP_CipherUpdate(context.get(), to, &size, raw(piece), static_cast<int>(piece.size())));
      return static_cast<std::size_t>(size);
    };
    io::in_pieces(associated, [&](std::string_view piece) { update(nullptr, piece); });
    io::in_pieces(input,
                  [&](std::string_view piece) { output.commit(update(writable(output.end()), piece)); });
    return context;
  }
};

void require_at_least(std::string_view sealed, std::size_t size) {
  if (sealed.size() < size) throw TruncatedData("open: the message is truncated");
}

}  // namespace
}  // namespace crypto

Nonce::Nonce(std::string_view bytes) {
  crypto::require_size(bytes, size, "a nonce");
  std::ranges::copy(bytes, bytes_.begin());
}

Aead::Aead(Cipher cipher, const Secret& key) : cipher_(cipher), key_(key) {
  const int size = EVP_CIPHER_get_key_length(crypto::cipher_algorithm(cipher));
  crypto::require_size(key.reveal(), size,
                       std::string("a key for ") + crypto::cipher_names[static_cast<std::size_t>(cipher)]);
}

Bytes Aead::seal(std::string_view message, const SealOptions& options) const {
  const Nonce nonce(random_bytes(Nonce::size));
  return crypto::CipherOperation{cipher_, key_, nonce, options.associated, message}.seal(nonce.view());
}

Bytes Aead::open(std::string_view sealed, const SealOptions& options) const {
  crypto::require_at_least(sealed, Nonce::size);
  return open_with_nonce(Nonce(sealed.substr(0, Nonce::size)), sealed.substr(Nonce::size), options);
}

Bytes Aead::seal_with_nonce(const Nonce& nonce, std::string_view message, const SealOptions& options) const {
  return crypto::CipherOperation{cipher_, key_, nonce, options.associated, message}.seal("");
}

Bytes Aead::open_with_nonce(const Nonce& nonce, std::string_view sealed, const SealOptions& options) const {
  crypto::require_at_least(sealed, tag_size);
  const std::size_t size = sealed.size() - tag_size;
  return crypto::CipherOperation{cipher_, key_, nonce, options.associated, sealed.substr(0, size)}.open(
      sealed.substr(size));
}

}  // namespace weft
