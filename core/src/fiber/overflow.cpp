#include "fiber/overflow.hpp"

#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <string_view>

#include <weft/ext/strand.hpp>

#include "fiber/fiber.hpp"

namespace weft::detail {

namespace {

struct sigaction previous_action;

void print(std::string_view text) noexcept {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
}

void print(std::size_t number) noexcept {
  std::array<char, 24> digits{};
  print({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

[[noreturn]] void report_overflow() noexcept {
  const ext::Label label = local.strand != nullptr ? local.strand->work().label() : ext::Label{"loop"};
  for (const std::string_view part :
       {std::string_view("weft: stack overflow in "), label.kind, {" "}, label.name}) {
    print(part);
  }
  if (label.line != 0) {
    print(":");
    print(label.line);
  }
  print(", which has ");
  print(local.fiber->size);
  print(" bytes; raise stack_size in Options or TaskOptions\n");
  std::abort();
}

void on_fault(int signal, siginfo_t* info, void* registers) {
  const bool from_kernel = info->si_code > 0;
  if (from_kernel && local.fiber != nullptr && local.fiber->guards(info->si_addr)) report_overflow();
  if (previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN) {
    // The instruction faults again, now with the default effect.
    sigaction(signal, &previous_action, nullptr);
    if (!from_kernel) static_cast<void>(raise(signal));
  } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, info, registers);
  } else {
    previous_action.sa_handler(signal);
  }
}

void install_handler() noexcept {
  struct sigaction action{};
  action.sa_sigaction = &on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &previous_action);
}

/// Where the handler runs, unless the thread has such a stack already.
class SignalStack {
 public:
  SignalStack() {
    stack_t stack{};
    sigaltstack(nullptr, &stack);
    if ((stack.ss_flags & SS_DISABLE) == 0) return;
    bytes_ = std::make_unique_for_overwrite<Bytes>();
    stack = {.ss_sp = bytes_->data(), .ss_flags = 0, .ss_size = bytes_->size()};
    sigaltstack(&stack, nullptr);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack() {
    const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
    if (bytes_) sigaltstack(&none, nullptr);
  }

 private:
  using Bytes = std::array<std::byte, std::size_t{64} * 1024>;
  std::unique_ptr<Bytes> bytes_;
};

}  // namespace

void report_overflows() {
  [[maybe_unused]] static const bool installed = (install_handler(), true);
  thread_local const SignalStack stack;
}

}  // namespace weft::detail
