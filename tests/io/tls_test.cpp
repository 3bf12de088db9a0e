#include <openssl/ssl.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include <weft/io/detail/openssl.hpp>
#include <weft/io/tls.hpp>
#include <weft/scope.hpp>

#include "io/pair.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

using tls::Cause;
using tls::Pem;

/// Both handshakes, under way.
struct Handshake {
  Handshake(const tls::Credentials& credentials, const tls::ConnectOptions& connecting,
            const tls::AcceptOptions& accepting = {}, const std::string& host = "localhost") {
    Pair pair;
    server = spawn([=, far = std::move(pair.far)]() mutable {
      return tls::accept(std::move(far), credentials, accepting);
    });
    client = spawn([=, near = std::move(pair.near)]() mutable {
      return tls::connect(std::move(near), host, connecting);
    });
  }

  Task<tls::Stream> server;
  Task<tls::Stream> client;
};

struct SecurePair {
  explicit SecurePair(const Handshake& handshake)
      : near(handshake.client.take()), far(handshake.server.take()) {}
  explicit SecurePair(const Authority& authority = {})
      : SecurePair(Handshake(authority.issue().credentials(), {.trust = authority.trust()})) {}

  tls::Stream near;
  tls::Stream far;
};

void expect_failure(Cause cause, const std::string& part, ext::FunctionRef<void()> body) {
  try {
    body();
    ADD_FAILURE() << "nothing thrown for: " << part;
  } catch (const tls::Error& error) {
    EXPECT_EQ(error.cause(), cause) << error.what();
    EXPECT_PRED2(contains, error.what(), part);
  }
}

void expect_refusal_by_client(Cause cause, const std::string& part, const Handshake& handshake) {
  expect_failure(cause, part, [&] { handshake.client.take(); });
  expect_failure(Cause::refused, "alert", [&] { handshake.server.take(); });
}

TEST(Tls, CarriesWritesOfAnySizeBothWaysAndEndsEachOnItsOwn) {
  on_loops(2, [] {
    const SecurePair pair;
    const std::string text = noise(2 * mib);
    const Task<> echo = spawn_on(1, [&] {
      pair.far.write(pair.far.chunks());
      pair.far.write("after the end");
      pair.far.close();
    });
    const Task<> writer = spawn([&] {
      std::minstd_rand random(1);
      for (std::string_view rest = text; !rest.empty();) {
        const Bytes part(rest.substr(0, 1 + random() % (std::size_t{1} << random() % 20)));
        random() % 2 == 0 ? pair.near.write(part) : pair.near.write(part.view());
        rest.remove_prefix(part.size());
      }
      pair.near.shutdown();
    });
    EXPECT_TRUE(pair.near.read_all() == text + "after the end");
    echo.get();
  });
}

TEST(Tls, VerifiesANameOrAnAddressThroughAChain) {
  on_loops(1, [] {
    const Authority root;
    const tls::Credentials credentials = root.intermediate().issue().credentials();
    for (const auto& [host, asked] :
         {std::pair{"localhost.", "localhost"}, {"127.0.0.1", ""}, {"[::1]", ""}}) {
      const SecurePair pair(Handshake(credentials, {.trust = root.trust()}, {}, host));
      EXPECT_EQ(pair.far.agreement().server_name, asked);
      EXPECT_EQ(pair.near.agreement().peer_subject, "CN=localhost");
      EXPECT_EQ(pair.near.agreement().version, "TLSv1.3");
    }
  });
}

TEST(Tls, NamesWhatIsWrongWithACertificate) {
  on_loops(1, [] {
    const Authority root;
    const tls::ConnectOptions trusting{.trust = root.trust()};
    const tls::Credentials good = root.issue().credentials();
    expect_refusal_by_client(Cause::expired, "has expired",
                             {root.issue({"localhost"}, {.valid_days = -1}).credentials(), trusting});
    expect_refusal_by_client(Cause::wrong_name, "other.test at 127.0.0.1",
                             {good, trusting, {}, "other.test"});
    expect_refusal_by_client(Cause::wrong_name, "another name", {good, trusting, {}, "127.0.0.2"});
    expect_refusal_by_client(Cause::unknown_issuer, "unknown issuer", {good, {.trust = Authority().trust()}});
    expect_refusal_by_client(Cause::unknown_issuer, "unknown issuer", {good, {}});
    for (const char* host : {"", ".", ".localhost"})
      EXPECT_THROW(tls::connect(Pair().near, host, trusting), std::invalid_argument);
    const SecurePair careless(Handshake(good, {.trust = tls::Trust({.verify = false})}, {}, "other.test"));
    EXPECT_EQ(careless.near.agreement().peer_subject, "");
  });
}

