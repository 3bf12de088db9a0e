#include "net/socket.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>

#include <weft/errors.hpp>

#include "net/sockets.hpp"
#include "session.hpp"

namespace weft::io {
namespace {

constexpr std::chrono::milliseconds between_looks(10);
constexpr int most_vain_looks = std::chrono::seconds(2) / between_looks;

/// How many bytes are in one of the kernel's two queues.
int queued(int fd, unsigned long queue) noexcept {
  int size = 0;
  return ioctl(fd, queue, &size) < 0 ? 0 : size;
}

}  // namespace

Socket* Socket::adopt(Fd fd, std::string name) {
  struct stat status{};
  checked(fstat(fd.get(), &status), "fstat");
  const bool write_only = (checked(fcntl(fd.get(), F_GETFL), "fcntl") & O_ACCMODE) == O_WRONLY;
  auto* socket =
      new Socket(std::move(fd), std::move(name), S_ISSOCK(status.st_mode) ? Medium::socket : Medium::pipe);
  if (write_only) socket->end_input(EBADF);  // A poll for input would never end.
  return socket;
}

std::string Socket::name() const {
  return std::holds_alternative<Address>(peer_) ? address().text() : std::get<std::string>(peer_);
}

void Socket::fail(int error, const char* operation) const {
  raise(error, std::string(operation) + ' ' + name());
}

void Socket::raise(int error, const std::string& operation) const {
  if (error == EPROTO && secure() && tls_session()->state() == TlsSession::State::failed) {
    throw tls_session()->failure(operation);
  }
  throw os_error(error, operation);
}

void Socket::check_open(const char* operation) const {
  if (broken_) fail(ECONNABORTED, "a cancelled write has broken the connection to");
  if (closing() || leaving_) fail(EBADF, operation);
}

void Socket::check_output() {
  if (output_error() == 0) return;
  output_error_thrown_ = true;
  fail(output_error(), "write to");
}

void Socket::connect() {
  // Asking again says how the first attempt is doing.
  while (::connect(fd(), address().native(), address().native_size()) < 0) {
    if (errno != EINPROGRESS && errno != EALREADY) fail(errno, "connect to");
    await(Operation::writable);
    sleep(writers_);
  }
  // If nobody listens on a port of this machine, the kernel may pick that very port to connect from.
  ReturnedAddress own;
  if (getsockname(fd(), own.get(), &own.size) == 0 && Address(*own.get()) == address())
    fail(ECONNREFUSED, "connect to");
}

void Socket::get_option(int level, int option, void* value, unsigned size) {
  check_open("ask about");
  if (getsockopt(fd(), level, option, value, &size) < 0) fail(errno, "ask about");
}

bool Socket::fill(std::size_t count) {
  for (;;) {
    check_open("read from");
    if (input().size() >= count) return true;
    if (input_ended()) break;
    receive_up_to(std::max(count, high_water));
    try {
      sleep(readers_);
    } catch (...) {
      lower_limit();
      throw;
    }
  }
  if (input_error() != 0) fail(input_error(), "read from");
  return false;
}

void Socket::on_taken() noexcept {
  expects_input_ = false;
  lower_limit();
}

void Socket::lower_limit() noexcept {
  receive_up_to(high_water);
  wake_all(readers_);  // One of them may need a higher limit.
}

void Socket::await_room() {
  for (;;) {
    check_open("write to");
    check_output();
    if (shut_down_) fail(EPIPE, "write to");
    if (output().size() < high_water) return;
    sleep(writers_);
  }
}

void Socket::write(std::string_view data) {
  await_room();
  if (data.size() > high_water) return write_borrowed(data);
  output().copy(data);
  send_output();
}

void Socket::write_shared(const Bytes& data) {
  if (data.size() > high_water) return write(data);
  await_room();
  output().share(data);
  send_output();
}

void Socket::write_borrowed(std::string_view data) {
  ext::require_stack();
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
  if (is_pipe()) return close();
  flush();
  check_open("shut down the connection to");
  if (std::exchange(shut_down_, true)) return;
  if (const int error = end_output(); error != 0) fail(error, "shut down the connection to");
}

bool Socket::wind_down() noexcept {
  if (!output().empty()) return false;
  leaving_ = true;
  if (closing() || (secure() && !secured_)) return true;
  if (secured_) end_output_once();
  return !lingers() && !sending();
}

void Socket::end_output_once() noexcept {
  if (!std::exchange(shut_down_, true)) end_output();
}

// TCP resets a closed socket that has or gets input, and discards what it has not yet delivered. So while the
// peer is sending, the socket stays, and drops that input, until the peer has acknowledged all of the output.
bool Socket::lingers() noexcept {
  if (!std::holds_alternative<Address>(peer_) || input_ended() || output_error() != 0) return false;
  expects_input_ = expects_input_ || !input().empty() || queued(fd(), SIOCINQ) > 0;
  if (!expects_input_) return false;
  end_output_once();  // A reset that follows the FIN is no error to the peer's reader.
  const int left = queued(fd(), SIOCOUTQ) - 1;  // The FIN counts as one.
  if (left < std::exchange(unacknowledged_, left)) vain_looks_ = 0;
  if (left <= 0 || vain_looks_ >= most_vain_looks) return false;
  input().clear();
  lower_limit();
  if (!armed()) arm(now() + between_looks);
  return true;
}

void Socket::look_again(Alarm& self) noexcept {
  auto& socket = static_cast<Socket&>(self);
  ++socket.vain_looks_;
  socket.on_output();
}

void Socket::close() {
  while (!output().empty()) sleep(writers_);
  const bool first = !std::exchange(close_called_, true);
  on_dropped();
  try {
    closing() ? close_and_join() : closed().wait();
  } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): it is closed, and the rest needs no caller
  }
  if (first) check_output();
}

void Socket::on_ready(Operation readiness) noexcept {
  Stream::on_ready(readiness);
  wake_all(writers_);
}

void Socket::on_input() noexcept {
  wake_all(readers_);
  if (armed()) on_output();
}

void Socket::on_output() noexcept {
  wake_all(writers_);
  if (dropped_ && wind_down()) Stream::close();
}

void Socket::on_dropped() noexcept {
  dropped_ = true;
  wind_down() ? Stream::close() : stall_limit_changed();
}

Delay Socket::stall_limit() const noexcept {
  return dropped_ ? Delay(std::chrono::seconds(30)) : Delay(std::chrono::seconds::max());
}

void Socket::on_closed() noexcept {
  disarm();
  input().clear();
  wake_all(readers_);
  wake_all(writers_);
  if (output_error() != 0 && !output_error_thrown_ && !close_called_) {
    try {
      check_output();
    } catch (const std::exception&) {
      report_error("socket", std::current_exception());
    }
  }
  finish();
}

}  // namespace weft::io
