// bench-codecs OPERATION:FILE...: for each, the seconds that one call takes on a loop, and its result's size.
// codecs.js does the same with Node's APIs, and compare.py runs both.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <weft/flow/sources.hpp>
#include <weft/io/crypto.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/gzip_flow.hpp>
#include <weft/runtime.hpp>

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
      {"gunzip-async", [](const Bytes& data) { return weft::gunzip(data).size(); }},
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

/// The best of the rounds that fit into 40 ms, or of three if they fit into 600 ms. Each has twice the calls
/// of the last, until one takes 5 ms.
void measure(const Operation& operation, const Bytes& data) {
  using Clock = std::chrono::steady_clock;
  const auto since = [](Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  double best = 1e9;
  std::size_t size = 0;
  const auto first = Clock::now();
  for (int round = 0, calls = 1; since(first) < (round < 3 ? 0.6 : 0.04); ++round) {
    const auto start = Clock::now();
    for (int i = 0; i < calls; ++i) size = operation(data);
    const double seconds = since(start);
    best = std::min(best, seconds / calls);
    if (seconds < 0.005) calls *= 2;
  }
  std::printf("%g %zu\n", best, size);
}

}  // namespace

int main(int argc, char** argv) {
  weft::run([&] {
    const auto all = operations();
    for (const std::string& job : std::vector<std::string>(argv + 1, argv + argc)) {
      const std::size_t colon = job.find(':');
      measure(all.at(job.substr(0, colon)), weft::fs::read(job.substr(colon + 1)));
    }
  });
}
