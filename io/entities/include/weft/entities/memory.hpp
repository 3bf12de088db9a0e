#pragma once

#include <memory>

#include <weft/entities/store.hpp>

namespace weft::entities {

/// A store in memory, for tests and the simulator. Copies share it, and it outlives its hosts, so a second
/// `Host` on it is a restart. The crash of a simulated machine closes it, and loses nothing that was stored.
/// Its clock is `weft::now`. Any thread.
class Memory {
 public:
  Memory();

  /// Throws `StoreError` while another host has it open.
  std::unique_ptr<store::Store> open() const;

  struct Contents;

 private:
  std::shared_ptr<Contents> contents_;
};

}  // namespace weft::entities