TEST(Tls, ChoosesTheCertificateByNameAndTheProtocolByTheServersOrder) {
  on_loops(1, [] {
    const Authority root;
    const tls::Credentials credentials(
        {.certificates = {root.issue().identity(), root.issue({"*.shop.test"}).identity(),
                          root.issue({"eu.shop.test"}).identity()}});
    for (const auto& [host, subject] : {std::pair{"EU.shop.test", "CN=eu.shop.test"},
                                        {"us.shop.test", "CN=*.shop.test"},
                                        {"127.0.0.1", "CN=localhost"}}) {
      const SecurePair pair(Handshake(credentials, {.trust = root.trust(), .alpn = {"c", "b", "a"}},
                                      {.alpn = {"a", "b"}}, host));
      EXPECT_EQ(pair.near.agreement().peer_subject, subject);
      EXPECT_EQ(pair.near.agreement().protocol, "a");
      EXPECT_EQ(pair.far.agreement().protocol, "a");
    }
    const Handshake strangers(credentials, {.trust = root.trust(), .alpn = {"c"}}, {.alpn = {"a"}});
    expect_failure(Cause::protocol, "no application protocol", [&] { strangers.server.take(); });
    expect_failure(Cause::refused, "no application protocol", [&] { strangers.client.take(); });
  });
}

TEST(Tls, AsksClientsForCertificates) {
  on_loops(1, [] {
    const Authority root;
    const Authority staff;
    tls::ServerOptions options{.certificates = {root.issue().identity()},
                               .client_roots = Pem::text(staff.pem())};
    const auto as = [&](const std::optional<tls::Identity>& identity) {
      return Handshake(tls::Credentials(options),
                       {.trust = tls::Trust({.roots = Pem::text(root.pem()), .identity = identity})});
    };
    EXPECT_EQ(SecurePair(as(staff.issue({"alice"}).identity())).far.agreement().peer_subject, "CN=alice");
    const Handshake nobody = as(std::nullopt);
    expect_failure(Cause::bad_certificate, "no certificate", [&] { nobody.server.take(); });
    expect_failure(Cause::refused, "certificate required", [&] { nobody.client.take().read(); });
    options.require_client_certificate = false;
    EXPECT_EQ(SecurePair(as(std::nullopt)).far.agreement().peer_subject, "");
    expect_failure(Cause::unknown_issuer, "issuer",
                   [&] { as(root.issue({"alice"}).identity()).server.take(); });
  });
}

TEST(Tls, ReloadsFilesAndKeepsTheOldOnesIfThatFails) {
  on_loops(1, [] {
    const Authority root;
    const std::string path = ::testing::TempDir() + "weft-tls-" + std::to_string(getpid()) + ".pem";
    const auto save = [&](const std::string& text) {
      std::ofstream file(path);
      file << "\xEF\xBB\xBF";
      for (const char c : text) file << (c == '\n' ? "\r" : "") << c;
    };
    const Issued first = root.issue({"first", "localhost"});
    const Issued second = root.issue({"second", "localhost"});
    save(first.key + first.chain);
    const tls::Credentials credentials(
        {.certificates = {{.chain = Pem::file(path), .key = Pem::file(path)}}});
    const auto shown = [copy = credentials, &root] {
      return SecurePair(Handshake(copy, {.trust = root.trust()})).near.agreement().peer_subject;
    };
    save(second.chain + first.key);
    expect_failure(Cause::key_mismatch, path + " does not match", [&] { credentials.reload(); });
    save(second.key + second.chain + root.pem().substr(0, 200));
    expect_failure(Cause::bad_pem, "certificate 2 in " + path + " is damaged", [&] { credentials.reload(); });
    EXPECT_EQ(shown(), "CN=first");
    save(second.chain + second.key);
    credentials.reload();
    std::filesystem::remove(path);
    EXPECT_EQ(thrown_by([&] { credentials.reload(); }), "open " + path + ": No such file or directory");
    EXPECT_EQ(shown(), "CN=second");
  });
}

