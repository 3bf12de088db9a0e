// The actor that the tests of the cluster expose, and two nodes to reach it by.
#pragma once

#include <weft/cluster.hpp>
#include <weft/weft.hpp>

#include "cluster/rig.hpp"

namespace weft::test {

using cluster::Exposure;
using cluster::Node;
using cluster::NodeOptions;
using cluster::NoResponder;
using cluster::Remote;
using cluster::RemoteError;
using Cause = RemoteError::Cause;

struct Note {
  int number = 0;
  std::optional<std::string> text{};
};
BOOST_DESCRIBE_STRUCT(Note, (), (number, text))

struct Notes {};
struct Hold {};
struct Unlisted {};

struct Act {
  std::string how;
};
BOOST_DESCRIBE_STRUCT(Act, (), (how))

inline const ContextKey<std::string> trace;
inline const ContextKey<std::string> secret;

struct Book {
  std::string name = "book";
  Channel<int> gate{16};
  std::vector<int> notes{};
  std::vector<Reply<std::string>> kept{};

  std::size_t handle(const Note& note) {
    notes.push_back(note.number);
    return notes.size();
  }
  std::vector<int> handle(Notes) const { return notes; }
  void handle(Hold) const { gate.receive(); }
  void handle(Unlisted) const {}
  void handle(const Act& act, Reply<std::string> reply) {
    if (act.how == "throw") throw std::runtime_error("a \"bad\"\nday");
    if (act.how == "throw bytes") throw std::runtime_error("caf\xE9");
    if (act.how == "keep") return kept.push_back(std::move(reply));
    if (act.how == "large") return void(reply.set_value(std::string(std::size_t{2} << 20, 'x')));
    if (act.how == "context") {
      return void(reply.set_value((trace.get() != nullptr ? *trace.get() : "none") +
                                  (secret.get() != nullptr ? "!" : "")));
    }
    if (act.how == "deadline")
      return void(reply.set_value(std::to_string((cluster::deadline() - now()) / 1min)));
    reply.set_value(name);
  }
};

inline Exposure expose(const Node& node, const ActorRef<Book>& book,
                       const cluster::ExposeOptions& options = {}) {
  return node.expose<Note, Notes, Hold, Act>("book", book, options);
}

inline std::vector<int> up_to(int end) {
  std::vector<int> all;
  all.reserve(end);
  for (int i = 0; i < end; ++i) all.push_back(i);
  return all;
}

inline std::optional<Cause> cause_of(ext::FunctionRef<void()> body) {
  try {
    body();
  } catch (const RemoteError& error) {
    return error.cause;
  }
  return std::nullopt;
}

/// A broker and two nodes on it.
struct Pair {
  explicit Pair(Delay lease = 30s, std::vector<std::string> arguments = {})
      : broker(std::move(arguments)),
        options{.brokers = {broker.url()}, .context = {{"trace", trace}}, .timeout = 60s, .lease = lease} {}

  Broker broker;
  NodeOptions options;
  Node there{options};
  Node here{options};
};

inline void on_loops(ext::FunctionRef<void()> body) {
  run({.loops = 2}, [&] { body(); });
}

}  // namespace weft::test
