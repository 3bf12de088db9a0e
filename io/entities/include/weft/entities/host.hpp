#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>

#include <weft/entities/memory.hpp>
#include <weft/entities/ref.hpp>
#include <weft/entities/store.hpp>

namespace weft::entities {

/// For one kind of entity, in one process.
struct Options {
  /// Past this many, an entity that has not been used lately is passivated for each one that is activated.
  std::size_t max_active = 100'000;
  /// An entity is passivated when it has had no message for this long, or up to a quarter longer.
  Delay idle_timeout = std::chrono::minutes(2);
  /// An entity remembers this many of its latest request ids, and also all of the last minute.
  std::size_t remembered_requests = 1000;
};

namespace detail {
struct HostState;
}

/// Runs entities on one store. With a path or a `Memory`, it does not keep the runtime alive.
class Host {
 public:
  /// The embedded store, in the SQLite file at `path`, or in `entities.db` there if `path` is a folder. The
  /// file is made if it is missing. Throws `StoreError`, also if another host has it open. Waits. Loops only,
  /// as are the next two.
  explicit Host(const std::filesystem::path& path);
  explicit Host(const Memory& memory) : Host(memory.open()) {}
  explicit Host(std::unique_ptr<store::Store> store);

  Host(Host&&) noexcept = default;
  Host& operator=(Host&&) = delete;
  ~Host() { close(); }

  /// The entities of class `A`, stored under `kind`: up to 64 letters, digits, `_` and `-`. Each activation
  /// makes an `A(args...)` from copies. `Messages` are needed only for those that this program handles and
  /// nowhere sends. Throws `std::invalid_argument` for a bad name, or a name or class that is open already.
  /// It may wait. Loops only.
  template <class A, class... Messages, class... Args>
  Entities<A> open(std::string_view kind, const Options& options = {}, Args... args) & {
    (detail::check_message<A, Messages>(), ...);
    return Entities<A>(add_kind(kind, options, detail::describe_class<A>(std::move(args)...)));
  }

  /// Lets the entities handle the messages that they have, stores the results, and closes the store. In a
  /// cluster it first hands this process's entities over. It waits, even if the caller is cancelled. Any
  /// thread but an entity's.
  void close() noexcept;

 private:
  std::shared_ptr<detail::Kind> add_kind(std::string_view name, const Options& options,
                                         detail::EntityClass type);

  std::shared_ptr<detail::HostState> state_;
};

}  // namespace weft::entities