TEST(Tls, SaysWhyAKeyCannotBeLoaded) {
  const Issued issued = Authority().issue({"localhost"}, {.password = "secret"});
  const auto load = [](const tls::Identity& identity) { tls::Credentials({.certificates = {identity}}); };
  const Pem chain = Pem::text(issued.chain);
  const Pem key = Pem::text(issued.key);
  load({chain, key, "secret"});
  expect_failure(Cause::bad_pem, "password is missing", [&] { load({chain, key}); });
  expect_failure(Cause::bad_pem, "password is wrong", [&] { load({chain, key, "guess"}); });
  expect_failure(Cause::bad_pem, "no certificate", [&] { load({key, chain}); });
  expect_failure(Cause::bad_pem, "no private key", [&] { load({chain, chain}); });
  expect_failure(Cause::bad_pem, "use Pem::text", [&] { load({chain, Pem::file(issued.key)}); });
}

TEST(Tls, TellsTruncationFromACleanEnd) {
  on_loops(1, [] {
    const Authority root;
    Pair client_side;
    Pair server_side;
    const Task<> up = spawn([&] { server_side.near.write(client_side.far.chunks()); });
    // A byte at a time, so that every record arrives in parts.
    const Task<> down = spawn([&] {
      for (;;) {
        client_side.far.write(server_side.near.read_exactly(1));
        client_side.far.flush();
      }
    });
    const Task<tls::Stream> accepted =
        spawn([&] { return tls::accept(std::move(server_side.far), root.issue().credentials()); });
    const tls::Stream client =
        tls::connect(std::move(client_side.near), "localhost", {.trust = root.trust()});
    const tls::Stream server = accepted.take();
    server.write("part");
    EXPECT_EQ(client.read(), "part");
    client_side.far.shutdown();
    expect_failure(Cause::truncated, "without close_notify", [&] { client.read(); });
    server_side.near.write(std::string("\x17\x03\x03\x00\x20", 5) + std::string(32, 'x'));
    expect_failure(Cause::protocol, "bad record mac", [&] { server.read(); });
    up.cancel();
    down.cancel();
  });
}

TEST(Tls, AClientThatOnlyWritesAndLeavesLosesNothing) {
  on_loops(1, [] {
    const Authority root;
    const std::string text = noise(mib);
    const tcp::Listener listener = tcp::listen();
    const tls::Credentials credentials = root.issue().credentials();
    for (const std::size_t size : {std::size_t{0}, kib, mib}) {
      const Task<Bytes> got = spawn([&] { return tls::accept(listener.accept(), credentials).read_all(); });
      tls::connect("localhost", listener.port(), {.trust = root.trust()}).write(text.substr(0, size));
      EXPECT_TRUE(got.get() == text.substr(0, size));
    }
  });
}

TEST(Tls, StartsOnAConnectionInUse) {
  on_loops(1, [] {
    const Authority root;
    Pair pair;
    const Task<Bytes> got = spawn([&] {
      EXPECT_EQ(pair.far.read_line(), "STARTTLS");
      return tls::accept(std::move(pair.far), root.issue().credentials()).read_all();
    });
    pair.near.write("STARTTLS\r\n");
    tls::connect(std::move(pair.near), "localhost", {.trust = root.trust()}).write("secret");
    EXPECT_EQ(got.get(), "secret");
  });
}

TEST(Tls, AHandshakeEndsWhateverThePeerDoes) {
  on_loops(1, [] {
    const tls::Credentials credentials = Authority().issue().credentials();
    const auto accept_after = [&](void (*act)(const tcp::Stream&), Delay limit = 20s) {
      Pair pair;
      act(pair.near);
      tls::accept(std::move(pair.far), credentials, {.handshake_timeout = limit});
    };
    expect_failure(Cause::protocol, "does not speak TLS", [&] {
      accept_after([](const tcp::Stream& peer) { peer.write("GET / HTTP/1.1\r\n\r\n"); });
    });
    expect_failure(Cause::truncated, "has closed",
                   [&] { accept_after([](const tcp::Stream& peer) { peer.shutdown(); }); });
    const auto before = open_descriptors();
    EXPECT_THROW(accept_after([](const tcp::Stream&) {}, 5ms), TimedOut);
    await([&] { return open_descriptors() <= before; });
  });
}

