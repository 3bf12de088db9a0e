#pragma once

#include "cluster/rig.hpp"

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

 private:
  void pass(const tcp::Stream& from, const tcp::Stream& to, bool may_hold) const {
    try {
      from.chunks().for_each([&](const Bytes& chunk) {
        eventually([&] { return !may_hold || !held_; });
        to.write(chunk);
      });
      to.shutdown();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): either side may have gone
    }
  }

  tcp::Listener listener_ = tcp::listen();
  bool held_ = false;
  Task<> task_;
};

}  // namespace weft::test
