// The vectors are those of the standard that each test names.
#include <set>

#include <weft/io/crypto.hpp>

#include "codecs/codecs.hpp"

namespace weft::test {
namespace {

TEST(Encoding, MatchesRfc4648) {
  const std::array base64{"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
  for (std::size_t size = 0; size < base64.size(); ++size) {
    EXPECT_EQ(to_base64(std::string("foobar", size)), base64[size]);
    EXPECT_EQ(from_base64(base64[size]), std::string("foobar", size));
  }
  EXPECT_EQ(to_hex("foobar"), "666f6f626172");
  EXPECT_EQ(from_hex("666F6f626172"), "foobar");
  EXPECT_EQ(to_base64("\xfb\xff"), "+/8=");
  EXPECT_EQ(to_base64url("\xfb\xff"), "-_8");
}

TEST(Encoding, RoundTripsEverySize) {
  for (std::size_t size = 0; size < 200'000; size += 1 + size / 4) {
    const std::string bytes = noise(size);
    EXPECT_TRUE(from_hex(to_hex(bytes)) == bytes && from_base64(to_base64(bytes)) == bytes &&
                from_base64(to_base64url(bytes)) == bytes)
        << size;
  }
}

TEST(Encoding, ReadsTextAsPeopleSaveIt) {
  EXPECT_EQ(from_base64("\xef\xbb\xbfZm9\r\nvYg=\r\n=\r\n"), "foob");
  EXPECT_EQ(from_hex(" 66 6f\t6\nf\n"), "foo");
}

TEST(Encoding, SaysWhatIsWrong) {
  EXPECT_EQ(thrown_by([] { from_hex("66xf"); }), "hex: the character at byte 2 does not belong");
  EXPECT_EQ(thrown_by([] { from_hex("666"); }), "hex: the text is truncated");
  for (const char* text : {"Z", "Zm9vY", "Zg="}) EXPECT_THROW(from_base64(text), TruncatedData) << text;
  for (const char* text : {"=", "Z===", "Zm9v=", "Zg===", "Zg==Zg==", "Zm=v", "Zm9\xff"}) {
    EXPECT_TRUE(contains(thrown_by([&] { from_base64(text); }), "does not belong")) << text;
  }
}

TEST(Digest, MatchesFips180) {
  EXPECT_EQ(digest(Hash::sha224, "abc").hex(), "23097d223405d8228642a477bda255b32aadbce4bda0b3f7e36c9da7");
  EXPECT_EQ(sha256("abc").hex(), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(
      sha384("abc").hex(),
      "cb00753f45a35e8bb5a03d699ac65007272c32ab0eded1631a8b605a43ff5bed8086072ba1e7cc2358baeca134c825a7");
  EXPECT_EQ(sha512("abc").hex(),
            "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a"
            "2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f");
  EXPECT_EQ(digest(Hash::sha512_224, "abc").hex(),
            "4634270f707b6a54daae7530460842e20e37ed265ceee9a43e8924aa");
  EXPECT_EQ(digest(Hash::sha512_256, "abc").hex(),
            "53048e2681941ef99b2e29b76b4c7dabe4c2d0c634fc6d46e0e2f13107e7af23");
  EXPECT_EQ(sha256({}).hex(), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(run([] { return sha256(std::string(1'000'000, 'a')).hex(); }),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST(Hmac, MatchesRfc4231) {
  EXPECT_EQ(hmac(Hash::sha256, Secret(std::string(20, '\x0b')), "Hi There").hex(),
            "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7");
  EXPECT_EQ(hmac(Hash::sha512, Secret("Jefe"), "what do ya want for nothing?").hex(),
            "164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea250554"
            "9758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737");
  EXPECT_EQ(hmac(Hash::sha256, Secret(std::string(131, '\xaa')),
                 "Test Using Larger Than Block-Size Key - Hash Key First")
                .hex(),
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
  EXPECT_EQ(hmac(Hash::sha256, Secret(""), "x"), hmac(Hash::sha256, Secret(std::string(1, '\0')), "x"))
      << "keys are padded with zeros";
}

TEST(Hasher, GivesTheDigestOfEverythingSoFar) {
  run([] {
    const std::string data = noise(3 * mib);
    const Secret key = Secret::random();
    Hasher plain(Hash::sha384);
    Hasher keyed(Hash::sha256, key);
    for (std::size_t done = 0, size = 0; done < data.size(); size = 7 * size + 1) {
      const std::string piece = data.substr(done, size);
      done += piece.size();
      EXPECT_EQ(plain.update(piece).digest(), sha384(data.substr(0, done)));
      EXPECT_EQ(keyed.update(piece).digest(), hmac(Hash::sha256, key, data.substr(0, done)));
    }
    EXPECT_NE(Hasher(plain).update("more").digest(), plain.digest());
  });
}

TEST(Hasher, ACancelledUpdateAddsNothing) {
  run([] {
    const std::string data(16 * mib, 'a');
    Hasher hasher(Hash::sha256);
    hasher.update("abc");
    const bool finished = thrown_by([&] { with_timeout(1ms, [&] { hasher.update(data); }); }) != "timed out";
    EXPECT_EQ(hasher.digest(), sha256(finished ? "abc" + data : "abc"));
  });
}

TEST(Secret, ComparesByContentAndSurvivesAMove) {
  Secret key("key");
  const Secret moved = std::move(key);  // NOLINT(performance-move-const-arg)
  EXPECT_TRUE(key == moved);            // NOLINT(bugprone-use-after-move)
  EXPECT_FALSE(moved == Secret("kez"));
  EXPECT_FALSE(constant_time_equal("key", "keys"));
  EXPECT_TRUE(constant_time_equal({}, ""));
  static_assert(!std::is_convertible_v<Secret, std::string_view> &&
                !std::is_convertible_v<std::string, Secret>);
}

TEST(RandomBytes, FillAllThatIsAskedFor) {
  EXPECT_EQ(random_bytes(0), "");
  const std::string bytes = random_bytes(2 * mib + 16);
  std::set<std::string> blocks{std::string(16, '\0')};
  for (std::size_t at = 0; at < bytes.size(); at += 64 * kib)
    EXPECT_TRUE(blocks.insert(bytes.substr(at, 16)).second);
}

}  // namespace
}  // namespace weft::test
