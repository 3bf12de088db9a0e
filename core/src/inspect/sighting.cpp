#include "inspect/sighting.hpp"

#include <cxxabi.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <thread>

#include <weft/ext/run_context.hpp>

#include "fiber/fiber.hpp"
#include "fiber/overflow.hpp"
#include "inspect/halt.hpp"
#include "inspect/peek.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;

constexpr std::size_t word = sizeof(std::uintptr_t);

/// Long enough for a thread to be given the CPU on a machine that is overloaded.
constexpr auto patience = 500ms;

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

struct Observed::Running {
  bool operator==(const Running&) const = default;

  std::uintptr_t run_context = 0;
  std::uintptr_t work = 0;
  std::uintptr_t vtable = 0;
};

Observed::Observed() noexcept : id_(gettid()) {
  pthread_getcpuclockid(pthread_self(), &clock_);
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked_);
}

std::chrono::nanoseconds Observed::cpu_time() const noexcept {
  timespec time{};
  clock_gettime(clock_, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool Observed::is_occupied(std::chrono::nanoseconds earlier, std::chrono::nanoseconds length) const noexcept {
  return cpu_time() - earlier >= length / 2 || blocked_at(id_).has_value();
}

std::uintptr_t Observed::running_owner() const noexcept {
  std::uintptr_t owner = 0;
  if (const std::uintptr_t run_context = peek(&local_.run_context); run_context != 0)
    survive_faults([&] { owner = peek(run_context + offsetof(ext::RunContext, owner_)); });
  return owner;
}

Observed::Running Observed::running() const noexcept {
  Running seen{peek(&local_.run_context)};
  const auto follow = [&] {
    seen.work = peek(seen.run_context + offsetof(ext::RunContext, work_));
    seen.vtable = peek(seen.work);
  };
  return seen.run_context != 0 && survive_faults(follow) ? seen : Running{};
}

std::uintptr_t Observed::stack_top() const noexcept {
  std::uintptr_t top = 0;
  survive_faults([&] { top = peek(&reinterpret_cast<const Fiber*>(peek(&local_.fiber))->top); });
  return top;
}

void Observed::name_work(const Running& earlier, Sighting& sighting) const {
  if (earlier.work == 0 || running() != earlier) return;
  // The Itanium ABI: a vtable has the way to the whole object two words before its first function, `label`.
  std::uintptr_t function = 0;
  std::uintptr_t offset = 0;
  survive_faults([&] {
    offset = -peek(earlier.vtable - 2 * word);
    function = peek(earlier.vtable);
  });
  constexpr std::size_t largest_offset = 3584;
  constexpr std::size_t read_by_label = 512;
  if (offset > largest_offset || !is_code(function) ||
      function == reinterpret_cast<std::uintptr_t>(&abi::__cxa_pure_virtual)) {
    return;
  }

  alignas(cache_line) std::array<std::uintptr_t, (largest_offset + read_by_label) / word> copy{};
  survive_faults([&] {  // The object may be smaller, and the last in its mapping.
    for (std::size_t at = 0; at < offset + read_by_label; at += word)
      *static_cast<volatile std::uintptr_t*>(&copy[at / word]) = peek(earlier.work - offset + at);
  });
  if (copy[offset / word] != earlier.vtable || running() != earlier) return;

  std::array<char, 32> kind{};
  std::array<char, 256> name{};
  ext::Label label;
  const auto keep = [](std::string_view text, std::span<char> room) {
    return std::string_view(room.data(), text.copy(room.data(), room.size()));
  };
  const auto ask = [&] {
    const ext::Label found = reinterpret_cast<const ext::Work*>(&copy[offset / word])->label();
    label = {keep(found.kind, kind), keep(found.name, name), found.line};
  };
  if (const Peeking peeking; !survive_faults(ask) || running() != earlier) return;
  sighting.id = earlier.work - offset;
  sighting.name = label.text();
}

bool Observed::sight_blocked(Sighting& sighting) const noexcept {
  const std::chrono::nanoseconds before = cpu_time();
  const std::optional<Registers> registers = blocked_at(id_);
  if (!registers || registers->pc == 0) return false;
  sighting.backtrace = unwind_blocked(*registers, stack_top());
  return sighting.blocked = cpu_time() == before;
}

Sighting Observed::sight(ext::FunctionRef<bool()> stuck) const {
  Sighting sighting;
  // What is seen twice, some time apart, is neither half made nor half destroyed.
  const Running first = running();
  std::this_thread::sleep_for(1ms);
  bool seen = sight_blocked(sighting);
  if (!seen) {
    Halt halt(id_, clock_, blocked_);
    const auto look = [&](const Registers& at) { sighting.backtrace = unwind_interrupted(at, stack_top()); };
    for (const TimePoint limit = now() + patience; !seen && now() < limit && stuck();)
      seen = halt.attempt(now() + 1ms, look) || sight_blocked(sighting);
  }
  if (!seen) sighting.backtrace = {};
  name_work(first, sighting);
  return sighting;
}

}  // namespace weft::detail
