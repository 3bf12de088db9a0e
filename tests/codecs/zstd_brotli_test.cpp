// zstd and brotli, whole and as flows.
#include <weft/flow.hpp>
#include <weft/io/gzip_flow.hpp>

#include "codecs/codecs.hpp"

namespace weft::test {
namespace {

using namespace std::string_literals;

struct Formats : ::testing::TestWithParam<Compression> {};
INSTANTIATE_TEST_SUITE_P(ZstdAndBrotli, Formats, ::testing::Values(Compression::zstd, Compression::brotli));

Flow<Bytes> in_chunks(const Bytes& data, std::size_t size) {
  return flow::range(std::size_t{0}, (data.size() + size - 1) / size).map([=](std::size_t i) {
    return Bytes(data.view().substr(i * size, size));
  });
}

std::string joined(const Flow<Bytes>& chunks) {
  std::string all;
  chunks.for_each([&](const Bytes& chunk) { all += chunk; });
  return all;
}

TEST_P(Formats, GiveBackWhatTheyWereGiven) {
  run([] {
    for (const std::size_t size : {std::size_t{0}, std::size_t{1}, 64 * kib, mib + 1}) {
      const Bytes data(noise(size) + std::string(size, 'x'));
      const Bytes packed = compress(GetParam(), data, {.level = 3});
      EXPECT_LT(packed.size(), size + size / 50 + 30);
      EXPECT_TRUE(decompress(GetParam(), packed) == data) << size;
      EXPECT_TRUE(joined(flow::decompress(GetParam(), in_chunks(packed, size / 7 + 1))) == data.view());
      for (const bool flush : {false, true}) {
        const std::string streamed =
            joined(flow::compress(GetParam(), in_chunks(data, 50'000), {.flush = flush}));
        EXPECT_TRUE(decompress(GetParam(), streamed) == data) << size;
      }
    }
  });
}

TEST_P(Formats, HoldNothingBackIfFlushed) {
  run([] {
    std::string sent;
    std::string received;
    const Flow<Bytes> source = flow::of(3, 200'000, 5).map([&](int size) {
      EXPECT_EQ(received.size(), sent.size());
      sent += noise(size);
      return Bytes(noise(size));
    });
    flow::decompress(GetParam(), flow::compress(GetParam(), source, {.flush = true}))
        .for_each([&](const Bytes& chunk) { received += chunk; });
    EXPECT_TRUE(received == sent);
  });
}

TEST_P(Formats, RefuseBadInput) {
  run([] {
    const std::string packed(compress(GetParam(), noise(100)));
    for (std::size_t size = 0; size < packed.size(); ++size)
      EXPECT_THROW(decompress(GetParam(), packed.substr(0, size)), TruncatedData) << size;
    EXPECT_THROW(decompress(GetParam(), packed + "and more"), CorruptData);
    EXPECT_THROW(decompress(GetParam(), std::string(50, '\xff')), CorruptData);
    const Bytes zeros = compress(GetParam(), std::string(4 * mib, '\0'));
    EXPECT_EQ(decompress(GetParam(), zeros, {.max_size = 4 * mib}).size(), 4 * mib);
    EXPECT_THROW(decompress(GetParam(), zeros, {.max_size = 4 * mib - 1}), OutputTooLarge);
    EXPECT_THROW(compress(GetParam(), "", {.level = 20}), std::invalid_argument);
    EXPECT_THROW(static_cast<void>(flow::compress(GetParam(), flow::empty<Bytes>(), {.level = -1})),
                 std::invalid_argument);
  });
}

TEST(ZstdAndBrotli, ReadStreamsThatWereMadeElsewhere) {
  run([] {
    const std::string frame = "\x28\xb5\x2f\xfd\x20\x02\x11\0\0hi"s;
    EXPECT_EQ(decompress(Compression::zstd, frame + frame), "hihi");
    EXPECT_EQ(decompress(Compression::brotli, "\x8b\0\x80hi\x03"s), "hi");
  });
}

}  // namespace
}  // namespace weft::test