TEST(Tls, AReaderThatStopsHoldsBackTheWriterAndACancelledWriteIsNoCleanEnd) {
  on_loops(1, [] {
    const SecurePair pair;
    const std::size_t written = fill(pair.near);
    EXPECT_LT(written, 32 * mib);
    EXPECT_EQ(pair.far.read_exactly(written).size(), written);
    pair.near.flush();
    const std::string large(32 * mib, 'x');
    EXPECT_FALSE(finishes_in(20ms, [&] { pair.near.write(large); }));
    EXPECT_THROW(pair.far.read_all(), std::system_error);
  });
}

/// OpenSSL as its manual uses it, with calls that block.
struct PlainClient {
  PlainClient(std::uint16_t port, int version, SSL_SESSION* earlier = nullptr) {
    SSL_set_security_level(ssl.get(), 0);
    SSL_set_min_proto_version(ssl.get(), version);
    SSL_set_max_proto_version(ssl.get(), version);
    SSL_set_session(ssl.get(), earlier);
    BIO* socket = BIO_new_connect(("127.0.0.1:" + std::to_string(port)).c_str());
    SSL_set_bio(ssl.get(), socket, socket);
    connected = SSL_connect(ssl.get()) == 1;
  }

  /// What each record holds, up to a clean end.
  std::vector<std::string> read_records() const {
    std::vector<std::string> records;
    std::string room(64 * kib, '\0');
    for (std::size_t size = 0; SSL_read_ex(ssl.get(), room.data(), room.size(), &size) == 1;)
      records.push_back(room.substr(0, size));
    EXPECT_EQ(SSL_get_error(ssl.get(), 0), SSL_ERROR_ZERO_RETURN);
    return records;
  }

  crypto::Owned<SSL_CTX, SSL_CTX_free> context{SSL_CTX_new(TLS_client_method())};
  crypto::Owned<SSL, SSL_free> ssl{SSL_new(context.get())};
  bool connected = false;
};

TEST(Tls, SpeaksVersions12And13OnlyAndResumesAndFillsItsRecords) {
  on_loops(1, [] {
    const tls::Credentials credentials = Authority().issue().credentials();
    const tcp::Listener listener = tcp::listen();
    std::atomic<std::size_t> yields = 0;
    const Task<> server = spawn([&] {
      expect_failure(Cause::protocol, "unsupported protocol",
                     [&] { tls::accept(listener.accept(), credentials); });
      for (int i = 0; i < 4; ++i) {
        const tls::Stream stream = tls::accept(listener.accept(), credentials);
        EXPECT_EQ(stream.read_all(), "");
        yields = 0;
        const Task<> counter = spawn([&] {
          for (;; yield()) ++yields;
        });
        for (int part = 0; part < 20; ++part) stream.write(std::string(kib, 'x'));
        counter.cancel();
        stream.close();
      }
    });
    blocking([&] {
      EXPECT_FALSE(PlainClient(listener.port(), TLS1_1_VERSION).connected);
      for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
        crypto::Owned<SSL_SESSION, SSL_SESSION_free> session;
        for (const int resumed : {0, 1}) {
          const PlainClient client(listener.port(), version, session.get());
          EXPECT_EQ(SSL_session_reused(client.ssl.get()), resumed);
          SSL_shutdown(client.ssl.get());
          // A record also ends where the writer had to yield.
          const std::vector<std::string> records = client.read_records();
          EXPECT_LE(records.size(), 2 + yields);
          EXPECT_EQ(std::accumulate(records.begin(), records.end(), std::string()),
                    std::string(20 * kib, 'x'));
          session.reset(SSL_get1_session(client.ssl.get()));
        }
      }
    });
    server.get();
  });
}

TEST(Tls, ManyHandshakesDoNotHoldUpTheLoop) {
  on_loops(1, [] {
    const Authority root;
    const tls::Credentials credentials = root.issue().credentials();
    const tls::Trust trust = root.trust();
    std::vector<Pair> pairs(40);
    std::size_t done = 0;
    scope([&](Scope& tasks) {
      for (Pair& pair : pairs) {
        tasks.spawn([&] { tls::accept(std::move(pair.far), credentials); });
        tasks.spawn([&] {
          const tls::Stream stream = tls::connect(std::move(pair.near), "localhost", {.trust = trust});
          ++done;
          stream.read();
        });
      }
      for (std::size_t seen = 0; seen < pairs.size(); seen = done) {
        const Promise<> turned;
        set_immediate([&] { turned.set_value(); });
        turned.future().get();
        EXPECT_LT(done - seen, pairs.size() / 2);
      }
    });
  });
}

}  // namespace
}  // namespace weft::test
