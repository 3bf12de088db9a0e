#pragma once

#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>

#include "cluster/broker.hpp"
#include "support/harness.hpp"

namespace weft::test {

/// Stands between one node and its broker, on the caller's loop.
class Relay {
 public:
  explicit Relay(const Broker& broker)
      : task_(spawn([this, port = broker.port()] {
          for (;;) {
            const tcp::Stream node = listener_.accept();
            const tcp::Stream far = tcp::connect("127.0.0.1", port);
            const Task<> up = spawn([&] { pass(node, far, false); });
            pass(far, node, true);
          }
        })) {}

  std::string url() const { return "nats://127.0.0.1:" + std::to_string(listener_.port()); }

  /// What the broker sends stays on its way for as long as it is held.
  void hold(bool held) { held_ = held; }
  /// The same for what the node sends.
  void hold_upstream(bool held) { held_upstream_ = held; }
  /// What the node sends passes at this rate.
  void limit_upstream(std::size_t bytes_a_second) { rate_ = bytes_a_second; }
  std::size_t bytes_upstream() const { return bytes_upstream_; }

 private:
  void pass(const tcp::Stream& from, const tcp::Stream& to, bool downstream) {
    // A write can fail after it has returned, and a stream reports a failure that no call has thrown.
    const ext::AtExit settle([&] {
      try {
        const CancelScope scope(CancelScope::Kind::shield, now() + 1s);
        to.flush();
      } catch (...) {  // NOLINT(bugprone-empty-catch): the receiver may have gone
      }
    });
    try {
      from.chunks().for_each([&](const Bytes& chunk) {
        while (downstream ? held_ : held_upstream_) sleep_for(2ms);
        if (!downstream) bytes_upstream_ += chunk.size();
        if (downstream || rate_ == 0) return to.write(chunk);
        // A slow link is never silent for long, however much has piled up before it.
        constexpr std::size_t packet = 16'384;
        for (std::size_t at = 0; at < chunk.size(); at += packet) {
          const Bytes part = chunk.slice(at, packet);
          sleep_for(1'000'000us * part.size() / rate_);
          to.write(part);
        }
      });
      to.shutdown();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): either side may have gone
    }
  }

  tcp::Listener listener_ = tcp::listen();
  bool held_ = false;
  bool held_upstream_ = false;
  std::size_t rate_ = 0;
  std::size_t bytes_upstream_ = 0;
  Task<> task_;
};

}  // namespace weft::test
