// Entities: actors by key, whose state outlives their process.
#pragma once

#include <weft/entities/errors.hpp>
#include <weft/entities/host.hpp>
#include <weft/entities/memory.hpp>
#include <weft/entities/ref.hpp>
#include <weft/entities/this_entity.hpp>
