#include <fcntl.h>

#include <array>
#include <string>
#include <vector>

#include <weft/flow.hpp>
#include <weft/io/ext/byte_stream_impl.hpp>

#include "io/pair.hpp"

namespace weft::test {
namespace {

using Lines = std::vector<std::string>;

Lines texts(const Flow<Bytes>& items) {
  Lines all;
  items.for_each([&](const Bytes& item) { all.emplace_back(item); });
  return all;
}

Flow<Bytes> in_pieces(const std::string& text, std::size_t size) {
  std::vector<Bytes> pieces;
  for (std::size_t at = 0; at < text.size(); at += size) pieces.emplace_back(text.substr(at, size));
  return flow::from(pieces);
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    io::checked(pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC), "pipe2");
    out = io::adopt_stream(io::Fd(ends[0]), "a pipe");
    in = io::adopt_stream(io::Fd(ends[1]), "a pipe");
  }

  ByteStream in;
  ByteStream out;
};

TEST(Lines, AreTheSameHoweverTheyAreSavedAndCut) {
  const std::string mark = "\xEF\xBB\xBF";
  const std::vector<std::pair<std::string, Lines>> cases = {
      {"", {}},
      {mark, {}},
      {"\n", {""}},
      {"one\n\ntwo\n", {"one", "", "two"}},
      {mark + "one\r\n\r\ntwo", {"one", "", "two"}},
      {"a\rb\n" + mark + "\n", {"a\rb", mark}},
  };
  on_loops(1, [&] {
    for (const auto& [text, lines] : cases) {
      for (const std::size_t size : {1, 2, 3, 100}) {
        EXPECT_EQ(texts(split_lines(in_pieces(text, size), 3)), lines) << text;
        const Pair pair;
        const Task<> writer = spawn([&] {
          for (const Bytes& piece : in_pieces(text, size)) {
            pair.near.write(piece);
            pair.near.flush();
          }
          pair.near.shutdown();
        });
        EXPECT_EQ(texts(pair.far.lines(3)), lines) << text;
      }
    }
  });
}

TEST(Lines, ThatAreTooLongAreRefusedBeforeTheirEnd) {
  on_loops(1, [] {
    const auto endless =
        flow::concat(flow::of(Bytes("ok\n")), flow::range(0, 1 << 30).map([](int) { return Bytes("x"); }));
    EXPECT_EQ(thrown_by([&] { split_lines(endless, 10).count(); }), "line 2 is longer than 10 bytes");
    const Pair pair;
    pair.near.write("0123456789x");
    EXPECT_THROW(pair.far.read_line(10), TooLong);
    EXPECT_THROW(pair.far.read_until("\n", 10), TooLong);
    EXPECT_THROW(pair.far.read_all(10), TooLong);
    pair.near.shutdown();
    EXPECT_EQ(pair.far.read_all(11), "0123456789x");
  });
}

TEST(ByteStream, ReadsOfEveryKindMixAndLoseNothingWhenCancelled) {
  on_loops(1, [] {
    const Pair pair;
    pair.near.write("one\ntwo\n\nhead\r\n\r");
    EXPECT_EQ(texts(pair.far.lines().take_while([](const Bytes& line) { return !line.empty(); })),
              (Lines{"one", "two"}));
    EXPECT_FALSE(finishes_in(5ms, [&] { pair.far.read_until("\r\n\r\n"); }));
    Task<Bytes> head = spawn([&] { return pair.far.read_until("\r\n\r\n"); });
    yield();
    pair.near.write("\nbody|rest");
    EXPECT_EQ(head.get(), "head\r\n\r\n");
    EXPECT_EQ(pair.far.read_exactly(5), "body|");
    EXPECT_FALSE(finishes_in(5ms, [&] { pair.far.read_line(); }));
    EXPECT_FALSE(finishes_in(5ms, [&] { pair.far.read_all(); }));
    pair.near.shutdown();
    EXPECT_EQ(pair.far.read_until("|"), "rest");
    EXPECT_EQ(pair.far.read_until("|"), "");
    EXPECT_EQ(pair.far.read_line(), std::nullopt);
  });
}

TEST(ByteStream, IsAFlowAndASink) {
  on_loops(2, [] {
    const std::string text = noise(3 * mib);
    Pair first;
    const Pipe second;
    const Flow<Bytes> chunks = std::exchange(first.far, {}).chunks();
    const Task<> writer = spawn([&] {
      first.near.write(in_pieces(text, 10'000));
      first.near.shutdown();
    });
    const Task<> relay = spawn_on(1, [&] {
      second.in.write(chunks);
      second.in.shutdown();
    });
    EXPECT_TRUE(second.out.read_all() == text);
  });
}

TEST(Pipe, FailsClearlyAndRaisesNoSignal) {
  on_loops(1, [] {
    const Pipe pipe;
    EXPECT_EQ(thrown_by([&] { pipe.in.read(); }), "read from a pipe: Bad file descriptor");
    EXPECT_FALSE(finishes_in(5ms, [&] { pipe.out.read(); }));
    pipe.out.close();
    pipe.in.write("lost");
    EXPECT_EQ(thrown_by([&] { pipe.in.flush(); }), "write to a pipe: Broken pipe");
  });
}

}  // namespace
}  // namespace weft::test
