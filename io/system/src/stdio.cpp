// `O_NONBLOCK` belongs to the open file, which the shell and its other children share, so it is never set on
// an inherited descriptor. A pipe or a terminal is opened a second time, which gives flags of one's own.
#include <weft/io/stdio.hpp>

#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>

#include <weft/ext/real_io.hpp>
#include <weft/ext/service.hpp>
#include <weft/offload.hpp>

#include "file_stream.hpp"
#include "lookup.hpp"

namespace weft {
namespace {

using io::Fd;
using io::OpenFile;
using IoMode = OpenFile::IoMode;

/// Empty if that is not allowed, as when the pipe is another user's.
Fd reopen(int number) {
  // Opening the master side of a pseudo-terminal makes a new terminal.
  if (unsigned index = 0; ioctl(number, TIOCGPTN, &index) == 0) return {};
  const int access = fcntl(number, F_GETFL) & O_ACCMODE;
  const std::string path = "/proc/self/fd/" + std::to_string(number);
  return Fd(open(path.c_str(), access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

OpenFile open_standard(int number) {
  const std::string name = std::array{"standard input", "standard output", "standard error"}[number];
  ext::require_real_io("open", name);
  // If it is closed on exec it was not inherited: something else has been given the free number.
  if (fcntl(number, F_GETFD) != 0) throw io::os_error(EBADF, "open " + name);
  Fd fd(io::checked(fcntl(number, F_DUPFD_CLOEXEC, 3), "dup"));
  const fs::Status status = io::status_of(fd);
  IoMode mode = status.kind == fs::Kind::socket ? IoMode::socket : IoMode::pool;
  if (const bool pipe = status.kind == fs::Kind::fifo; pipe || isatty(number) != 0) {
    mode = IoMode::shared;
    if (Fd own = reopen(number)) {
      fd = std::move(own);
      mode = pipe ? IoMode::pipe : IoMode::pool;
    }
  }
  OpenFile file(io::FileHandle(std::move(fd)), name, status, mode);
  file.mark_as_copy();
  return file;
}

class StandardStreams : public ext::Service {
 public:
  ByteStream get(int number) {
    StandardStream& standard = streams_[number];
    if (standard.stream.load(std::memory_order_acquire) == nullptr) {
      const std::lock_guard lock(opening_);
      if (!standard.handle.valid()) open(standard, number);
    }
    io::FileStream* stream = standard.stream.load(std::memory_order_relaxed);
    stream->add_handle();
    return ByteStream(stream);
  }

 private:
  struct StandardStream {
    ByteStream handle;                             ///< Under `opening_`.
    std::atomic<io::FileStream*> stream{nullptr};  ///< The release in `open` pairs with the acquire in `get`.
  };

  static void open(StandardStream& standard, int number) {
    using WriteMode = io::FileStream::WriteMode;
    auto* stream = new io::FileStream(blocking([&] { return open_standard(number); }),
                                      number == STDERR_FILENO ? WriteMode::at_once : WriteMode::behind);
    standard.handle = ByteStream(stream);
    standard.stream.store(stream, std::memory_order_release);
  }

  Mutex opening_;
  std::array<StandardStream, 3> streams_;
};

ByteStream standard_stream(int number) {
  return ext::service<StandardStreams>(ext::require_loop("opening a standard stream")).get(number);
}

}  // namespace

ByteStream standard_input() { return standard_stream(STDIN_FILENO); }
ByteStream standard_output() { return standard_stream(STDOUT_FILENO); }
ByteStream standard_error() { return standard_stream(STDERR_FILENO); }

}  // namespace weft
