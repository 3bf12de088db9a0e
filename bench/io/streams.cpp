// TLS, Unix sockets, UDP and lines, with both ends on one loop. Each floor does the same work on one thread,
// in an order that never has to poll or wait.
#include <benchmark/benchmark.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <sstream>
#include <string>

#include <weft/flow/sources.hpp>
#include <weft/io/lines.hpp>
#include <weft/io/tls.hpp>
#include <weft/io/udp.hpp>
#include <weft/io/uds.hpp>
#include <weft/task.hpp>

#include <weft/io/detail/tls_context.hpp>
#include "plain_pair.hpp"
#include "support/certificates.hpp"

namespace {

using benchmark::State;
namespace tls = weft::tls;

struct Keys {
  weft::test::Authority root;
  tls::Credentials credentials = root.issue().credentials();
  tls::Trust trust = root.trust();
};

struct SecurePair {
  explicit SecurePair(const Keys& keys, const weft::tcp::Listener& listener = weft::tcp::listen()) {
    const weft::Task<> accepting =
        weft::spawn([&] { far = tls::accept(listener.accept(), keys.credentials); });
    near = tls::connect("127.0.0.1", listener.port(), {.trust = keys.trust});
    accepting.get();
  }

  tls::Stream near;
  tls::Stream far;
};

/// OpenSSL on its own sockets, with weft's certificates and ciphers, and its buffers kept.
struct PlainSecurePair {
  explicit PlainSecurePair(const Keys& keys)
      : near(SSL_new(weft::io::TlsContext::of(keys.trust)->native())),
        far(SSL_new(weft::io::TlsContext::of(keys.credentials)->native())) {
    for (const auto& [ssl, fd] : {std::pair{near.get(), sockets.near}, {far.get(), sockets.far}}) {
      BIO_socket_nbio(fd, 1);
      SSL_set_fd(ssl, fd);
      SSL_clear_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
      SSL_set_read_ahead(ssl, 1);
    }
    for (bool done = false; !done;) {
      SSL_connect(near.get());
      done = SSL_accept(far.get()) == 1;
    }
  }

  PlainPair sockets;
  weft::crypto::Owned<SSL, SSL_free> near;
  weft::crypto::Owned<SSL, SSL_free> far;
};

void tls_handshake_weft(State& state) {
  const Keys keys;
  const weft::tcp::Listener listener = weft::tcp::listen();
  for (auto _ : state) const SecurePair pair(keys, listener);
}
BENCHMARK(tls_handshake_weft);

void tls_handshake_floor(State& state) {
  const Keys keys;
  for (auto _ : state) const PlainSecurePair pair(keys);
}
BENCHMARK(tls_handshake_floor);

/// An iteration is one write of `range(0)` bytes, and its share of the reads.
void one_way(State& state, const weft::ByteStream& near, const weft::ByteStream& far) {
  const std::string block(state.range(0), 'x');
  const weft::Task<std::size_t> reader = weft::spawn([&] { return far.chunks().count(); });
  for (auto _ : state) near.write(block);
  near.shutdown();
  reader.get();
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

void tls_one_way_weft(State& state) {
  const SecurePair pair(Keys{});
  one_way(state, pair.near, pair.far);
}
BENCHMARK(tls_one_way_weft)->Arg(64)->Arg(16 << 10)->Arg(1 << 20);

void tls_one_way_floor(State& state) {
  const PlainSecurePair pair(Keys{});
  std::string record(std::min<std::size_t>(state.range(0), 16 << 10), 'x');
  const int size = static_cast<int>(record.size());
  for (auto _ : state) {
    for (std::int64_t left = state.range(0); left > 0; left -= size) {
      SSL_write(pair.near.get(), record.data(), size);
      while (SSL_read(pair.far.get(), record.data(), size) <= 0) {
      }
    }
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(tls_one_way_floor)->Arg(64)->Arg(16 << 10)->Arg(1 << 20);

void uds_one_way_weft(State& state) {
  const auto [near, far] = weft::uds::pair();
  one_way(state, near, far);
}
BENCHMARK(uds_one_way_weft)->Arg(64)->Arg(16 << 10)->Arg(1 << 20);

/// An iteration is a datagram of 100 bytes that a socket sends to itself, in bursts of 32.
constexpr int burst = 32;

void udp_weft(State& state) {
  const std::string message(100, 'x');
  const weft::udp::Socket socket = weft::udp::bind();
  const weft::Address own = socket.address();
  while (state.KeepRunningBatch(burst)) {
    for (int i = 0; i < burst; ++i) socket.send_to(message, own);
    for (int i = 0; i < burst; ++i) socket.receive();
  }
}
BENCHMARK(udp_weft);

void udp_floor(State& state) {
  std::string message(100, 'x');
  const weft::Address own = weft::udp::bind().address();
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  if (bind(fd, own.native(), own.native_size()) < 0) state.SkipWithError("the port has been taken");
  while (state.KeepRunningBatch(burst)) {
    for (int i = 0; i < burst; ++i)
      sendto(fd, message.data(), message.size(), 0, own.native(), own.native_size());
    for (int i = 0; i < burst; ++i) recv(fd, message.data(), message.size(), 0);
  }
  close(fd);
}
BENCHMARK(udp_floor);

/// An iteration is a line of 80 bytes.
constexpr int line_count = 800;

std::string page() {
  std::string text;
  for (int i = 0; i < line_count; ++i) text.append(79, 'x').append(1, '\n');
  return text;
}

void lines_split_weft(State& state) {
  const weft::Flow<weft::Bytes> lines = weft::split_lines(weft::flow::of(weft::Bytes(page())));
  while (state.KeepRunningBatch(line_count)) benchmark::DoNotOptimize(lines.count());
}
BENCHMARK(lines_split_weft);

void lines_read_weft(State& state) {
  const weft::Bytes text(page());
  const auto [near, far] = weft::uds::pair();
  while (state.KeepRunningBatch(line_count)) {
    near.write(text);
    for (int i = 0; i < line_count; ++i) far.read_line();
  }
}
BENCHMARK(lines_read_weft);

void lines_getline(State& state) {
  std::istringstream text(page());
  std::string line;
  while (state.KeepRunningBatch(line_count)) {
    for (int i = 0; i < line_count; ++i) std::getline(text, line);
    text.seekg(0);
  }
}
BENCHMARK(lines_getline);

}  // namespace
