#pragma once

#include <mutex>
#include <sstream>
#include <string>
#include <vector>

#include <weft/actor/dead_letters.hpp>
#include <weft/cancel.hpp>
#include <weft/cluster/errors.hpp>
#include <weft/io/json.hpp>
#include <weft/metrics.hpp>

#include "cluster/broker.hpp"
#include "support/harness.hpp"

namespace weft::test {

using Lines = std::vector<std::string>;

/// Waits until it holds. Throws `TimedOut` after a minute.
inline void eventually(ext::FunctionRef<bool()> holds) {
  with_timeout(60s, [&] {
    while (!holds()) sleep_for(2ms);
  });
}

inline double metric(const std::string& name) {
  for (const metrics::Family& family : metrics::collect()) {
    if (family.name == "weft_cluster_" + name) return family.samples.at(0).value;
  }
  throw std::out_of_range(name);
}

/// Collects the messages that the cluster could not deliver, as "TYPE BODY: REASON".
class DeadLetters {
 public:
  DeadLetters() {
    set_dead_letter_handler([this](const DeadLetter& letter) {
      const std::lock_guard lock(mutex_);
      if (const auto* const message = letter.as<cluster::Undelivered>()) {
        lines_.push_back(message->type + ' ' + std::string(message->body) + ": " + message->reason);
      }
    });
  }
  DeadLetters(const DeadLetters&) = delete;
  ~DeadLetters() { set_dead_letter_handler(nullptr); }

  Lines lines() const {
    const std::lock_guard lock(mutex_);
    return lines_;
  }

 private:
  mutable std::mutex mutex_;
  Lines lines_;
};

/// A bare NATS client, which listens on `peer.>`.
class Peer {
 public:
  struct Message {
    std::string from;
    std::string payload;
  };

  explicit Peer(const Broker& broker) : stream_(tcp::connect("127.0.0.1", broker.port())) {
    stream_.write("CONNECT {\"verbose\":false}\r\n");
    subscribe("peer.>");
  }

  /// Waits until the broker knows of it.
  void subscribe(const std::string& subject) const {
    stream_.write("SUB " + subject + ' ' + std::to_string(++subscriptions_) + "\r\nPING\r\n");
    while (stream_.read_line().value() != std::string_view("PONG")) {
    }
  }

  void publish(const std::string& subject, const std::string& from, const std::string& payload) const {
    stream_.write("PUB " + subject + ' ' + from + ' ' + std::to_string(payload.size()) + "\r\n" + payload +
                  "\r\n");
  }

  Message next() const {
    return with_timeout(60s, [&] {
      Lines words;
      while (words.empty() || words[0] != "MSG") {
        words.clear();
        std::istringstream line{std::string(stream_.read_line().value())};
        for (std::string word; line >> word;) words.push_back(word);
      }
      const std::size_t size = std::stoul(words.back());
      return Message{words.size() == 5 ? words[3] : "",
                     std::string(stream_.read_exactly(size + 2).slice(0, size))};
    });
  }

 private:
  tcp::Stream stream_;
  mutable int subscriptions_ = 0;
};

/// How many messages a JetStream stream holds.
inline int stored(const Peer& peer, const std::string& stream) {
  peer.publish("$JS.API.STREAM.INFO." + stream, "peer.1", "");
  return json::parse(peer.next().payload)["state"]["messages"].as<int>();
}

}  // namespace weft::test
