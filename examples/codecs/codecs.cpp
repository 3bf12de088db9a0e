// Compression and cryptography, each there and back.
#include <cstdio>
#include <string>

#include <weft/flow/sources.hpp>
#include <weft/io/crypto.hpp>
#include <weft/io/gzip_flow.hpp>
#include <weft/runtime.hpp>

bool whole_buffers(const std::string& text) {
  const weft::Bytes packed = weft::gzip(text);
  const weft::Bytes again = weft::gunzip(packed, {.max_size = 1'000'000});
  const weft::Bytes quick = weft::compress(weft::Compression::zlib, text, {.level = 1});

  return again == text && weft::decompress(weft::Compression::zlib, quick) == text;
}

bool flows() {
  const auto events = weft::flow::of(weft::Bytes("first\n"), weft::Bytes("second\n"));
  const weft::Flow<weft::Bytes> packed = weft::flow::gzip(events, {.flush = true});
  std::string received;
  weft::flow::gunzip(packed).for_each([&](const weft::Bytes& chunk) { received += chunk; });

  return received == "first\nsecond\n";
}

bool hashes() {
  const std::string name = weft::sha256("hello, world").hex();

  weft::Hasher hasher(weft::Hash::sha256);
  hasher.update("hello, ").update("world");
  const weft::Digest digest = hasher.digest();

  const weft::Secret key = weft::Secret::random();
  const std::string signature = weft::hmac(weft::Hash::sha256, key, "payload").hex();
  const bool genuine = weft::hmac(weft::Hash::sha256, key, "payload") == weft::from_hex(signature);

  return digest.hex() == name && genuine;
}

bool encryption() {
  const weft::Aead box(weft::Cipher::aes_256_gcm, weft::Secret::random());
  const std::string cookie = weft::to_base64url(box.seal("user=17", {.associated = "login"}));
  const weft::Bytes login = box.open(weft::from_base64(cookie), {.associated = "login"});

  return login == "user=17";
}

bool signatures() {
  const weft::SigningKey key(weft::Secret::random());
  const std::string signature = key.sign("release 1.4");
  const bool genuine = key.verifying_key().verify("release 1.4", signature);

  return genuine;
}

bool passwords() {
  const std::string stored = weft::hash_password(weft::Secret("correct horse"));
  const bool right = weft::verify_password(weft::Secret("correct horse"), stored);

  std::puts(stored.c_str());
  return right;
}

int main() {
  return weft::run([] {
    return whole_buffers(std::string(100'000, 'a')) && flows() && hashes() && encryption() && signatures() &&
                   passwords()
               ? 0
               : 1;
  });
}
