// All of weft::core.
#pragma once

#include <weft/callbacks.hpp>
#include <weft/cancel.hpp>
#include <weft/circuit_breaker.hpp>
#include <weft/context.hpp>
#include <weft/control.hpp>
#include <weft/errors.hpp>
#include <weft/future.hpp>
#include <weft/inspect.hpp>
#include <weft/log.hpp>
#include <weft/metrics.hpp>
#include <weft/offload.hpp>
#include <weft/parallel.hpp>
#include <weft/priority.hpp>
#include <weft/retry.hpp>
#include <weft/runtime.hpp>
#include <weft/sync.hpp>
#include <weft/task.hpp>
#include <weft/time.hpp>
#include <weft/timer.hpp>
#include <weft/waiter.hpp>
