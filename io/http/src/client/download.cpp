// Responses that are read as they arrive.
#include <atomic>

#include <weft/flow/sources.hpp>
#include <weft/io/ext/loop_bound.hpp>
#include <weft/io/gzip_flow.hpp>

#include "client/answer.hpp"
#include "client/session.hpp"

namespace weft::http {
namespace client {

/// Keeps a transfer on its loop for a reader on any thread.
class Download final : public io::LoopBound {
 public:
  /// On the transfer's loop.
  static std::shared_ptr<Download> make(std::shared_ptr<Session> session, Answer& answer) {
    std::shared_ptr<Download> download(new Download(std::move(session), answer),
                                       [](Download* self) { self->drop(); });
    shield([&] { download->call([] {}); });  // This loop becomes its home.
    return download;
  }

  /// Gives the body to `sink`, as `Flow::run` does. Any thread.
  bool run(flow::detail::Sink<Bytes> sink) {
    if (taken_.exchange(true, std::memory_order_relaxed))
      throw std::logic_error("the body of a streamed response can be read only once");
    Bytes piece = next();
    // Servers name an encoding for an empty body too.
    const bool decodes = compression_ && !piece.empty();
    const auto pieces = [&](auto&& to) {
      for (; !piece.empty(); piece = next()) {
        if (!to(std::move(piece))) return false;
      }
      return true;
    };
    if (!decodes) return pieces(sink);
    const GunzipOptions options{.max_size = session_->options().max_decompressed_size};
    bool in_sink = false;
    try {
      return flow::decompress(*compression_, flow::detail::erased<Bytes>(pieces), options)
          .run([&](Bytes&& plain) {
            in_sink = true;
            const bool wanted = sink(std::move(plain));
            in_sink = false;
            return wanted;
          });
    } catch (...) {
      if (in_sink) throw;
      rethrow_decoding(method_, url_);
    }
  }

 private:
  Download(std::shared_ptr<Session> session, Answer& answer)
      : session_(std::move(session)),
        engine_stopped_(session_->engine().stopped()),
        method_(answer.head.method()),
        url_(answer.head.url()),
        compression_(answer.compression),
        transfer_(std::move(answer.transfer)) {
    transfer_->lift_deadline();
  }

  ~Download() override {
    // A runtime that is stopping lets no visit in, and its loop may not have let go of the transfer yet.
    if (transfer_) shield([&] { engine_stopped_.wait(); });
  }

  Bytes next() { return io::on_home_loop(*this, &Download::read); }
  Bytes read() { return transfer_->read(); }

  io::Descriptor* descriptor() noexcept override { return nullptr; }
  void on_dropped() noexcept override { transfer_.reset(); }

  const std::shared_ptr<Session> session_;
  const Future<> engine_stopped_;
  const std::string method_;
  const Url url_;
  const std::optional<Compression> compression_;
  std::unique_ptr<Transfer> transfer_;  ///< Home only.
  std::atomic<bool> taken_{false};      ///< It publishes nothing, so it is relaxed.
};

}  // namespace client

Flow<Bytes> ClientStream::body() const {
  return flow::detail::erased<Bytes>(
      [download = download_](flow::detail::Sink<Bytes> sink) { return download->run(sink); });
}

ClientStream Client::open(const ClientRequest& request) const {
  const std::shared_ptr<client::Session> session = session_;
  std::optional<ClientStream> stream;
  session->on_loop([&] {
    client::Answer answer = client::ask(*session, request);
    std::shared_ptr<client::Download> download = client::Download::make(session, answer);
    stream.emplace(std::move(answer.head), std::move(download));
  });
  return std::move(*stream);
}

}  // namespace weft::http
