// Memory for a codec's result.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include <weft/io/ext/buffer.hpp>

namespace weft::io {

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

/// For memory that is about to be filled: faulting it in by small pages can cost as much as filling it does.
inline void prefer_huge_pages(char* memory, std::size_t size) noexcept {
  if (size < 2 * huge_page) return;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(memory) % huge_page;
  ::madvise(memory + skipped, (size - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
}

inline void reserve_output(Buffer& output, std::size_t size) {
  if (size <= output.room()) return;
  output.reserve(size);
  prefer_huge_pages(output.end(), output.room());
}

inline std::string output_string(std::size_t size) {
  std::string text;
  text.reserve(size);
  prefer_huge_pages(text.data(), size);
  text.resize(size);
  return text;
}

}  // namespace weft::io
