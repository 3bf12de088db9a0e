#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace weft::io {

inline std::system_error os_error(int code, const std::string& operation) {
  return {code, std::system_category(), operation};
}

/// Passes on the result of a system call, or throws `errno` if it is negative.
inline int checked(int result, const char* operation) {
  if (result >= 0) return result;
  const int code = errno;
  throw os_error(code, operation);
}

/// The sockets of a simulation have the numbers from here up, which the kernel does not know.
inline constexpr int first_simulated_fd = 1 << 30;

/// Set while the calling thread has a simulated network.
inline thread_local void (*close_simulated_fd)(int number) noexcept = nullptr;

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) noexcept : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd() {
    if (number_ >= first_simulated_fd && close_simulated_fd != nullptr) [[unlikely]] {
      close_simulated_fd(number_);
    } else if (number_ >= 0) {
      ::close(number_);
    }
  }

  int get() const noexcept { return number_; }
  [[nodiscard]] int release() noexcept { return std::exchange(number_, -1); }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_ = -1;
};

}  // namespace weft::io
