#include <weft/flow/sources.hpp>
#include <weft/io/lines.hpp>
#include <weft/runtime.hpp>

#include "support/harness.hpp"

namespace weft::test {
namespace {

TEST(Lines, ThoseThatAreKeptHoldLittleMoreThanTheirOwnSize) {
  constexpr int chunk_count = sanitized ? 20 : 1'000;
  const std::string line(63, 'x');
  std::string text;
  for (int count = 0; count < 1'000; ++count) text += line + '\n';
  run({.loops = 1}, [&] {
    const Flow<Bytes> chunks = flow::range(0, chunk_count).map([&](int) { return Bytes(text); });
    const std::size_t before = resident_bytes();
    int count = 0;
    const auto kept =
        split_lines(chunks).filter([&](const Bytes&) { return count++ % 1'000 == 0; }).to_vector();
    EXPECT_EQ(kept, std::vector(chunk_count, Bytes(line)));
    // Of 64 MB. Sanitizers keep what is freed.
    EXPECT_TRUE(sanitized || resident_bytes() < before + (std::size_t{8} << 20));
  });
}

}  // namespace
}  // namespace weft::test
