// A call on another stack. Unlike a switch of fibers it is a real call and return, which the CPU predicts:
// it takes 2 ns, where two switches take 15.
//
// `weft_call_on_stack(argument, function, top, saved)` pushes the registers that a callee must preserve,
// stores the stack pointer in `*saved`, and calls `function(argument)` on the stack that ends at `top`.
// `weft_return_to(saved)` makes that call return early. Unwinders stop at it, as the caller may be gone.
//
// `weft_switch_to(saved)` pushes the same registers, and makes the call that pushed `saved` return the new
// stack pointer. That is a call of either function. Coroutines switch this way, because Boost.Context spends
// two thirds of a switch on the floating-point modes, which a coroutine shares with its resumer.

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl weft_call_on_stack, weft_return_to
  .hidden weft_call_on_stack, weft_return_to
  .type weft_call_on_stack, @function
  .type weft_return_to, @function
  .p2align 4
weft_call_on_stack:
  .cfi_startproc
  .cfi_undefined rip
  push %rbp
  push %rbx
  push %r12
  push %r13
  push %r14
  push %r15
  mov %rsp, (%rcx)
  mov %rsp, %rbx
  mov %rdx, %rsp
  xor %ebp, %ebp
  call *%rsi
  lea 32(%rbx), %rsp
  pop %rbx
  pop %rbp
  ret
  .cfi_endproc
  .size weft_call_on_stack, . - weft_call_on_stack

weft_return_to:
  endbr64
  mov %rdi, %rsp
  pop %r15
  pop %r14
  pop %r13
  pop %r12
  pop %rbx
  pop %rbp
  ret
  .size weft_return_to, . - weft_return_to

  .globl weft_switch_to
  .hidden weft_switch_to
  .type weft_switch_to, @function
  .p2align 5
weft_switch_to:
  push %rbp
  push %rbx
  push %r12
  push %r13
  push %r14
  push %r15
  mov %rsp, %rax
  mov %rdi, %rsp
  pop %r15
  pop %r14
  pop %r13
  pop %r12
  pop %rbx
  pop %rbp
  pop %rcx
  jmp *%rcx
  .size weft_switch_to, . - weft_switch_to
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .globl weft_call_on_stack, weft_return_to
  .hidden weft_call_on_stack, weft_return_to
  .type weft_call_on_stack, %function
  .type weft_return_to, %function
  .p2align 4
weft_call_on_stack:
  .cfi_startproc
  .cfi_undefined x30
  stp x29, x30, [sp, -160]!
  stp x19, x20, [sp, 16]
  stp x21, x22, [sp, 32]
  stp x23, x24, [sp, 48]
  stp x25, x26, [sp, 64]
  stp x27, x28, [sp, 80]
  stp d8, d9, [sp, 96]
  stp d10, d11, [sp, 112]
  stp d12, d13, [sp, 128]
  stp d14, d15, [sp, 144]
  mov x19, sp
  str x19, [x3]
  mov sp, x2
  mov x29, xzr
  blr x1
  mov sp, x19
  ldr x19, [sp, 16]
  ldp x29, x30, [sp], 160
  ret
  .cfi_endproc
  .size weft_call_on_stack, . - weft_call_on_stack

weft_return_to:
  hint 34  // bti c
  mov sp, x0
.Lweft_restore:
  ldp x19, x20, [sp, 16]
  ldp x21, x22, [sp, 32]
  ldp x23, x24, [sp, 48]
  ldp x25, x26, [sp, 64]
  ldp x27, x28, [sp, 80]
  ldp d8, d9, [sp, 96]
  ldp d10, d11, [sp, 112]
  ldp d12, d13, [sp, 128]
  ldp d14, d15, [sp, 144]
  ldp x29, x30, [sp], 160
  ret
  .size weft_return_to, . - weft_return_to

  .globl weft_switch_to
  .hidden weft_switch_to
  .type weft_switch_to, %function
weft_switch_to:
  stp x29, x30, [sp, -160]!
  stp x19, x20, [sp, 16]
  stp x21, x22, [sp, 32]
  stp x23, x24, [sp, 48]
  stp x25, x26, [sp, 64]
  stp x27, x28, [sp, 80]
  stp d8, d9, [sp, 96]
  stp d10, d11, [sp, 112]
  stp d12, d13, [sp, 128]
  stp d14, d15, [sp, 144]
  mov x1, sp
  mov sp, x0
  mov x0, x1
  b .Lweft_restore
  .size weft_switch_to, . - weft_switch_to
  .popsection
)");
#else
#error "weft runs on x86-64 and AArch64"
#endif
