#include "sample/thread_sampler.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

#include <weft/ext/run_context.hpp>

#include "fiber/fiber.hpp"
#include "fiber/overflow.hpp"
#include "sample/peek.hpp"
#include "sample/thread_pause.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;

/// Long enough for a thread to be given the CPU on a machine that is overloaded.
constexpr auto timeout = 500ms;

/// Where the thread waits in the kernel. Empty if it can run, and zeros if the kernel will not say.
std::optional<Registers> blocked_at(pid_t thread) noexcept {
  std::array<char, 256> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), "/proc/self/task/%d/syscall", thread));
  const int file = open(text.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return Registers{};
  text = {};
  const ssize_t size = read(file, text.data(), text.size() - 1);
  close(file);
  if (size <= 0) return Registers{};
  if (text.front() == 'r') return std::nullopt;
  // The call's number and arguments, then the two that are wanted.
  Registers registers;
  for (char* rest = text.data(); *rest != '\n' && *rest != '\0';) {
    const char* const start = rest;
    registers.sp = std::exchange(registers.pc, std::strtoull(start, &rest, 0));
    if (rest == start) return Registers{};
  }
  return registers;
}

}  // namespace

ThreadSampler::ThreadSampler() noexcept : id_(gettid()) {
  pthread_getcpuclockid(pthread_self(), &clock_);
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked_);
}

std::chrono::nanoseconds ThreadSampler::cpu_time() const noexcept {
  timespec time{};
  clock_gettime(clock_, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool ThreadSampler::is_occupied(std::chrono::nanoseconds earlier,
                                std::chrono::nanoseconds length) const noexcept {
  return cpu_time() - earlier >= length / 2 || blocked_at(id_).has_value();
}

std::uintptr_t ThreadSampler::running_owner() const noexcept {
  std::uintptr_t owner = 0;
  if (const std::uintptr_t run_context = peek(&local_.run_context); run_context != 0)
    survive_faults([&] { owner = peek(run_context + offsetof(ext::RunContext, owner_)); });
  return owner;
}

std::uintptr_t ThreadSampler::stack_top() const noexcept {
  std::uintptr_t top = 0;
  survive_faults([&] { top = peek(&reinterpret_cast<const Fiber*>(peek(&local_.fiber))->top); });
  return top;
}

bool ThreadSampler::sample_blocked(StackSample& sample) const noexcept {
  const std::chrono::nanoseconds before = cpu_time();
  const std::optional<Registers> registers = blocked_at(id_);
  if (!registers || registers->pc == 0) return false;
  sample.backtrace = unwind_blocked(*registers, stack_top());
  return sample.blocked = cpu_time() == before;
}

StackSample ThreadSampler::take_sample(ext::FunctionRef<bool()> stuck) const {
  StackSample sample;
  bool seen = sample_blocked(sample);
  if (!seen) {
    ThreadPause pause(id_, clock_, blocked_);
    const auto look = [&](const Registers& at) { sample.backtrace = unwind_interrupted(at, stack_top()); };
    for (const TimePoint limit = now() + timeout; !seen && now() < limit && stuck();)
      seen = pause.attempt(now() + 1ms, look) || sample_blocked(sample);
  }
  if (!seen) sample.backtrace = {};
  return sample;
}

}  // namespace weft::detail
