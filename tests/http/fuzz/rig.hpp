// What the fuzz targets share: a server with one connection at a time, on a socket pair.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <string>

#include <weft/http.hpp>
#include <weft/weft.hpp>

#include "server/worker.hpp"

namespace weft::fuzz {

inline void require(bool holds, std::string_view fault, std::string_view evidence) {
  if (holds) return;
  std::cerr << fault << ":\n" << evidence << '\n';
  std::abort();
}

inline void pass_turn() {
  Promise<> turn;
  const Future<> passed = turn.future();
  set_immediate([turn = std::move(turn)] { turn.set_value(); });
  passed.get();
}

/// All that the server answers to `text`, which is sent in pieces of `step` bytes.
inline std::string converse(http::ServerWorker& worker, std::string_view text, std::size_t step) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "no socket", "");
  const io::Fd client(ends[0]);
  worker.adopt(io::Fd(ends[1]), Address("127.0.0.1", 1));
  std::string answers;
  const auto receive = [&] {
    pass_turn();
    std::array<char, 4096> room{};
    ssize_t count = 0;
    while ((count = recv(client.get(), room.data(), room.size(), 0)) > 0) answers.append(room.data(), count);
    return count < 0 && errno == EAGAIN;
  };
  for (std::size_t at = 0; at < text.size(); at += step) {
    const std::string_view piece = text.substr(at, step);
    send(client.get(), piece.data(), piece.size(), MSG_NOSIGNAL);
    if (!receive()) return answers;
  }
  shutdown(client.get(), SHUT_WR);
  while (receive()) {
  }
  return answers;
}

/// A report, or a `body` that hangs, is a fault.
inline void with_runtime(ext::FunctionRef<void()> body) {
  set_error_handler([](std::string_view source, const std::exception_ptr& error) {
    require(false, source, describe(error));
  });
  static Runtime runtime({.loops = 1, .poller = PollerKind::epoll});
  runtime.block_on([&] { with_timeout(std::chrono::seconds(5), body); });
}

inline void with_worker(const http::ServerOptions& options, const http::Router& routes,
                        ext::FunctionRef<void(http::ServerWorker&)> body) {
  with_runtime([&] {
    http::ServerState state(options, routes);
    http::ServerWorker worker(*ext::current_loop());
    const Task<> serving = spawn([&] { worker.run(state); });
    yield();
    body(worker);
  });
}

}  // namespace weft::fuzz
