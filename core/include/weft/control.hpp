// Control flow beyond one task: scopes, combinators, queues, generators, and bridges to other styles.
#pragma once

#include <weft/bridge.hpp>
#include <weft/combinators.hpp>
#include <weft/generator.hpp>
#include <weft/map_concurrent.hpp>
#include <weft/scope.hpp>
#include <weft/task_queue.hpp>
