// What the tests of entities share.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include <weft/entities.hpp>
#include <weft/event.hpp>
#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {

using entities::Host;
using Lines = std::vector<std::string>;
using Open = std::function<Host()>;

struct Add {
  static constexpr std::string_view wire_name = "Add";
  long amount = 0;
};
BOOST_DESCRIBE_STRUCT(Add, (), (amount))

struct Get {};

/// Has the entity call the function that the test has put in `scripts` under this name.
struct Script {
  static constexpr std::string_view wire_name = "Script";
  std::string script;
};
BOOST_DESCRIBE_STRUCT(Script, (), (script))

struct Transfer {
  std::string to;
  long amount = 0;
};
BOOST_DESCRIBE_STRUCT(Transfer, (), (to, amount))

struct Added {
  static constexpr std::string_view wire_name = "Added";
  long amount = 0;
};
BOOST_DESCRIBE_STRUCT(Added, (), (amount))

/// Stores its whole state.
struct Counter {
  long state = 0;

  long handle(Add add) {
    state += add.amount;
    if (state < 0) fail_with("below zero");
    return state;
  }
  long handle(Get /*get*/) const { return state; }
};

/// Stores events.
struct Account {
  using Events = std::variant<Added>;
  static inline std::map<std::string, std::function<void(Account&)>> scripts;

  long state = 0;

  void apply(const Added& added) { state += added.amount; }
  long handle(Add add) {
    entities::persist(this, Added{add.amount});
    if (state < 0) throw entities::Rejected("overdrawn");
    return state;
  }
  void handle(const Transfer& transfer) {
    entities::all<Account>()[transfer.to].send(Add{transfer.amount});
    handle(Add{-transfer.amount});
  }
  long handle(Get /*get*/) const { return state; }
  void handle(const Script& run) { scripts.at(run.script)(*this); }
};

/// A `Script` that calls `script`.
inline Script script(std::function<void(Account&)> script) {
  const std::string name = std::to_string(Account::scripts.size());
  Account::scripts[name] = std::move(script);
  return {name};
}

/// A file's name, in a folder that is removed with it.
struct Scratch {
  ~Scratch() { std::filesystem::remove_all(folder); }
  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("weft-entities-" + std::to_string(getpid()));
  std::filesystem::path file = folder / "store.db";
};

/// Calls `body` on real loops with SQLite, and in the simulator with memory. It is given what opens the
/// store.
inline void on_embedded_stores(ext::FunctionRef<void(const Open&)> body) {
  const Scratch scratch;
  run({.loops = 2}, [&] { body([&] { return Host(scratch.file); }); });
  for_seeds({.seeds = 5}, [&] { body([memory = entities::Memory()] { return Host(memory); }); });
}

/// The same on a NATS broker.
void on_nats(ext::FunctionRef<void(const Open&)> body);

inline void on_each_store(ext::FunctionRef<void(const Open&)> body) {
  on_embedded_stores(body);
#ifdef WEFT_TEST_NATS
  on_nats(body);
#endif
}

/// Whether the condition comes true within some seconds.
inline bool eventually(ext::FunctionRef<bool()> condition) {
  for (int tries = 0; tries < 6000 && !condition(); ++tries) sleep_for(5ms);
  return condition();
}

/// A store in memory, in which the test decides what each append does.
struct Disk {
  /// Runs in a task before each append. It may wait, or throw the append's error.
  std::function<void(const entities::store::Append&)> before_append = [](const auto& /*append*/) {};
  /// The same for an append that has taken effect.
  std::function<void()> after_append = [] {};
  std::function<void(std::string_view key, entities::store::History&)> on_load = [](auto /*key*/,
                                                                                    auto& /*history*/) {};
  entities::Memory memory{};

  Host open();
};

}  // namespace weft::test
