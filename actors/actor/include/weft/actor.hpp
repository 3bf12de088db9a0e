// Actors: plain classes that handle one message at a time, behind a bounded mailbox.
#pragma once

#include <weft/actor/behaviour.hpp>
#include <weft/actor/dead_letters.hpp>
#include <weft/actor/pool.hpp>
#include <weft/actor/recipient.hpp>
#include <weft/actor/ref.hpp>
#include <weft/actor/registry.hpp>
#include <weft/actor/reply.hpp>
#include <weft/actor/spawn.hpp>
#include <weft/actor/supervisor.hpp>
#include <weft/actor/topic.hpp>
