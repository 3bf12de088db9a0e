#include <link.h>

#include <boost/core/demangle.hpp>
#include <cerrno>
#include <mutex>
#include <string_view>
#include <unordered_map>

#ifdef WEFT_LIBBACKTRACE
#include WEFT_LIBBACKTRACE
#endif

#include "sample/unwind.hpp"
#include "support/numbers.hpp"

namespace weft::detail {

namespace {

/// "libc.so.6+0x2724a".
std::string place_in_binary(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    std::string_view path = "?";
  } search{address};
  dl_iterate_phdr(
      [](dl_phdr_info* binary, std::size_t, void* state) noexcept {
        Search& wanted = *static_cast<Search*>(state);
        const std::uintptr_t offset = wanted.address - binary->dlpi_addr;
        for (const auto& segment : std::span(binary->dlpi_phdr, binary->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
          wanted = {offset, *binary->dlpi_name != '\0' ? binary->dlpi_name : program_invocation_name};
          return 1;
        }
        return 0;
      },
      &search);
  return std::string(search.path.substr(search.path.rfind('/') + 1)) + '+' + hexadecimal(search.address);
}

#ifdef WEFT_LIBBACKTRACE

/// The names of templates can fill pages.
std::string readable(const char* symbol) {
  constexpr std::size_t longest = 200;
  std::string name = std::string_view(symbol).starts_with("_Z") ? boost::core::demangle(symbol) : symbol;
  if (name.size() > longest) name.replace(longest, std::string::npos, 3, '.');
  return name;
}

/// One line, or more where functions were inlined.
std::string describe(std::uintptr_t address) {
  constexpr auto ignore_error = [](void*, const char*, int) noexcept {};
  static backtrace_state* const state = backtrace_create_state(nullptr, 0, ignore_error, nullptr);
  std::string lines;
  if (state != nullptr) {
    const auto add_line = [](void* text, std::uintptr_t, const char* file, int line, const char* function) {
      if (function != nullptr && file != nullptr)
        *static_cast<std::string*>(text) +=
            readable(function) + " at " + file + ':' + std::to_string(line) + '\n';
      return 0;
    };
    backtrace_pcinfo(state, address, add_line, ignore_error, &lines);
    if (!lines.empty()) return lines;
    const auto add_name = [](void* text, std::uintptr_t, const char* symbol, std::uintptr_t, std::uintptr_t) {
      if (symbol != nullptr) *static_cast<std::string*>(text) = readable(symbol) + " in ";
    };
    backtrace_syminfo(state, address, add_name, ignore_error, &lines);
  }
  return lines + place_in_binary(address) + '\n';
}

#else

std::string describe(std::uintptr_t address) { return place_in_binary(address) + '\n'; }

#endif

}  // namespace

std::string symbolize(const Backtrace& backtrace) {
  static constinit std::mutex mutex;
  // Under `mutex`. Never destroyed, since a runtime may be a static object.
  static auto& known = *new std::unordered_map<std::uintptr_t, std::string>;
  std::string text;
  const std::lock_guard lock(mutex);
  for (const std::uintptr_t address : backtrace.frames()) {
    std::string& lines = known[address];
    if (lines.empty()) lines = describe(address);
    text += lines;
  }
  if (!text.empty()) text.pop_back();
  return text;
}

}  // namespace weft::detail
