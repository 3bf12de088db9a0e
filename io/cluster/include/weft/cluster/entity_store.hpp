#pragma once

#include <memory>

#include <weft/cluster/node.hpp>
#include <weft/entities/store.hpp>

namespace weft::cluster {

/// A store on the node's brokers, for `entities::Host`. All the hosts of one space share their entities: each
/// key is active in one of them, and any of them can call it. The brokers must run JetStream. Such a host
/// serves other processes, so it keeps the runtime alive until it is closed. Close it before the node. Never
/// waits.
std::unique_ptr<entities::store::Store> entity_store(const Node& node,
                                                     const EntityStoreOptions& options = {});

}  // namespace weft::cluster
