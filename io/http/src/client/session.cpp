#include "client/session.hpp"

#include "client/decoder.hpp"

namespace weft::http::client {

Session::Session(ClientOptions options) : options_(std::move(options)) {
  check_fields(options_.headers);
  if (options_.max_connections_per_host == 0)
    throw std::invalid_argument("max_connections_per_host must not be zero");
}

void Session::on_loop(ext::FunctionRef<void()> request) const {
  checkpoint();
  if (ext::current_loop() != nullptr) return request();
  if (!runtime_) throw std::logic_error("an http::Client works off a loop only if it was made on one");
  if (runtime_->call(*home_, request)) return;
  checkpoint();
  throw RuntimeStopped();
}

Origin& Session::origin_of(const Attempt& attempt) const {
  try {
    return pool().origin_of(attempt);
  } catch (const DialError& error) {
    throw ClientError(error.cause, attempt.method(), attempt.url(), error.what(), !attempt.is_redirected());
  }
}

void Session::upload(Transfer& transfer, const Attempt& attempt, bool duplex) {
  transfer.await_connection();
  if (!duplex) return transfer.upload(*attempt.body(), attempt.trailers(), false);
  if (!transfer.wants_upload()) return;
  spawn([session = shared_from_this(), shared = ext::Ref<Transfer>::share(&transfer), body = *attempt.body(),
         trailers = attempt.trailers()] {
    shared->upload(body, trailers, true);
  }).detach();
}

Answer Session::ask(const ClientRequest& request, bool duplex, Forwarding* forwarding) {
  Attempt attempt(options_, request, forwarding);
  TimePoint deadline = options_.timeout.from_now();
  for (;;) {
    std::string trailers;
    if (attempt.has_trailers() && !attempt.streams()) trailers = lines_of(attempt.trailers()());
    std::unique_ptr<Transfer, AbandonTransfer> transfer(
        new Transfer(options_, origin_of(attempt), attempt, deadline));
    if (tracing::enabled()) [[unlikely]]
      transfer->span = attempt.start_span();
    transfer->begin(std::move(trailers));
    if (attempt.streams()) upload(*transfer, attempt, duplex);
    ResponseHead& head = transfer->await_head();
    if (!attempt.follow(head.status, Headers(head.lines))) {
      const std::optional<Compression> compression =
          attempt.decompresses() ? compression_of(head) : std::nullopt;
      if (compression) head.forget_encoding();
      return {std::move(transfer), head, compression};
    }
    transfer->skip_body();
    deadline = std::min(transfer->deadline(), options_.timeout.from_now());
    checkpoint();
  }
}

}  // namespace weft::http::client
