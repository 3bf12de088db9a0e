#include "file_stream.hpp"

#include <chrono>
#include <memory>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>
#include <weft/io/ext/watcher.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

namespace weft::io {
namespace {

constexpr std::size_t batch = std::size_t{64} * 1024;

}  // namespace

FileStream::~FileStream() {
  if (failure_ && !failure_thrown_) report_error("file", failure_);
}

void FileStream::check_open(const char* operation) const {
  if (closed_) file_.fail(EBADF, operation);
}

bool FileStream::fill(std::size_t count) {
  for (;;) {
    check_open("read");
    if (input_.size() >= count) return true;
    if (input_ended_) return false;
    const std::size_t before = input_.size();
    const std::lock_guard lock(reader_);
    if (closed_ || input_ended_ || input_.size() != before) continue;
    if (const std::optional<Bytes> more = file_.try_read(batch)) {
      input_.append(*more);
      input_ended_ = more->empty();
    } else if (!closed_) {
      await_input();
    }
  }
}

// Not `wait_fd`, which knows nothing of `unref` and `close`.
void FileStream::await_input() {
  struct ReadWatcher final : Watcher {
    explicit ReadWatcher(ext::Notify& its_readers) noexcept : readers(its_readers) {}
    void on_ready(Ready /*ready*/) noexcept override {
      stop();
      readers.notify_all();
    }
    ext::Notify& readers;
  } watcher(readers_);
  if (watcher.watch(file_.fd(), Ready::readable)) wait(readers_);
}

void FileStream::check_output() {
  if (!failure_) return;
  failure_thrown_ = true;
  std::rethrow_exception(failure_);
}

// What other tasks queue meanwhile is left for a later call, or a busy writer could hold up a flush for ever.
void FileStream::drain() {
  const auto finish_in_flight = [this] {
    while (!failure_ && !in_flight_.empty()) {
      synced_ = false;
      in_flight_ = in_flight_.slice(file_.write_some(in_flight_));
    }
  };
  try {
    finish_in_flight();
    in_flight_ = queued_.take(queued_.size());
    finish_in_flight();
  } catch (const std::system_error&) {
    failure_ = std::current_exception();
  }
  in_flight_ = {};
}

void FileStream::write_borrowed(std::string_view data) {
  const std::size_t whole = data.size();
  synced_ = false;
  try {
    while (!data.empty()) {
      const std::size_t size = file_.write_some(data);
      data.remove_prefix(size);
      if (!data.empty()) charge_for_call(size);
    }
  } catch (const std::system_error&) {
    failure_ = std::current_exception();
  } catch (...) {
    if (data.size() == whole) throw;
    failure_ =
        std::make_exception_ptr(os_error(ECANCELED, "a cancelled write has broken the stream to " + name()));
    failure_thrown_ = true;
    throw;
  }
}

// The kernel reports a failure once and then forgets the pages, so a second attempt would succeed in vain.
void FileStream::sync() {
  if (mode_ != WriteMode::synced_at_flush || synced_) return;
  try {
    file_.sync();
  } catch (const std::system_error&) {
    if (!failure_) failure_ = std::current_exception();
  }
  synced_ = true;
}

void FileStream::write(std::string_view data) {
  const bool borrowed = data.size() > batch || mode_ == WriteMode::at_once;
  if (borrowed || queued_.size() >= batch || closing_) {
    const std::lock_guard lock(writer_);
    check_open("write");
    drain();
    if (borrowed && !failure_) write_borrowed(data);
  }
  check_output();
  if (borrowed) return;
  check_open("write");
  if (!task_due_) write_behind();
  queued_.append(data);
}

void FileStream::write_all_queued() {
  while (has_unwritten()) {
    const std::lock_guard lock(writer_);
    drain();
  }
}

// The task belongs to the loop, so only the end of the runtime cancels it, perhaps before it has begun. What
// has been written then gets a last chance, in the destructor of its function.
void FileStream::write_behind() {
  const auto finish = [](FileStream* stream) noexcept {
    const auto self = ext::Ref<FileStream>::adopt(stream);
    if (self->has_unwritten()) {
      try {
        shield([&] { with_timeout(std::chrono::seconds(1), [&] { self->write_all_queued(); }); });
      } catch (...) {
        report_error("write " + self->name(), std::current_exception());
      }
    }
    self->task_due_ = false;
  };
  retain();
  task_due_ = true;
  std::unique_ptr<FileStream, decltype(finish)> self(this, finish);
  spawn_on(this_loop::index(), {.await_stack = true}, [self = std::move(self)] {
    self->write_all_queued();
  }).detach();
}

// Callers that queue up behind one sync share the next.
void FileStream::flush() {
  const std::lock_guard lock(writer_);
  drain();
  if (!closed_) sync();
  check_output();
}

void FileStream::close() {
  const std::lock_guard writing(writer_);
  closing_ = true;
  drain();
  if (std::exchange(closed_, true)) return;
  readers_.notify_all();
  const auto announce = defer([this] { announce_closed(); });
  shield([this] {
    const std::lock_guard reading(reader_);
    input_.clear();
    sync();
    file_.close(false);
  });
  check_output();
}

}  // namespace weft::io
