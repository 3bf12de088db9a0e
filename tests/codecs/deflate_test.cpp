#include <zlib.h>

#include <vector>

#include <weft/flow/sources.hpp>
#include <weft/io/gzip_flow.hpp>

#include "codecs/codecs.hpp"
#include "last_block.hpp"

namespace weft::test {
namespace {

constexpr std::array formats{Compression::gzip, Compression::zlib, Compression::raw};

int window(Compression format) { return std::array{31, 15, -15}[static_cast<std::size_t>(format)]; }

z_stream* aim(z_stream& stream, std::string_view input, std::string& output) {
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
  stream.avail_in = static_cast<uInt>(input.size());
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = static_cast<uInt>(output.size());
  return &stream;
}

std::string zlib_pack(Compression format, std::string_view text, const char* name = nullptr) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, window(format), 8, Z_DEFAULT_STRATEGY);
  gz_header header{};
  header.name = reinterpret_cast<Bytef*>(const_cast<char*>(name));
  deflateSetHeader(&stream, &header);
  std::string packed(deflateBound(&stream, text.size()), 0);
  EXPECT_EQ(deflate(aim(stream, text, packed), Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zlib_gzip(std::string_view text, const char* name = nullptr) {
  return zlib_pack(Compression::gzip, text, name);
}

/// Whether `packed` is `text` as one stream with nothing after it, or as the start of one.
bool zlib_reads(Compression format, std::string_view packed, std::string_view text, bool whole = true) {
  z_stream stream{};
  inflateInit2(&stream, window(format));
  std::string output(text.size() + 1, 0);
  const int result = inflate(aim(stream, packed, output), Z_SYNC_FLUSH);
  output.resize(stream.total_out);
  inflateEnd(&stream);
  return result == (whole ? Z_STREAM_END : Z_OK) && stream.avail_in == 0 && output == text;
}

/// Stretches of noise, of few or skewed letters, of runs and of repeats, for blocks and codes of every kind.
std::string patchwork(std::size_t size, unsigned seed) {
  std::minstd_rand random(seed + 1);
  std::string text = "x";
  while (text.size() < size) {
    const std::size_t length = 1 + random() % (std::size_t{4} << random() % 16);
    const auto kind = random() % 5;
    for (const std::size_t end = text.size() + length; text.size() < end;) {
      if (kind == 0) text += noise(length);
      if (kind == 1) text += static_cast<char>('a' + random() % 6);
      if (kind == 2) text += static_cast<char>(std::countr_zero(random()) * 8 + random() % 8);
      if (kind == 3) text.append(length, static_cast<char>(random()));
      if (kind == 4)
        text += text.substr(text.size() - 1 - random() % std::min(text.size(), 32 * kib), random() % 300);
    }
  }
  return text.substr(0, size);
}

Flow<Bytes> cut(std::string_view text, std::size_t size) {
  std::vector<Bytes> chunks;
  for (std::size_t at = 0; at < text.size(); at += size) chunks.emplace_back(text.substr(at, size));
  return flow::from(std::move(chunks));
}

std::string joined(const Flow<Bytes>& chunks) {
  std::string text;
  chunks.for_each([&](const Bytes& chunk) {
    EXPECT_FALSE(chunk.empty());
    text += chunk;
  });
  return text;
}

TEST(Compress, AgreesWithZlibAtEverySizeAndLevel) {
  run([] {
    for (const std::size_t size : {0UL, 1UL, 100UL, 16 * kib, 16 * kib + 1, 128 * kib + 1, 300 * kib}) {
      for (const std::string& text : {noise(size), std::string(size, 'a')}) {
        for (const Compression format : formats) {
          for (const int level : {0, 1, 6, 10}) {
            EXPECT_TRUE(zlib_reads(format, compress(format, text, {.level = level}), text)) << size;
          }
          EXPECT_TRUE(decompress(format, zlib_pack(format, text)) == text) << size;
        }
      }
    }
  });
}

TEST(Compress, JoinsThePiecesOfALargeInputIntoOneStream) {
  run([] {
    for (unsigned seed = 0; seed < 6; ++seed) {
      const std::string text = patchwork(512 * kib + 1 + seed * 250'000, seed);
      const Compression format = formats[seed % 3];
      const int level = std::array{10, 0, 6, 1, 4, 2}[seed];
      EXPECT_TRUE(zlib_reads(format, compress(format, text, {.level = level}), text)) << seed;
    }
    for (const std::string& text :
         {std::string(mib + 1, 0), noise(mib), noise(500 * kib) + std::string(540 * kib, 0)}) {
      EXPECT_TRUE(zlib_reads(Compression::gzip, gzip(text), text));
    }
  });
}

TEST(Compress, AStreamOfAnyShapeCanBeLeftOpen) {
  const std::string all = patchwork(mib, 0);
  std::minstd_rand random(1);
  for (int round = 0; round < (sanitized ? 300 : 2000); ++round) {
    const std::string text = all.substr(random() % mib, random() % (std::size_t{1} << random() % 18));
    std::string packed(compress(Compression::raw, text, {.level = round % 8}));
    const std::size_t size = packed.size();
    packed.append(io::leave_open_room, '\xff');
    packed.resize(io::leave_open(packed.data(), size));
    ASSERT_TRUE(zlib_reads(Compression::raw, packed + zlib_pack(Compression::raw, "end"), text + "end"))
        << round;
  }
}

TEST(Compress, ALargeJobStopsWhenItIsCancelled) {
  const std::string piece = noise(mib);
  std::string text;
  for (int i = 0; i < 32; ++i) text += piece;
  run([&] { EXPECT_THROW(with_timeout(5ms, [&] { gzip(text, {.level = 10}); }), TimedOut); });
}

TEST(Gzip, WorksOffALoop) { EXPECT_TRUE(gunzip(gzip(noise(mib))) == noise(mib)); }

TEST(Gzip, NamesALevelThatDoesNotExist) {
  EXPECT_EQ(thrown_by([] { gzip("x", {.level = 13}); }), "gzip: level 13 is not from 0 to 12");
  EXPECT_THROW(gzip("x", {.level = -1}), std::invalid_argument);
}

TEST(Gzip, RunsSmallInputsInPlaceAndOffloadsLargeOnes) {
  in_order([] {
    const std::string small = zlib_gzip(noise(kib));
    const std::string large = zlib_gzip(std::string(mib, 'a'));
    EXPECT_FALSE(lets_others_run([] { gzip(noise(kib)); }));
    EXPECT_FALSE(lets_others_run([&] { gunzip(small); }));
    EXPECT_TRUE(lets_others_run([] { gzip(noise(mib)); }));
    EXPECT_TRUE(lets_others_run([&] { gunzip(large); }));
    EXPECT_TRUE(lets_others_run([&] { gunzip(large + small); })) << "the last member's size is not the whole";
  });
}

TEST(Gzip, ThrowsWhenTheCallerIsCancelled) {
  run([] {
    CancelScope scope;
    scope.cancel();
    EXPECT_THROW(gzip("small"), Cancelled);
    EXPECT_THROW(gzip(noise(mib)), Cancelled);
  });
}

TEST(Gzip, ABurstOfJobsTakesNoBuffersUntilEachRuns) {
  const std::size_t jobs = sanitized ? 100 : 30'000;
  const std::string text(17 * kib, 'a');
  run({.loops = 1}, [&] {
    const std::size_t before = resident_bytes();
    std::size_t peak = 0;
    std::size_t finished = 0;
    std::vector<Task<>> tasks(jobs);
    for (Task<>& task : tasks) {
      task = spawn([&] {
        EXPECT_LT(gzip(text).size(), 100);
        if (finished++ % 500 == 0) peak = std::max(peak, resident_bytes());
      });
    }
    for (const Task<>& task : tasks) task.get();
    // A waiting job holds its stack's first pages. A compressor for each would be 650 KiB.
    EXPECT_TRUE(sanitized || peak < before + jobs * 12 * kib) << (peak - before) / jobs;
  });
}

TEST(Gunzip, ReadsFilesAsToolsWriteThem) {
  EXPECT_EQ(gunzip(zlib_gzip("named", "file.txt")).view(), "named");
  EXPECT_EQ(gunzip(zlib_gzip("one ") + zlib_gzip("") + zlib_gzip("two")).view(), "one two");
  EXPECT_EQ(gunzip(zlib_gzip("padded to a block") + std::string(500, 0)).view(), "padded to a block");
}

TEST(Gunzip, SaysWhereTheInputIsWrong) {
  const std::string packed = zlib_gzip("some text");
  EXPECT_EQ(thrown_by([] { gunzip(""); }), "gunzip: there is no gzip header at byte 0");
  EXPECT_EQ(thrown_by([] { gunzip("plain text, and enough of it"); }),
            "gunzip: there is no gzip header at byte 0");
  EXPECT_EQ(thrown_by([&] { gunzip(packed + "junk"); }),
            "gunzip: there is no gzip header at byte " + std::to_string(packed.size()));
  EXPECT_EQ(thrown_by([&] { gunzip(packed.substr(0, 20)); }), "gunzip: the member at byte 0 is truncated");
  std::string damaged = packed;
  damaged[packed.size() - 8] ^= 1;
  EXPECT_EQ(
      thrown_by([&] { gunzip(packed + damaged); }),
      "gunzip: the member at byte " + std::to_string(packed.size()) + " is corrupt: incorrect data check");
}

TEST(Gunzip, StopsAtItsLimit) {
  run([] {
    for (const std::size_t size : {std::size_t{10}, mib}) {
      const std::string packed = zlib_gzip(std::string(size, 'a'));
      EXPECT_EQ(gunzip(packed, {.max_size = size}).size(), size);
      EXPECT_THROW(gunzip(packed, {.max_size = size - 1}), OutputTooLarge);
      EXPECT_THROW(gunzip(packed + packed, {.max_size = 2 * size - 1}), OutputTooLarge);
    }
  });
}

TEST(Gunzip, TheDefaultLimitIs256MiB) {
  if (sanitized) GTEST_SKIP() << "too much memory to watch";
  const std::string member = zlib_gzip(std::string(mib, 0));
  std::string packed;
  for (int i = 0; i <= 256; ++i) packed += member;
  EXPECT_EQ(thrown_by([&] { gunzip(packed); }), "gunzip: the output passes the limit of 268435456 bytes");
}

TEST(Decompress, NamesEveryTruncationAndNeverGivesAWrongResult) {
  const std::string text = patchwork(600, 3) + noise(50) + std::string(150, 'a');
  for (const Compression format : formats) {
    const std::string packed = zlib_pack(format, text);
    for (std::size_t i = 1; i < packed.size(); ++i) {
      EXPECT_THROW(decompress(format, packed.substr(0, i), {.max_size = text.size()}), TruncatedData) << i;
      EXPECT_THROW(joined(flow::decompress(format, cut(packed.substr(0, i), 7))), TruncatedData) << i;
      if (format == Compression::raw) continue;  // It has no checksum.
      std::string damaged = packed;
      damaged[i] ^= 0x04;
      try {
        EXPECT_TRUE(decompress(format, damaged) == text) << i;
      } catch (const CorruptData&) {  // NOLINT(bugprone-empty-catch): as good as a change that means nothing
      }
    }
  }
}

TEST(Decompress, AFlowEndsAsTheWholeBufferDoesHoweverItIsCut) {
  const auto outcome = [](ext::FunctionRef<std::string()> decode) {
    std::string text;
    const std::string error = thrown_by([&] { text = decode(); });
    return text + error;
  };
  for (const Compression format : formats) {
    const std::string one = zlib_pack(format, "some text");
    const std::string zeros(3, '\0');
    const std::string padded = one + zeros;
    for (const std::string& input :
         {std::string(), zeros, one, one + one, padded, padded + one, one + "\x1f", one + "\x1f!", one + "j",
          "\x78\xbb" + one, zlib_pack(format, std::string(mib, 'a'))}) {
      const std::string whole =
          outcome([&] { return std::string(decompress(format, input, {.max_size = 99})); });
      for (const std::size_t size : {1, 2, 1000}) {
        EXPECT_EQ(
            outcome([&] { return joined(flow::decompress(format, cut(input, size), {.max_size = 99})); }),
            whole);
      }
    }
  }
  EXPECT_EQ(thrown_by([] { decompress(Compression::raw, std::string("\x03\0more", 6)); }),
            "decompress: the deflate stream ends at byte 2, and other data follows");
}

TEST(CompressFlow, RoundTripsChunksOfEverySize) {
  run([] {
    const std::string all = patchwork(2500 * kib, 7);
    for (const std::size_t size : {1UL, 5000UL, 200 * kib, 1100 * kib}) {
      const std::string text = all.substr(0, size * 300);
      for (const bool flush : {false, true}) {
        const Compression format = formats[(size + std::size_t{flush}) % 3];
        const std::string packed =
            joined(flow::compress(format, cut(text, size), {.level = 2, .flush = flush}));
        EXPECT_TRUE(zlib_reads(format, packed, text)) << size;
        EXPECT_TRUE(joined(flow::decompress(format, cut(packed, size))) == text) << size;
      }
    }
    EXPECT_TRUE(zlib_reads(Compression::gzip, joined(flow::gzip(flow::empty<Bytes>())), ""));
    EXPECT_THROW(static_cast<void>(flow::gzip(cut("", 1), {.level = 13})), std::invalid_argument);
  });
}

TEST(CompressFlow, FlushesEachChunkBeforeItAsksForTheNext) {
  const Bytes event("data: {\"symbol\":\"WEFT\",\"price\":42,\"currency\":\"EUR\"}\n\n");
  const auto chunks =
      flow::of(event, Bytes(), Bytes(patchwork(200 * kib, 1)), event, Bytes(noise(100 * kib)), event, event);
  std::string given;
  std::string packed;
  std::vector<std::size_t> sizes;
  const auto watched = chunks.map([&](Bytes chunk) {
    EXPECT_TRUE(given.empty() || zlib_reads(Compression::gzip, packed, given, false)) << given.size();
    given += chunk;
    return chunk;
  });
  flow::gzip(watched, {.flush = true}).for_each([&](const Bytes& chunk) {
    packed += chunk;
    sizes.push_back(chunk.size());
  });
  EXPECT_TRUE(zlib_reads(Compression::gzip, packed, given));
  EXPECT_LT(sizes.at(5), 16) << "an event refers to the one before it";
}

TEST(CompressFlow, AFailureAboveLeavesTheStreamUnfinished) {
  std::string packed;
  const auto failing = flow::concat(cut("text", 2), flow::fail<Bytes>(std::runtime_error("the disk broke")));
  EXPECT_EQ(
      thrown_by([&] { flow::gzip(failing, {.flush = true}).for_each([&](const Bytes& b) { packed += b; }); }),
      "the disk broke");
  EXPECT_THROW(gunzip(packed), TruncatedData);
}

TEST(DecompressFlow, ExpandsInBoundedStepsAndStopsWithItsReader) {
  const std::string packed = zlib_gzip(std::string(8 * mib, 0));
  const Flow<Bytes> text = flow::gunzip(cut(packed, mib), {.max_size = 8 * mib});
  std::size_t total = 0;
  text.for_each([&](const Bytes& chunk) {
    EXPECT_LT(chunk.size(), mib);
    total += chunk.size();
  });
  EXPECT_EQ(total, 8 * mib);
  EXPECT_EQ(text.take(2).count(), 2);
  EXPECT_THROW(flow::gunzip(cut(packed, 100), {.max_size = 8 * mib - 1}).count(), OutputTooLarge);
}

}  // namespace
}  // namespace weft::test
