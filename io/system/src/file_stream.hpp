#pragma once

#include <exception>
#include <string>
#include <string_view>

#include <weft/io/ext/byte_stream_impl.hpp>
#include <weft/mutex.hpp>

#include "open_file.hpp"

namespace weft::io {

/// An `OpenFile` as a `ByteStream`. It reads nothing ahead of a waiting caller, and a task of the loop's
/// writes behind. Its home only.
class FileStream final : public ByteStreamImpl {
 public:
  enum class Writing : std::uint8_t { behind, at_once, synced_at_flush };

  explicit FileStream(OpenFile file, Writing writing = Writing::behind)
      : file_(std::move(file)), writing_(writing) {}

  void write(std::string_view data) override;
  void flush() override;
  /// A file has no half to close.
  void shutdown() override { close(); }
  void close() override;
  std::string name() const override { return file_.name(); }

 private:
  Descriptor* descriptor() noexcept override { return nullptr; }
  Buffer& unread() noexcept override { return input_; }
  bool fill(std::size_t count) override;
  void on_dropped() noexcept override {}
  ~FileStream() override;

  void await_input();
  void check_open(const char* operation) const;
  void check_output();

  /// Each is called with `writer_` locked, and keeps a failure for `check_output`.
  void drain();
  void write_borrowed(std::string_view data);
  void sync();

  bool has_unwritten() const noexcept { return !leaving_.empty() || !queued_.empty(); }
  void write_behind();
  void catch_up();

  OpenFile file_;
  const Writing writing_;
  bool closing_ = false;  ///< `close` has been called, so each write takes `writer_` and waits its turn.
  bool closed_ = false;

  Mutex reader_;
  ext::Notify readers_;
  Buffer input_;
  bool input_ended_ = false;

  Mutex writer_;
  Buffer queued_;
  Bytes leaving_;        ///< Older than `queued_`, which may move while the pool reads this. Under `writer_`.
  bool synced_ = false;  ///< Nothing has been written since the last `sync`. Under `writer_`.
  bool task_due_ = false;
  std::exception_ptr failure_;
  bool failure_thrown_ = false;
};

}  // namespace weft::io
