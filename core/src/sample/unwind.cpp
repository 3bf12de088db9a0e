// The unwinder is libgcc's `_Unwind_Backtrace`, which can start only from its caller. So it is called through
// a stub whose unwind table says that the calling frame is the one in a `Registers`.
//
// libunwind can start from any registers, but linking it replaces libgcc's unwinder for the whole program. A
// throw through six frames then takes 2.7 times the instructions and 150 system calls (libunwind 1.6.2).
#include "sample/unwind.hpp"

#include <unwind.h>

#include <algorithm>

#include "fiber/fiber.hpp"
#include "fiber/overflow.hpp"
#include "sample/peek.hpp"

extern "C" [[gnu::visibility("hidden")]] void weft_unwind_from(_Unwind_Trace_Fn visit, void* argument,
                                                               const weft::detail::Registers* registers);

// With B for the register that holds `registers`, the three escapes say that the frame's address is at B + 8,
// the return address at B, and the frame pointer at B + 16.
asm(R"(
  .pushsection .text
  .balign 16
  .globl weft_unwind_from
  .hidden weft_unwind_from
  .type weft_unwind_from, %function
weft_unwind_from:
  .cfi_startproc
)"
#if defined(__x86_64__)
    R"(
  endbr64
  push %rbx
  mov %rdx, %rbx
  .cfi_escape 0x0f, 3, 0x73, 8, 0x06
  .cfi_escape 0x10, 16, 2, 0x73, 0
  .cfi_escape 0x10, 6, 2, 0x73, 16
  call _Unwind_Backtrace@PLT
  pop %rbx
)"
#elif defined(__aarch64__)
    R"(
  stp x19, x30, [sp, -16]!
  mov x19, x2
  .cfi_escape 0x0f, 3, 0x83, 8, 0x06
  .cfi_escape 0x10, 30, 2, 0x83, 0
  .cfi_escape 0x10, 29, 2, 0x83, 16
  bl _Unwind_Backtrace
  ldp x19, x30, [sp], 16
)"
#else
#error "weft runs on x86-64 and AArch64"
#endif
    R"(
  ret
  .cfi_endproc
  .size weft_unwind_from, . - weft_unwind_from
  .popsection
)");

namespace weft::detail {

namespace {

constexpr std::size_t word = sizeof(std::uintptr_t);

/// Whether the unwinder knows of a function that has this address.
bool is_code(std::uintptr_t address) noexcept {
  // It takes a return address, and so looks one byte back.
  return _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(address + 1)) != nullptr;
}

struct Walk {
  static _Unwind_Reason_Code visit(_Unwind_Context* context, void* self) noexcept {
    return static_cast<Walk*>(self)->add(context) ? _URC_NO_REASON : _URC_END_OF_STACK;
  }

  bool add(_Unwind_Context* context) noexcept {
    int interrupted = 0;
    const std::uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    const std::uintptr_t sp = _Unwind_GetCFA(context);
    if (std::exchange(in_own_frame, false)) return true;
    if (interrupted != 0 && std::exchange(in_handler, false)) result.size = 0;
    result.complete = sp == stack_top || result.size == result.addresses.size();
    if (result.complete || pc == 0 || std::exchange(last_sp, sp) == sp) return false;
    result.addresses[result.size++] = interrupted != 0 ? pc : pc - 1;
    return true;
  }

  Backtrace from(const Registers& registers) noexcept {
    survive_faults([&] { weft_unwind_from(&visit, this, &registers); });
    return result;
  }

  std::uintptr_t stack_top;
  bool in_handler = false;
  bool in_own_frame = true;
  std::uintptr_t last_sp = 0;
  Backtrace result{};
};

}  // namespace

[[gnu::noinline]] Registers Registers::here() noexcept {
  return {reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)),
          reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()), peek(__builtin_frame_address(0))};
}

// The block's size differs between versions, and its end does not.
SavedLayout SavedLayout::measure() noexcept {
  alignas(cache_line) std::array<std::byte, 512> stack{};
  std::byte* const top = stack.data() + stack.size();
  const void* const block = boost::context::detail::make_fcontext(top, stack.size(), nullptr);
  const auto end = static_cast<std::size_t>(top - static_cast<const std::byte*>(block));
#if defined(__x86_64__)
  return {.pc = end - word, .fp = end - 2 * word, .end = end};
#else
  return {.pc = end - 2 * word, .fp = end - 4 * word, .end = end};
#endif
}

Registers Registers::of(const Fiber& suspended) noexcept {
  static const SavedLayout layout = SavedLayout::measure();
  const auto block = reinterpret_cast<std::uintptr_t>(suspended.registers());
  return {peek(block + layout.pc), block + layout.end, peek(block + layout.fp)};
}

Backtrace unwind(const Registers& registers, std::uintptr_t stack_top) noexcept {
  return Walk{stack_top}.from(registers);
}

Backtrace unwind_interrupted(const Registers& registers, std::uintptr_t stack_top) noexcept {
  return Walk{stack_top, true}.from(registers);
}

Backtrace unwind_blocked(Registers registers, std::uintptr_t stack_top) noexcept {
  // A frame that uses this pointer finds no return address, which ends the walk.
  static constexpr std::array<std::uintptr_t, 64> nothing{};
  registers.fp = reinterpret_cast<std::uintptr_t>(&nothing[nothing.size() / 2]);
  const Backtrace plain = unwind(registers, stack_top);
  if (plain.complete) return plain;

  // A frame pointer points just below a return address. The right one leads to the top of the stack.
  constexpr std::size_t largest_frame = std::size_t{256} << 10;
  const std::uintptr_t end = std::min(stack_top, registers.sp + largest_frame);
  for (registers.fp = registers.sp / word * word; registers.fp + 2 * word <= end; registers.fp += word) {
    const auto seek = [&] {
      while (registers.fp + 2 * word <= end && !is_code(peek(registers.fp + word) - 1)) registers.fp += word;
    };
    if (!survive_faults(seek) || registers.fp + 2 * word > end) break;
    if (const Backtrace guessed = unwind(registers, stack_top); guessed.complete) return guessed;
  }
  return plain;
}

}  // namespace weft::detail
