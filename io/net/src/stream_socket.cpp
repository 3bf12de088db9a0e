#include "stream_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <limits>

#include <weft/errors.hpp>
#include <weft/ext/real_io.hpp>
#include <weft/io/ext/stream_driver.hpp>
#include <weft/io/ext/tls_layer.hpp>

#include "socket_calls.hpp"

namespace weft::io {

ByteStream adopt_stream(Fd fd, std::string name) {
  ext::require_real_io("adopt", name);
  struct stat status{};
  checked(fstat(fd.get(), &status), "fstat");
  const bool write_only = (checked(fcntl(fd.get(), F_GETFL), "fcntl") & O_ACCMODE) == O_WRONLY;
  auto* socket = new StreamSocket(std::move(fd), std::move(name),
                                  S_ISSOCK(status.st_mode) ? DescriptorKind::socket : DescriptorKind::pipe);
  if (write_only) socket->end_input(EBADF);  // A poll for input would never end.
  return ByteStream(socket);
}

std::string StreamSocket::name() const {
  return std::holds_alternative<Address>(peer_) ? address().text() : std::get<std::string>(peer_);
}

void StreamSocket::fail(int error, const char* operation) const {
  raise(error, std::string(operation) + ' ' + name());
}

void StreamSocket::raise(int error, const std::string& operation) const {
  if (error == EPROTO && secure() && tls_layer()->failed()) tls_layer()->throw_failure(operation);
  throw os_error(error, operation);
}

void StreamSocket::check_open(const char* operation) const {
  if (broken_) fail(ECONNABORTED, "a cancelled write has broken the connection to");
  if (closing() || closed_to_users_) fail(EBADF, operation);
}

void StreamSocket::check_output() {
  if (output_error() == 0) return;
  output_error_thrown_ = true;
  fail(output_error(), "write to");
}

void StreamSocket::connect() {
  // Calling `connect` again returns the state of the first attempt.
  while (network_stack().connect(fd(), address().native(), address().native_size()) < 0) {
    if (errno != EINPROGRESS && errno != EALREADY) fail(errno, "connect to");
    await(Operation::writable);
    wait(writers_);
  }
  // If nobody listens on a port of this machine, the kernel may pick that very port to connect from.
  ReturnedAddress own;
  if (network_stack().getsockname(fd(), own.get(), &own.size) == 0 && Address(*own.get()) == address())
    fail(ECONNREFUSED, "connect to");
}

void StreamSocket::get_option(int level, int option, void* value, unsigned size) {
  check_open("ask about");
  if (network_stack().getsockopt(fd(), level, option, value, &size) < 0) fail(errno, "ask about");
}

bool StreamSocket::fill(std::size_t count) {
  for (;;) {
    check_open("read from");
    if (input().size() >= count) return true;
    if (input_ended()) break;
    receive_up_to(std::max(count, high_water));
    try {
      wait(readers_);
    } catch (...) {
      lower_limit();
      throw;
    }
  }
  if (input_error() != 0) fail(input_error(), "read from");
  return false;
}

void StreamSocket::on_taken() noexcept {
  expects_input_ = false;
  lower_limit();
}

void StreamSocket::lower_limit() noexcept {
  receive_up_to(high_water);
  readers_.notify_all();
}

void StreamSocket::await_room() {
  for (;;) {
    check_open("write to");
    check_output();
    if (shut_down_) fail(EPIPE, "write to");
    if (output().size() < high_water) return;
    wait(writers_);
  }
}

void StreamSocket::write(std::string_view data) {
  await_room();
  if (data.size() > high_water) return write_borrowed(data);
  output().copy(data);
  send_output();
}

void StreamSocket::write_shared(const Bytes& data) {
  if (data.size() > high_water) return write(data);
  await_room();
  output().share(data);
  send_output();
}

void StreamSocket::write_borrowed(std::string_view data) {
  ext::require_stack();
  output().share(Buffer::borrow(data));
  send_output();
  const std::uint64_t end = output().consumed() + output().size();
  const auto sent = [&] { return output().consumed() >= end; };
  try {
    while (!sent() && output_error() == 0) wait(writers_);
  } catch (...) {
    if (sent()) return;
    broken_ = output_error_thrown_ = true;
    close_and_join();  // Until then the kernel may read `data`.
    throw;
  }
  if (!sent()) check_output();
}

void StreamSocket::flush() {
  while (!output().empty()) wait(writers_);
  check_output();
}

void StreamSocket::shutdown() {
  if (is_pipe()) return close();
  flush();
  check_open("shut down the connection to");
  if (std::exchange(shut_down_, true)) return;
  if (const int error = end_output(); error != 0) fail(error, "shut down the connection to");
}

void StreamSocket::close_when_sent() noexcept {
  if (!output().empty()) return;
  closed_to_users_ = true;
  if (closing() || (secure() && !secured_)) return Transport::close();
  if (peer_may_send()) {
    readers_.notify_all();
    return linger({.timeout = std::chrono::seconds(2),
                   .renewals = std::numeric_limits<int>::max(),
                   .until_acknowledged = true});
  }
  if (secured_) end_output();
  if (!sending()) Transport::close();
}

bool StreamSocket::peer_may_send() noexcept {
  if (!std::holds_alternative<Address>(peer_) || input_ended() || output_error() != 0) return false;
  expects_input_ = expects_input_ || !input().empty() || unread_bytes(fd()) > 0;
  return expects_input_;
}

void StreamSocket::close() {
  while (!output().empty()) wait(writers_);
  const bool first = !std::exchange(close_called_, true);
  on_dropped();
  try {
    closing() ? close_and_join() : closed().wait();
  } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): it is closed, and the rest needs no caller
  }
  if (first) check_output();
}

void StreamSocket::on_ready(Operation readiness) noexcept {
  Transport::on_ready(readiness);
  writers_.notify_all();
}

void StreamSocket::on_input() noexcept {
  if (driver_ != nullptr && !closing()) return driver_->on_input();
  readers_.notify_all();
}

void StreamSocket::on_output() noexcept {
  if (driver_ != nullptr && !closing()) return driver_->on_output();
  writers_.notify_all();
  if (dropped_) close_when_sent();
}

void StreamSocket::on_dropped() noexcept {
  dropped_ = true;
  close_when_sent();
  if (!closing()) stall_limit_changed();
}

Delay StreamSocket::stall_limit() const noexcept {
  if (driver_ != nullptr) return driver_->stall_limit();
  return dropped_ ? Delay(std::chrono::seconds(30)) : Delay(std::chrono::seconds::max());
}

void StreamSocket::on_closed() noexcept {
  input().clear();
  readers_.notify_all();
  writers_.notify_all();
  if (driver_ != nullptr) {
    std::exchange(driver_, nullptr)->on_closed();
  } else if (output_error() != 0 && !output_error_thrown_ && !close_called_) {
    try {
      check_output();
    } catch (const std::exception&) {
      report_error("socket", std::current_exception());
    }
  }
  finish();
}

}  // namespace weft::io
