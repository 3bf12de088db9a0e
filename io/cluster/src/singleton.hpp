// Work that one process does at a time, while the others stand by.
#pragma once

#include <functional>
#include <string>

#include "ownership.hpp"
#include "provider.hpp"

namespace weft::cluster::detail {

using MakeProvider = std::function<std::shared_ptr<Provider>(std::shared_ptr<const Ownership>)>;

/// Runs a provider from `make` whenever this process owns the name. Until then, it asks senders to wait.
Exposure expose_in_owner(const TransportPtr& transport, const std::string& name, AnyActor actor,
                         MakeProvider make);

}  // namespace weft::cluster::detail
