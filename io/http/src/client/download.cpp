// Responses that are read as they arrive.
#include <atomic>

#include <weft/flow/sources.hpp>
#include <weft/io/ext/loop_bound.hpp>

#include "client/decoder.hpp"
#include "client/session.hpp"

namespace weft::http {
namespace client {

/// Keeps a transfer on its loop for a reader on any thread.
class Download final : public io::LoopBound {
 public:
  /// Any thread.
  static ClientStream open(std::shared_ptr<Session> session, const ClientRequest& request, bool duplex) {
    ext::Slot<ClientStream> stream;
    session->on_loop([&] { stream.fill([&] { return session->stream_of(session->ask(request, duplex)); }); });
    return stream.take();
  }

  /// Gives the body to `sink`, as `Flow::run` does. Any thread.
  bool run(flow::detail::Sink<Bytes> sink) {
    if (taken_.exchange(true, std::memory_order_relaxed))
      throw std::logic_error("the body of a streamed response can be read only once");
    const auto next = [this] { return io::on_home_loop(*this, &Download::read); };
    if (compression_)
      return decode_pieces(*transfer_, *compression_, session_->options().max_decompressed_size, next, sink);
    for (Bytes piece = next(); !piece.empty(); piece = next()) {
      if (!sink(std::move(piece))) return false;
    }
    return true;
  }

  /// Any thread.
  Headers trailers() const noexcept {
    return read_to_end_.load(std::memory_order_acquire) ? Headers(transfer_->trailer_lines()) : Headers();
  }

  /// Any thread.
  ByteStream take_connection() {
    if (!upgraded_.exchange(false, std::memory_order_relaxed))
      throw std::logic_error("a connection can be taken only once, and only after status 101");
    return transfer_->take_upgraded();
  }

 private:
  friend class Session;

  Download(std::shared_ptr<Session> session, Answer& answer)
      : session_(std::move(session)),
        pool_stopped_(session_->pool().stopped()),
        compression_(answer.compression),
        transfer_(ext::Ref<Transfer>::adopt(answer.transfer.release())),
        upgraded_(answer.head.status == 101) {
    transfer_->lift_deadline();
  }

  ~Download() override {
    // A runtime that is stopping lets no call in, and its loop may not have let go of the transfer yet.
    if (!abandoned_) shield([&] { pool_stopped_.wait(); });
  }

  Bytes read() {
    Bytes piece = transfer_->read();
    if (piece.empty()) read_to_end_.store(true, std::memory_order_release);
    return piece;
  }

  io::Descriptor* descriptor() noexcept override { return nullptr; }
  void on_dropped() noexcept override {
    transfer_->abandon();
    abandoned_ = true;
  }

  const std::shared_ptr<Session> session_;
  const Future<> pool_stopped_;
  const std::optional<Compression> compression_;
  const ext::Ref<Transfer> transfer_;
  bool abandoned_ = false;
  std::atomic<bool> read_to_end_{false};  ///< It publishes the trailers.
  // These two publish nothing, so they are relaxed.
  std::atomic<bool> taken_{false};
  std::atomic<bool> upgraded_;
};

ClientStream Session::stream_of(Answer answer) {
  ClientHead head(answer.transfer->method(), answer.transfer->url(), answer.head.status, answer.head.version,
                  std::move(answer.head.lines));
  std::shared_ptr<Download> download(new Download(shared_from_this(), answer),
                                     [](Download* self) { self->drop(); });
  shield([&] { download->call([] {}); });  // This loop becomes its home.
  return {std::move(head), std::move(download)};
}

}  // namespace client

Flow<Bytes> ClientStream::body() const {
  return flow::detail::erased<Bytes>(
      [download = download_](flow::detail::Sink<Bytes> sink) { return download->run(sink); });
}

Headers ClientStream::trailers() const noexcept { return download_->trailers(); }

ByteStream ClientStream::take_connection() const { return download_->take_connection(); }

ClientStream Client::open(const ClientRequest& request) const {
  return client::Download::open(session_, request, false);
}

ClientStream Client::open_duplex(const ClientRequest& request) const {
  return client::Download::open(session_, request, true);
}

}  // namespace weft::http
