// nats-server as a child process, on loopback. The tests and the benchmark use it too.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <weft/io/process.hpp>
#include <weft/io/tcp.hpp>
#include <weft/task.hpp>

#include "../servers/port.hpp"

struct Port : ReservedPort {
  std::string url() const { return "nats://127.0.0.1:" + std::to_string(number()); }
};

class Broker {
 public:
  explicit Broker(std::vector<std::string> arguments = {}) : arguments_(std::move(arguments)) {
    // The shell ends it when the pipe closes, so it does not outlive even a parent that crashes. Debian
    // installs it where a user's PATH does not lead.
    const char* const script = R"(exec 3<&0; (read _ <&3; kill -KILL 0) & PATH=$PATH:/usr/sbin exec "$@")";
    arguments_.insert(arguments_.begin(), {"sh", "-c", script, "sh", "nats-server", "-a", "127.0.0.1", "-p",
                                           std::to_string(port())});
    start();
  }

  /// Waits until it listens.
  void start() {
    using weft::Redirect;
    process_.emplace(
        arguments_,
        weft::ProcessOptions{.input = Redirect::pipe(), .error = Redirect::null(), .own_group = true});
    while (!listens()) {
      if (const auto status = process_->try_wait()) throw std::runtime_error("nats-server " + status->text());
      weft::sleep_for(std::chrono::milliseconds(2));
    }
  }

  void kill() { process_.reset(); }
  void signal(int number) const { process_->kill(number); }

  std::uint16_t port() const { return port_.number(); }
  std::string url() const { return port_.url(); }

 private:
  bool listens() const {
    try {
      weft::tcp::connect("127.0.0.1", port());
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  Port port_;
  std::vector<std::string> arguments_;
  std::optional<weft::Process> process_;
};
