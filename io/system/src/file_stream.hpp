#pragma once

#include <exception>
#include <string>
#include <string_view>

#include <weft/io/ext/byte_stream_impl.hpp>
#include <weft/mutex.hpp>

#include "open_file.hpp"

namespace weft::io {

/// An `OpenFile` as a `ByteStream`. It reads only while a caller waits for data. Small writes are queued, and
/// a task of the loop writes them in the background. Only the stream's own loop may use it.
class FileStream final : public ByteStreamImpl {
 public:
  enum class WriteMode : std::uint8_t { behind, at_once, synced_at_flush };

  explicit FileStream(OpenFile file, WriteMode mode = WriteMode::behind)
      : file_(std::move(file)), mode_(mode) {}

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

  bool has_unwritten() const noexcept { return !in_flight_.empty() || !queued_.empty(); }
  void write_behind();
  void write_all_queued();

  OpenFile file_;
  const WriteMode mode_;
  bool closing_ = false;  ///< `close` has been called, so each write takes `writer_` and waits its turn.
  bool closed_ = false;

  Mutex reader_;
  ext::Notify readers_;
  Buffer input_;
  bool input_ended_ = false;

  Mutex writer_;
  Buffer queued_;
  Bytes in_flight_;      ///< What is being written. `queued_` may move meanwhile. Under `writer_`.
  bool synced_ = false;  ///< Nothing has been written since the last `sync`. Under `writer_`.
  bool task_due_ = false;
  std::exception_ptr failure_;
  bool failure_thrown_ = false;
};

}  // namespace weft::io
