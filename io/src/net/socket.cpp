#include "net/socket.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <chrono>

#include <weft/errors.hpp>

namespace weft::io {

std::system_error Socket::failure(int error, const char* operation) const {
  return os_error(error, std::string(operation) + ' ' + peer_.text());
}

void Socket::check_open(const char* operation) const {
  if (broken_) throw failure(ECONNABORTED, "a cancelled write has broken the connection to");
  if (closing()) throw failure(EBADF, operation);
}

void Socket::check_output() {
  if (output_error() == 0) return;
  output_error_thrown_ = true;
  throw failure(output_error(), "write to");
}

void Socket::connect() {
  // Asking again says how the first attempt is doing.
  while (::connect(fd(), peer_.native(), peer_.native_size()) < 0) {
    if (errno != EINPROGRESS && errno != EALREADY) throw failure(errno, "connect to");
    await(Operation::writable);
    sleep(writers_);
  }
}

Bytes Socket::read(std::size_t least, std::size_t most) {
  for (;;) {
    check_open("read from");
    if (input().size() >= least || input_ended()) break;
    receive_up_to(std::max(least, high_water));
    sleep(readers_);
  }
  if (input().size() < least && input_error() != 0) throw failure(input_error(), "read from");
  Bytes taken = input().take_large(std::min(most, input().size()));
  receive_up_to(high_water);
  wake_all(readers_);  // One of them may need a higher limit.
  return taken;
}

void Socket::write(std::string_view data) {
  for (;;) {
    check_open("write to");
    check_output();
    if (shut_down_) throw failure(EPIPE, "write to");
    if (output().size() < high_water) break;
    sleep(writers_);
  }
  if (data.size() > high_water) {
    write_borrowed(data);
  } else {
    output().copy(data);
    send_output();
  }
}

void Socket::write_borrowed(std::string_view data) {
  output().share(Buffer::borrow(data));
  send_output();
  const std::uint64_t end = output().consumed() + output().size();
  const auto sent = [&] { return output().consumed() >= end; };
  try {
    while (!sent() && output_error() == 0) sleep(writers_);
  } catch (...) {
    if (sent()) return;
    broken_ = output_error_thrown_ = true;
    close_and_join();  // Until then the kernel may read `data`.
    throw;
  }
  if (!sent()) check_output();
}

void Socket::flush() {
  while (!output().empty()) sleep(writers_);
  check_output();
}

void Socket::shutdown() {
  flush();
  check_open("shut down the connection to");
  if (!std::exchange(shut_down_, true) && ::shutdown(fd(), SHUT_WR) < 0) {
    throw failure(errno, "shut down the connection to");
  }
}

void Socket::close() {
  while (!output().empty()) sleep(writers_);
  const bool first = !std::exchange(close_called_, true);
  close_and_join();
  if (first) check_output();
}

void Socket::on_ready(Operation readiness) noexcept {
  Stream::on_ready(readiness);
  wake_all(writers_);
}

void Socket::on_output() noexcept {
  wake_all(writers_);
  if (dropped_ && output().empty()) Stream::close();
}

void Socket::on_dropped() noexcept {
  dropped_ = true;
  output().empty() ? Stream::close() : stall_limit_changed();
}

Delay Socket::stall_limit() const noexcept {
  return dropped_ ? Delay(std::chrono::seconds(30)) : Delay(std::chrono::seconds::max());
}

void Socket::on_closed() noexcept {
  input().clear();
  wake_all(readers_);
  wake_all(writers_);
  if (output_error() != 0 && !output_error_thrown_ && !close_called_) {
    report_error("socket", std::make_exception_ptr(failure(output_error(), "write to")));
  }
  finish();
}

}  // namespace weft::io
