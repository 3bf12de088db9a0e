// Actors and flows across processes, on NATS. Link `weft::cluster`.
#pragma once

#include <weft/cluster/durable.hpp>
#include <weft/cluster/entity_store.hpp>
#include <weft/cluster/errors.hpp>
#include <weft/cluster/exposure.hpp>
#include <weft/cluster/node.hpp>
#include <weft/cluster/options.hpp>
#include <weft/cluster/remote.hpp>
