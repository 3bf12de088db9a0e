// Channels, locks and the rest of what tasks and threads use to work together.
#pragma once

#include <weft/channel.hpp>
#include <weft/condition_variable.hpp>
#include <weft/event.hpp>
#include <weft/loop_local.hpp>
#include <weft/mutex.hpp>
#include <weft/once.hpp>
#include <weft/resource_pool.hpp>
#include <weft/select.hpp>
#include <weft/semaphore.hpp>
#include <weft/shared_mutex.hpp>
