// PostgreSQL and Redis as child processes on loopback, with their stock settings and with data that lasts
// only as long as the object. The tests and the benchmarks use them too.
#pragma once

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/process.hpp>
#include <weft/offload.hpp>
#include <weft/task.hpp>

#include "port.hpp"

/// A server with a private folder and a port. It ends even if its parent crashes.
class LocalServer {
 public:
  LocalServer(const LocalServer&) = delete;
  ~LocalServer() {
    stop();
    weft::shield([&] { weft::fs::remove_all(folder_); });
  }

  /// Waits until it takes clients.
  void start() {
    using weft::Redirect;
    const std::string log = folder_ + "/log";
    process_.emplace(unprivileged(command_), weft::ProcessOptions{.directory = folder_,
                                                                  .input = Redirect::pipe(),
                                                                  .output = Redirect::file(log),
                                                                  .error = Redirect::output(),
                                                                  .own_group = true});
    while (weft::fs::read(log).view().find(ready_) == std::string_view::npos) {
      if (process_->try_wait())
        throw std::runtime_error("a server has not started: " + std::string(weft::fs::read(log)));
      weft::sleep_for(std::chrono::milliseconds(5));
    }
  }

  /// Ends it as a crash would, and waits for that.
  void stop() {
    if (!process_) return;
    weft::shield([&] {
      process_->input().close();
      process_->wait();
    });
    process_.reset();
  }

  std::uint16_t port() const { return port_.number(); }
  const std::string& password() const { return password_; }

 protected:
  LocalServer(std::string ready, std::string signal) : ready_(std::move(ready)), signal_(std::move(signal)) {
    if (mkdtemp(folder_.data()) == nullptr || (geteuid() == 0 && chown(folder_.c_str(), nobody, nobody) != 0))
      throw std::system_error(errno, std::system_category(), "making " + folder_);
  }

  /// The shell sends the signal when its input closes.
  void start(const std::vector<std::string>& command) {
    command_ = {"sh", "-c", R"(exec 3<&0; (read _ <&3; kill -$0 0) & exec "$@")", signal_};
    command_.insert(command_.end(), command.begin(), command.end());
    start();
  }

  /// PostgreSQL refuses to run as root.
  static std::vector<std::string> unprivileged(std::vector<std::string> command) {
    const std::string id = std::to_string(nobody);
    if (geteuid() == 0)
      command.insert(command.begin(), {"setpriv", "--reuid", id, "--regid", id, "--clear-groups"});
    return command;
  }

  std::string folder_ = "/tmp/weft-server.XXXXXX";  // Not TMPDIR: the path of a socket must be short.
  const std::string password_ = std::to_string(std::mt19937_64(std::random_device()())());

 private:
  static constexpr unsigned nobody = 65534;

  const std::string ready_;
  const std::string signal_;
  ReservedPort port_;
  std::vector<std::string> command_;
  std::optional<weft::Process> process_;
};

class PostgresServer : public LocalServer {
 public:
  PostgresServer() : LocalServer("ready to accept connections", "QUIT") {
    const std::string bin = weft::blocking(programs);
    weft::fs::write(folder_ + "/password", password_);
    weft::run_process(unprivileged({bin + "/initdb", "--no-sync", "--no-locale", "--encoding=UTF8",
                                    "--username=weft", "--auth=scram-sha-256", "--pwfile=password", "data"}),
                      {.directory = folder_});
    start({bin + "/postgres", "-D", "data", "-k", folder_, "-h", "127.0.0.1", "-p", std::to_string(port())});
  }

  std::string url() const {
    return "postgres://weft:" + password_ + "@127.0.0.1:" + std::to_string(port()) + "/postgres";
  }

 private:
  /// Debian keeps them off the PATH.
  static std::string programs() {
    std::error_code none;
    for (const auto& version : std::filesystem::directory_iterator("/usr/lib/postgresql", none)) {
      if (exists(version.path() / "bin/initdb")) return version.path() / "bin";
    }
    throw std::runtime_error("no PostgreSQL server is installed. On Debian 12: apt install postgresql");
  }
};

class RedisServer : public LocalServer {
 public:
  explicit RedisServer(const std::vector<std::string>& arguments = {})
      : LocalServer("Ready to accept connections", "KILL") {
    weft::fs::write(folder_ + "/redis.conf", "requirepass " + password_ + '\n');
    std::vector<std::string> command{"redis-server", "redis.conf",           "--bind",       "127.0.0.1",
                                     "--port",       std::to_string(port()), "--unixsocket", socket()};
    command.insert(command.end(), arguments.begin(), arguments.end());
    start(command);
  }

  std::string url() const { return "redis://:" + password_ + "@127.0.0.1:" + std::to_string(port()); }
  std::string socket() const { return folder_ + "/socket"; }
};
