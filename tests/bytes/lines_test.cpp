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

TEST(Lines, ALongLineThatIsKeptIsNotOverwrittenByTheNext) {
  std::vector<std::string> lines;
  std::string text;
  for (int i = 0; i < 200; ++i) text += lines.emplace_back(900 + i * 37 % 4000, 'a' + i % 26) + '\n';
  run({.loops = 1}, [&] {
    std::vector<Bytes> kept;
    std::size_t index = 0;
    split_lines(flow::of(Bytes(text))).for_each([&](const Bytes& line) {
      EXPECT_EQ(line.view(), lines[index]);
      if (index++ % 3 == 0) kept.push_back(line);
    });
    ASSERT_EQ(kept.size(), 67);
    for (std::size_t i = 0; i < kept.size(); ++i) EXPECT_EQ(kept[i].view(), lines[3 * i]);
  });
}

}  // namespace
}  // namespace weft::test
