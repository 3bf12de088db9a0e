#include <deque>
#include <limits>
#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/flow/sources.hpp>
#include <weft/log.hpp>
#include <weft/redis/client.hpp>
#include <weft/retry.hpp>

#include "connections.hpp"

namespace weft::redis {
namespace {

/// A connection that is read only when a message is wanted. So the server keeps what a slow reader leaves, up
/// to its `client-output-buffer-limit`.
class Subscriber {
 public:
  /// Waits until the server has confirmed everything.
  Subscriber(const detail::Settings& settings, const Subscription& wanted)
      : settings_(settings), reader_(settings.options.max_reply) {
    with_timeout(settings.options.connect_timeout, [&] {
      stream_ = detail::dial(settings);
      const Pipeline login = detail::greeting(settings);
      stream_.write(detail::Request(login).encoded);
      for (std::size_t i = 0; i < login.size(); ++i) read();
      subscribe("SUBSCRIBE", wanted.channels);
      subscribe("PSUBSCRIBE", wanted.patterns);
      for (std::size_t missing = wanted.channels.size() + wanted.patterns.size(); missing > 0;) {
        std::optional<Message> message = message_in(read());
        message ? early_.push_back(std::move(*message)) : static_cast<void>(--missing);
      }
    });
  }

  Message next() {
    if (!early_.empty()) {
      Message first = std::move(early_.front());
      early_.pop_front();
      return first;
    }
    for (;;) {
      if (std::optional<Message> message = message_in(read())) return std::move(*message);
    }
  }

 private:
  void subscribe(std::string_view command, const std::vector<std::string>& names) const {
    if (names.empty()) return;
    std::vector<detail::Word> words{detail::Word(command)};
    for (const std::string& name : names) words.emplace_back(name);
    std::string encoded;
    detail::append_command(encoded, words);
    stream_.write(encoded);
  }

  Reply& read() {
    for (;;) {
      if (Reply* reply = reader_.next(input_)) {
        if (reply->kind == Reply::Kind::error) throw Error(reply->text);
        return *reply;
      }
      input_.append(receive());
      if (input_.empty()) throw Error("LOST the server has closed the connection");
    }
  }

  /// A quiet channel and a server that has vanished look the same, so it asks.
  Bytes receive() const {
    const auto read_some = [this] { return stream_.read(); };
    try {
      return with_timeout(settings_.options.reply_timeout, read_some);
    } catch (const TimedOut&) {
      stream_.write("*1\r\n$4\r\nPING\r\n");
    }
    return with_timeout(settings_.options.reply_timeout, read_some);
  }

  static std::optional<Message> message_in(Reply& reply) {
    std::vector<Reply>& parts = reply.elements;
    if (parts.size() == 3 && parts[0].text == "message")
      return Message{std::move(parts[1].text), std::move(parts[2].text)};
    if (parts.size() == 4 && parts[0].text == "pmessage")
      return Message{std::move(parts[2].text), std::move(parts[3].text), std::move(parts[1].text)};
    return std::nullopt;
  }

  const detail::Settings& settings_;
  ByteStream stream_;
  io::Buffer input_;
  detail::Reader reader_;
  std::deque<Message> early_;  ///< They came between the two commands' confirmations.
};

bool log_loss(const std::exception& error) {
  log(LogLevel::warning, "not subscribed to Redis; messages are missed", {{"error", error.what()}});
  return true;
}

std::unique_ptr<Subscriber> start(const detail::Settings& settings, const Subscription& wanted) try {
  return std::make_unique<Subscriber>(settings, wanted);
} catch (const Error&) {
  throw;
} catch (const std::runtime_error& error) {
  throw Error("UNAVAILABLE cannot subscribe: " + std::string(error.what()));
}

}  // namespace

Flow<Message> Client::subscribe(Subscription subscription) const {
  if (subscription.channels.empty() && subscription.patterns.empty())
    throw std::invalid_argument("a subscription needs a channel or a pattern");
  return flow::create<Message>(
      [settings = client_->settings, wanted = std::move(subscription)](flow::Emitter<Message>& emit) {
        const RetryPolicy for_ever{.attempts = std::numeric_limits<std::size_t>::max(),
                                   .max_backoff = std::chrono::seconds(2),
                                   .retry_if = log_loss};
        const auto subscribe = [&] { return start(settings, wanted); };
        for (auto subscriber = subscribe();; subscriber = retry(for_ever, subscribe)) {
          if (wanted.on_subscribed) wanted.on_subscribed();
          try {
            for (;;) emit(subscriber->next());
          } catch (const std::runtime_error& error) {
            log_loss(error);
          }
          subscriber.reset();
          sleep_for(for_ever.backoff);
        }
      });
}

}  // namespace weft::redis
