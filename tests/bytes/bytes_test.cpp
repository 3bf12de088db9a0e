#include <zlib.h>

#include <atomic>
#include <vector>

#include <weft/offload.hpp>

#include "io/sockets.hpp"

namespace weft::test {
namespace {

constexpr int gzip_window = 16 + MAX_WBITS;

std::string zlib_gzip(std::string text, const char* name = nullptr) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY);
  gz_header header{};
  header.name = reinterpret_cast<Bytef*>(const_cast<char*>(name));
  deflateSetHeader(&stream, &header);
  std::string packed(deflateBound(&stream, text.size()), 0);
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zlib_gunzip(std::string packed, std::size_t size) {
  z_stream stream{};
  inflateInit2(&stream, gzip_window);
  std::string text(size + 1, 0);
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<Bytef*>(text.data());
  stream.avail_out = static_cast<uInt>(text.size());
  EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
  text.resize(stream.total_out);
  inflateEnd(&stream);
  return text;
}

/// Whether other tasks of the loop ran during `work`.
bool lets_others_run(ext::FunctionRef<void()> work) {
  bool ran = false;
  const Task<> other = spawn([&] { ran = true; });
  work();
  return ran;
}

TEST(Bytes, CopiesAndSlicesShareMemoryThatOutlivesTheRuntime) {
  Bytes slice;
  run([&] {
    const Bytes whole("hello, world");
    slice = whole.slice(7, 3);
    EXPECT_EQ(slice.data(), whole.data() + 7);
    EXPECT_EQ(Bytes(whole).data(), whole.data());
    EXPECT_THROW(whole.slice(13), std::out_of_range);
  });
  EXPECT_EQ(slice.view(), "wor");
}

TEST(Bytes, TakesOverAStringWithoutACopy) {
  std::string text(1000, 'x');
  const char* memory = text.data();
  EXPECT_EQ(Bytes(std::move(text)).data(), memory);
  EXPECT_EQ(Bytes(std::string("short")).view(), "short");
}

TEST(Bytes, EmptyOnesHaveData) {
  EXPECT_NE(Bytes().data(), nullptr);
  EXPECT_NE(Bytes(std::string_view()).data(), nullptr);
  EXPECT_EQ(Bytes(""), Bytes());
}

TEST(Gzip, AgreesWithZlibAtEverySizeAndLevel) {
  run([] {
    for (const std::size_t size : {0UL, 1UL, 100UL, 4 * kib, 4 * kib + 1, 64 * kib + 1, 300 * kib}) {
      for (const std::string& text : {noise(size), std::string(size, 'a')}) {
        for (const int level : {0, 1, 6, 10}) {
          EXPECT_TRUE(zlib_gunzip(std::string(gzip(text, {.level = level})), size) == text) << size;
        }
        EXPECT_TRUE(gunzip(zlib_gzip(text)) == text) << size;
      }
    }
  });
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
  const std::string text(8 * kib, 'a');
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
  EXPECT_EQ(thrown_by([&] { gunzip(packed.substr(0, 20)); }),
            "gunzip: the member at byte 0 is truncated or corrupt");
}

TEST(Gunzip, NeverReturnsAPartOrAWrongResult) {
  const std::string text = noise(150) + std::string(150, 'a');
  const std::string packed = zlib_gzip(text);
  for (std::size_t i = 0; i < packed.size(); ++i) {
    EXPECT_THROW(gunzip(packed.substr(0, i)), CorruptData) << i;
    std::string damaged = packed;
    damaged[i] ^= 0x04;
    try {
      EXPECT_TRUE(gunzip(damaged) == text) << i;
    } catch (const CorruptData&) {  // NOLINT(bugprone-empty-catch): as good as a change that means nothing
    }
  }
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

}  // namespace
}  // namespace weft::test
