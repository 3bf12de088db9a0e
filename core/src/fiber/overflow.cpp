#include "fiber/overflow.hpp"

#include <unistd.h>

#include <array>
#include <charconv>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string_view>

#include <weft/ext/run_context.hpp>

#include "fiber/fiber.hpp"

namespace weft::detail {

namespace {

struct sigaction previous_action;

/// Where the thread goes on after a fault, inside `survive_faults`.
[[gnu::tls_model("initial-exec")]] constinit thread_local sigjmp_buf* recovery_point = nullptr;
constinit std::mutex displacing;
struct sigaction displaced_action;  ///< One that the program installed later. Written under `displacing`.

void print(std::string_view text) noexcept {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
}

void print(std::size_t number) noexcept {
  std::array<char, 24> digits{};
  print({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

[[noreturn]] void report_overflow() noexcept {
  const ext::Label label =
      local.run_context != nullptr ? local.run_context->work().label() : ext::Label{"loop"};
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

template <const struct sigaction& Next>
void on_fault(int signal, siginfo_t* info, void* registers) {
  const bool from_kernel = info->si_code > 0;
  if (from_kernel && recovery_point != nullptr) siglongjmp(*recovery_point, 1);
  if (from_kernel && local.fiber != nullptr && local.fiber->guards(info->si_addr)) report_overflow();
  if (Next.sa_handler == SIG_DFL || Next.sa_handler == SIG_IGN) {
    // The instruction faults again, now with the default effect.
    sigaction(signal, &Next, nullptr);
    if (!from_kernel) static_cast<void>(raise(signal));
  } else if ((Next.sa_flags & SA_SIGINFO) != 0) {
    Next.sa_sigaction(signal, info, registers);
  } else {
    Next.sa_handler(signal);
  }
}

template <struct sigaction& Next>
void install_handler() noexcept {
  struct sigaction action{};
  action.sa_sigaction = &on_fault<Next>;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &Next);
}

template <struct sigaction& Next>
bool is_installed() noexcept {
  struct sigaction action{};
  sigaction(SIGSEGV, nullptr, &action);
  return action.sa_sigaction == &on_fault<Next>;
}

bool call_with_recovery(ext::FunctionRef<void()> read) noexcept {
  sigjmp_buf here;
  if (sigsetjmp(here, 1) != 0) {
    recovery_point = nullptr;
    return false;
  }
  recovery_point = &here;
  read();
  recovery_point = nullptr;
  return true;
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
  [[maybe_unused]] static const bool installed = (install_handler<previous_action>(), true);
  thread_local const SignalStack stack;
}

bool survive_faults(ext::FunctionRef<void()> read) noexcept {
  if (is_installed<previous_action>()) return call_with_recovery(read);
  // A crash reporter would take the fault for the program's. It still gets those of other threads.
  const std::lock_guard lock(displacing);
  if (!is_installed<displaced_action>()) install_handler<displaced_action>();
  const bool survived = call_with_recovery(read);
  if (is_installed<displaced_action>()) sigaction(SIGSEGV, &displaced_action, nullptr);
  return survived;
}

}  // namespace weft::detail
