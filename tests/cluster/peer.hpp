#pragma once

#include <sstream>
#include <string>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/io/json.hpp>

#include "cluster/broker.hpp"
#include "support/harness.hpp"

namespace weft::test {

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
      std::vector<std::string> words;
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
