// The vectors are those of the standard that each test names.
#include <set>

#include <weft/io/crypto.hpp>
#include <weft/io/gzip.hpp>
#include <weft/io/json.hpp>
#include <weft/parallel.hpp>

#include "codecs/codecs.hpp"
#include "json/turns.hpp"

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
      EXPECT_EQ(keyed.update_offloaded(piece).digest(), hmac(Hash::sha256, key, data.substr(0, done)));
    }
    EXPECT_NE(Hasher(plain).update("more").digest(), plain.digest());
  });
}

TEST(Hasher, ACancelledUpdateAddsNothing) {
  run([] {
    const std::string data(16 * mib, 'a');
    Hasher hasher(Hash::sha256);
    hasher.update("abc");
    const bool finished =
        thrown_by([&] { with_timeout(1ms, [&] { hasher.update_offloaded(data); }); }) != "timed out";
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

TEST(Pbkdf2, MatchesRfc7914) {
  EXPECT_EQ(to_hex(pbkdf2(Secret("passwd"), "salt", {.iterations = 1, .size = 64}).reveal()),
            "55ac046e56e3089fec1691c22544b605f94185216dde0465e68b9d57c20dacbc"
            "49ca9cccf179b645991664b39d77ef317c71b845b1e30bd509112041d3a19783");
  EXPECT_EQ(to_hex(run([] { return pbkdf2(Secret("Password"), "NaCl", {.iterations = 80'000}); }).reveal()),
            "4ddcd8f60b98be21830cee5ef22701f9641a4418d04c0414aeff08876b34ab56");
  EXPECT_THROW(pbkdf2(Secret(""), "", {.iterations = 0}), std::invalid_argument);
  EXPECT_THROW(pbkdf2(Secret(""), "", {.size = 0}), std::invalid_argument);
}

TEST(Scrypt, MatchesRfc7914) {
  EXPECT_EQ(to_hex(scrypt(Secret(""), {}, {.cost = 16, .block_size = 1}).reveal()),
            "77d6576238657b203b19ca42c18a0497f16b4844e3074ae8dfdffa3fede21442");
  EXPECT_EQ(to_hex(scrypt(Secret("password"), "NaCl", {.cost = 1024, .parallelism = 16}).reveal()),
            "fdbabe1c9d3472007856e7190d01e9fe7c6ad7cbc8237830e77376634b373162");
}

TEST(Scrypt, NamesACostThatItRefuses) {
  const auto refusal = [](const ScryptOptions& options) {
    return thrown_by([&] { scrypt(Secret("x"), "salt", options); });
  };
  EXPECT_TRUE(contains(refusal({.cost = 1000}), "power of two"));
  EXPECT_TRUE(contains(refusal({.block_size = 0}), "at least 1"));
  EXPECT_TRUE(contains(refusal({.cost = 65536, .block_size = 1}), "below"));
  EXPECT_TRUE(contains(refusal({.cost = 1 << 30}), "max_memory"));
  EXPECT_TRUE(contains(refusal({.cost = 16, .max_memory = 19 * kib - 1}), "max_memory"));
  EXPECT_EQ(refusal({.cost = 16, .max_memory = 19 * kib}), "nothing thrown");
}

TEST(Password, IsStoredWithItsSaltAndCosts) {
  const Secret password("correct horse");
  const std::string stored = hash_password(password, {.cost = 64});
  EXPECT_TRUE(stored.starts_with("$scrypt$ln=6,r=8,p=1$")) << stored;
  EXPECT_NE(stored, hash_password(password, {.cost = 64}));
  EXPECT_TRUE(verify_password(password, stored));
  EXPECT_TRUE(verify_password(password, stored + "\r\n"));
  EXPECT_FALSE(verify_password(Secret("correct horsf"), stored));
  const std::string without_hash = stored.substr(0, stored.rfind('$') + 1);
  for (const std::string& wrong : {std::string(), without_hash, without_hash + "AAAA", stored + "$",
                                   "$scrypt$ln=64" + stored.substr(12)}) {
    EXPECT_THROW(static_cast<void>(verify_password(password, wrong)), CorruptData) << wrong;
  }
}

TEST(Aead, MatchesTheGcmSpecification) {
  const std::string key = from_hex("feffe9928665731c6d6a8f9467308308");
  const Nonce nonce(from_hex("cafebabefacedbaddecaf888"));
  const std::string associated = from_hex("feedfacedeadbeeffeedfacedeadbeefabaddad2");
  const std::string message = from_hex(
      "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
      "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39");
  const auto seal = [&](Cipher cipher, std::size_t key_size) {
    const Aead aead(cipher, Secret((key + key).substr(0, key_size)));
    const Bytes sealed = aead.seal_with_nonce(nonce, message, {.associated = associated});
    EXPECT_EQ(aead.open_with_nonce(nonce, sealed, {.associated = associated}).view(), message);
    return to_hex(sealed);
  };
  EXPECT_TRUE(seal(Cipher::aes_128_gcm, 16).ends_with("5bc94fbc3221a5db94fae95ae7121a47"));
  EXPECT_TRUE(seal(Cipher::aes_192_gcm, 24).ends_with("2519498e80f1478f37ba55bd6d27618c"));
  EXPECT_EQ(seal(Cipher::aes_256_gcm, 32),
            "522dc1f099567d07f47f37a32a84427d643a8cdcbfe5c0c97598a2bd2555d1aa8cb08e48590dbb"
            "3da7b08b1056828838c5f61e6393ba7a0abcc9f66276fc6ece0f4e1768cddf8853bb2d551b");
}

TEST(Aead, MatchesRfc8439) {
  const Aead aead(Cipher::chacha20_poly1305,
                  Secret(from_hex("808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9f")));
  const std::string sealed =
      to_hex(aead.seal_with_nonce(Nonce(from_hex("070000004041424344454647")),
                                  "Ladies and Gentlemen of the class of '99: If I could offer you only one "
                                  "tip for the future, sunscreen would be it.",
                                  {.associated = from_hex("50515253c0c1c2c3c4c5c6c7")}));
  EXPECT_TRUE(sealed.starts_with("d31a8d34648e60db7b86afbc53ef7ec2") &&
              sealed.ends_with("1ae10b594f09e26a7e902ecbd0600691"))
      << sealed;
}

TEST(Aead, OpensOnlyWhatWasSealed) {
  run([] {
    for (const Cipher cipher : {Cipher::aes_256_gcm, Cipher::chacha20_poly1305}) {
      const Aead aead(cipher, Secret::random());
      for (const std::size_t size : {0UL, 1UL, 2 * mib + 5})
        EXPECT_TRUE(aead.open(aead.seal(noise(size))) == noise(size));
      const std::string sealed(aead.seal("text"));
      EXPECT_NE(aead.seal("text").view(), sealed);
      EXPECT_THROW(aead.open(sealed, {.associated = "other"}), CorruptData);
      EXPECT_THROW(Aead(cipher, Secret::random()).open(sealed), CorruptData);
      for (std::size_t i = 0; i < sealed.size(); ++i) {
        std::string changed = sealed;
        changed[i] ^= 1;
        EXPECT_THROW(aead.open(changed), CorruptData) << i;
        EXPECT_THROW(aead.open(sealed.substr(0, i)), CorruptData) << i;
      }
    }
  });
}

TEST(Crypto, NamesAKeyOrANonceOfTheWrongSize) {
  EXPECT_EQ(thrown_by([] { Aead(Cipher::aes_128_gcm, Secret::random()); }),
            "a key for AES-128-GCM must have 16 bytes, not 32");
  EXPECT_EQ(thrown_by([] { Nonce{"short"}; }), "a nonce must have 12 bytes, not 5");
  EXPECT_THROW(SigningKey(Secret::random(64)), std::invalid_argument);
  EXPECT_THROW(VerifyingKey(""), std::invalid_argument);
}

TEST(Ed25519, MatchesRfc8032) {
  const SigningKey key(Secret(from_hex("4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb")));
  const VerifyingKey checker = key.verifying_key();
  EXPECT_EQ(to_hex(checker.bytes()), "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c");
  const std::string signature = key.sign("\x72");
  EXPECT_EQ(to_hex(signature),
            "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da"
            "085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00");
  EXPECT_TRUE(checker.verify("\x72", signature));
  EXPECT_FALSE(checker.verify("\x73", signature));
  for (const std::string& wrong : {std::string(), signature.substr(1), signature + "x", noise(64)})
    EXPECT_FALSE(checker.verify("\x72", wrong));
}

TEST(Ed25519, ReadsPemAsPeopleSaveIt) {
  const auto pem = [](const std::string& label, const std::string& body) {
    return "\xef\xbb\xbf-----BEGIN " + label + "-----\r\n" + body + "\r\n-----END " + label + "-----";
  };
  // The key of RFC 8032's first test.
  const std::string secret =
      pem("PRIVATE KEY", "MC4CAQAwBQYDK2VwBCIEIJ1hsZ3v/VpguoRK9JLsLMREScVpezJpGXA7rAMcrn9g");
  const std::string known = pem("PUBLIC KEY", "MCowBQYDK2VwAyEA11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=");
  const std::string signature = SigningKey::from_pem(secret).sign({});
  EXPECT_TRUE(to_hex(signature).starts_with("e5564300c360ac729086e2cc806e828a"));
  EXPECT_TRUE(VerifyingKey::from_pem(known).verify({}, signature));

  EXPECT_EQ(thrown_by([&] { SigningKey::from_pem(known); }),
            "the text holds no whole PEM block of a private key");
  EXPECT_THROW(VerifyingKey::from_pem({}), CorruptData);
  const std::string other = pem("PUBLIC KEY", "MCowBQYDK2VuAyEAvjASHNXlFpVJTsENH8V1TPbpIWVogRdhLLyHBhzSvg0=");
  EXPECT_EQ(thrown_by([&] { VerifyingKey::from_pem(other); }),
            "the key in the PEM text is X25519, not Ed25519");
  const std::string locked = pem("ENCRYPTED PRIVATE KEY",
                                 "MFgwHAYKKoZIhvcNAQwBAzAOBAi7zKd1bEBfEQICCAAEOM0YrJs5oTPRhM59tQr7\n"
                                 "NUEuoXMkI5Ex2EDADakHADhh/nch1FfoTBvS82PBDlxRoF/25BS/E5g7");
  EXPECT_EQ(thrown_by([&] { SigningKey::from_pem(locked); }), "the key in the PEM text is encrypted");
}

TEST(Crypto, KeysServeManyThreadsAtOnce) {
  const Secret secret = Secret::random();
  const SigningKey key(secret);
  const VerifyingKey checker = key.verifying_key();
  const Aead aead(Cipher::aes_256_gcm, secret);
  const Digest mac = hmac(Hash::sha256, secret, "text");
  run([&] {
    parallel_for(0, 100, [&](int) {
      EXPECT_TRUE(checker.verify("text", key.sign("text")));
      EXPECT_EQ(hmac(Hash::sha256, secret, aead.open(aead.seal("text"))), mac);
    });
  });
}

TEST(Crypto, NeverWaitsAtAnySize) {
  in_order([] {
    const Secret key = Secret::random();
    const Aead aead(Cipher::aes_256_gcm, key);
    const SigningKey signer(key);
    for (const std::size_t size : {kib, 2 * mib}) {
      const std::string data(size, 'a');
      EXPECT_FALSE(counts_as_wait([&] { sha256(data); }));
      EXPECT_FALSE(counts_as_wait([&] { hmac(Hash::sha256, key, data); }));
      EXPECT_FALSE(counts_as_wait([&] { Hasher(Hash::sha256).update(data); }));
      EXPECT_FALSE(counts_as_wait([&] { aead.open(aead.seal(data)); }));
      EXPECT_FALSE(
          counts_as_wait([&] { EXPECT_TRUE(signer.verifying_key().verify(data, signer.sign(data))); }));
      EXPECT_FALSE(counts_as_wait([&] { from_base64(to_base64(from_hex(to_hex(data)))); }));
      EXPECT_FALSE(counts_as_wait([&] { random_bytes(size); }));
    }
    EXPECT_FALSE(counts_as_wait([] { EXPECT_THROW(SigningKey::from_pem(""), CorruptData); }));
  });
}

TEST(Crypto, WhatMayUseThePoolWaitsAtEverySize) {
  in_order([] {
    Hasher hasher(Hash::sha256);
    for (const std::size_t size : {std::size_t{0}, kib, mib}) {
      const std::string data(size, 'a');
      const Bytes packed = gzip(data);
      EXPECT_EQ(lets_others_run([&] { hasher.update_offloaded(data); }), size == mib);
      EXPECT_TRUE(counts_as_wait([&] { hasher.update_offloaded(data); }));
      EXPECT_TRUE(counts_as_wait([&] { gzip(data); }));
      EXPECT_TRUE(counts_as_wait([&] { gunzip(packed); }));
    }
    EXPECT_TRUE(lets_others_run([&] { pbkdf2(Secret("key"), "salt", {.iterations = 1}); }));
  });
}

TEST(CryptoDeathTest, AStaticRuntimeMayBeBusyAtExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_while_busy = [] {
    static std::atomic<int> rounds;
    // It ends after whatever the libraries set up later, and before the runtime.
    struct Linger {
      ~Linger() {
        for (const int until = rounds + 10; rounds < until;) std::this_thread::yield();
      }
    };
    static Runtime runtime({.loops = 1});
    static const Linger linger;
    runtime.submit([] {
      for (;; yield()) {
        json::parse('"' + sha256(random_bytes(16)).hex() + std::string(mib, 'x') + '"');
        ++rounds;
      }
    });
    while (rounds == 0) std::this_thread::yield();
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): that is what is tested
  };
  EXPECT_EXIT(exit_while_busy(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace weft::test
