// bench-codecs OPERATION FILE SECONDS times one call on a loop. Its result is the size of the output.
#include <cstdio>
#include <functional>
#include <map>
#include <string>

#include <weft/flow/sources.hpp>
#include <weft/io/crypto.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/gzip_flow.hpp>
#include <weft/runtime.hpp>

#include "../timing.hpp"

namespace {

using weft::Bytes;
using Operation = std::function<std::size_t(const Bytes&)>;

weft::Flow<Bytes> chunks(const Bytes& data, std::size_t size = 65536) {
  return weft::flow::range(0, (data.size() + size - 1) / size).map([=](std::size_t i) {
    return data.slice(i * size, size);
  });
}

std::size_t total(const weft::Flow<Bytes>& flow) {
  return flow.reduce(std::size_t{0}, [](std::size_t sum, const Bytes& chunk) { return sum + chunk.size(); });
}

std::map<std::string, Operation> operations() {
  const weft::Secret key = weft::Secret::random();
  const weft::Aead gcm(weft::Cipher::aes_256_gcm, key);
  const weft::Aead chacha(weft::Cipher::chacha20_poly1305, key);
  const weft::SigningKey signer(key);
  return {
      {"gzip", [](const Bytes& data) { return weft::gzip(data).size(); }},
      {"gunzip", [](const Bytes& data) { return weft::gunzip(data).size(); }},
      {"gzip-flow", [](const Bytes& data) { return total(weft::flow::gzip(chunks(data))); }},
      {"gzip-events",
       [](const Bytes& data) { return total(weft::flow::gzip(chunks(data, 100), {.flush = true})); }},
      {"gunzip-flow", [](const Bytes& data) { return total(weft::flow::gunzip(chunks(data))); }},
      {"sha256", [](const Bytes& data) { return weft::sha256(data).size(); }},
      {"sha512", [](const Bytes& data) { return weft::sha512(data).size(); }},
      {"hmac", [=](const Bytes& data) { return weft::hmac(weft::Hash::sha256, key, data).size(); }},
      {"aes-256-gcm", [=](const Bytes& data) { return gcm.seal(data).size(); }},
      {"chacha20-poly1305", [=](const Bytes& data) { return chacha.seal(data).size(); }},
      {"ed25519", [=](const Bytes& data) { return signer.sign(data).size(); }},
      {"base64", [](const Bytes& data) { return weft::to_base64(data).size(); }},
  };
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return std::fputs("usage: bench-codecs OPERATION FILE SECONDS\n", stderr), 2;
  weft::run([&] {
    const Operation operation = operations().at(argv[1]);
    const Bytes data = weft::fs::read(argv[2]);
    report(std::stod(argv[3]), [&] { return operation(data); });
  });
}
