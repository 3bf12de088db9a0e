#include <weft/io/bytes.hpp>
#include <weft/runtime.hpp>

#include "support/harness.hpp"

namespace weft::test {
namespace {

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

}  // namespace
}  // namespace weft::test
