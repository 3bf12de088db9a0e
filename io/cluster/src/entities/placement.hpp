// Which process runs which entities of one kind, and how a call gets there.
//
// Each process exposes a name of its own, and is a member of the kind's `Ownership`. A call goes to the
// member that has the key's shard, and is sent again after any sign that it may not have arrived. The entity
// knows a repeat by its number.
#pragma once

#include <array>

#include <weft/cluster/exposure.hpp>
#include <weft/task.hpp>

#include "../ownership.hpp"
#include "record.hpp"

namespace weft::cluster::detail {

class KindPlacement final : public storage::Placement {
 public:
  KindPlacement(std::shared_ptr<NodeTransport> transport, std::string_view kind, storage::Server& server);
  virtual ~KindPlacement() = default;

  void join() override;
  std::uint64_t epoch(std::string_view key) const noexcept override {
    return ownership.epoch(shard_of_key(key));
  }
  std::string call(std::string_view key, std::string request) override;
  void lead(ext::FunctionRef<void()> work) override;

  /// Hands all shards over, and stops serving. It waits, for a few leases at most.
  void leave() noexcept;

  Ownership ownership;
  /// How many appends each shard has under way. Under the transport's lock.
  std::array<std::size_t, entity_shards> appends{};

 private:
  std::string name_of(std::string_view member) const;
  /// These two throw `Moved` if the request is to be sent again.
  std::string serve(std::string_view key, std::string request);
  std::string ask(const std::string& owner, std::string_view key, std::string_view request,
                  Delay limit) const;
  /// The body of the reply to another process's `ask`.
  std::string answer(std::string_view body);
  /// Passivates the entities of the shards that this process does not keep, and frees those that are
  /// draining.
  void hand_over();

  const std::shared_ptr<NodeTransport> transport_;
  const std::string kind_;
  storage::Server& server_;
  Exposure exposure_;
  Task<> handing_over_;
};

}  // namespace weft::cluster::detail
