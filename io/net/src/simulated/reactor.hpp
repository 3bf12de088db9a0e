#pragma once

#include <functional>
#include <memory>

#include <weft/ext/poller.hpp>

#include "simulated/readiness.hpp"

namespace weft::io::simulated {

/// The reactor on the simulated network. `find` gives null for a descriptor that is no simulated socket.
std::unique_ptr<ext::Poller> make_reactor(std::function<Readiness*(int fd)> find);

}  // namespace weft::io::simulated
