/* The monitor, and waking a thief: core/src/loop/{stealing.cpp,idle.cpp,sleeper_set.hpp},
 * core/src/monitor/monitor.cpp and core/src/support/ticker.hpp.
 *
 * A thread that is no loop injects work. A callback on loop 0 may make more, and then holds its loop until all of it
 * has run, so the other loop must come for it. Wake-ups of a thief are rate-limited, except for the monitor's, so that
 * rests on `watched`, the monitor and the set of sleepers. Work that is left leaves loop 0 blocked, which Spin reports.
 * When all is done, the monitor must be parked. Waking is one step here: sleep.pml has its parts. */
bool asleep[2];       /* The mark in an inbox. */
bool in_set[2];       /* SleeperSet */
bool watched[2], steal_requested[2];
bool injector_locked[2], has_injected[2];
byte injected[2], queued[2];
bool parked = true;   /* The monitor's Ticker. */
byte undone = 1;
bool callback_due = true;

#define wants_thief(l) (queued[l] > 0 || has_injected[l])

inline notice() { parked = false }
inline watch(l) { if :: !watched[l] -> watched[l] = true; notice() :: else fi }

#define request_steal(l, victim) if \
  :: asleep[l] -> steal_requested[l] = (l != victim); atomic { hit = asleep[l]; asleep[l] = false } \
  :: else \
  fi

/* One loop of SleeperSet::any_of. */
inline try_sleeper(sleeper, caller) {
  if
  :: !hit && in_set[sleeper] ->
    request_steal(sleeper, caller);
    if
    :: !hit ->
      in_set[sleeper] = false;
#ifndef FAULT_SET_LOOKS_ONCE
      request_steal(sleeper, caller);
      if :: hit -> in_set[sleeper] = true :: else fi
#endif
    :: else
    fi
  :: else
  fi
}

inline wake_thief(victim) { try_sleeper(1 - victim, victim); try_sleeper(victim, victim); hit = false }

inline take_injected(l) {
  atomic { !injector_locked[l] -> queued[me] = queued[me] + injected[l]; injected[l] = 0; has_injected[l] = false };
#ifndef FAULT_TAKEN_WORK_IS_NOT_WATCHED
  if :: queued[me] > 0 -> watch(me) :: else fi
#endif
}

inline may_get_stuck() {
  if
  :: atomic { me == 0 && callback_due -> callback_due = false };
    if
    :: atomic { queued[me]++; undone++ };  /* Loop::offer */
#ifndef FAULT_OFFER_IS_NOT_WATCHED
      watch(me)
#endif
    :: true
    fi;
    undone == 0
  :: true
  fi
}

active [2] proctype loop() {
  byte me = _pid;
  bool hit;
  do
  :: if  /* Loop::poll */
    :: wants_thief(me)
    :: else ->
      if
      :: atomic { steal_requested[me] -> steal_requested[me] = false }; goto search
      :: !steal_requested[me] && wants_thief(1 - me) ->  /* Its scan may find the other loop unasked, or miss it. */
search:
        if
        :: atomic { queued[1 - me] > 0 -> queued[1 - me]--; queued[me]++ }; watch(me); goto awake
        :: queued[1 - me] == 0 && has_injected[1 - me] -> take_injected(1 - me); goto awake
        :: else
        fi
      :: !steal_requested[me]
      fi;
      if :: watched[me] -> watched[me] = false :: else fi;  /* Loop::sleep */
#ifdef FAULT_JOINS_SET_BEFORE_THE_MARK
      in_set[me] = true;
      asleep[me] = true;
#else
      asleep[me] = true;
      if :: !in_set[me] -> in_set[me] = true :: else fi;
#endif
      if
      :: has_injected[me]
      :: else ->
        if
#ifndef FAULT_SLEEPS_WHILE_WATCHED
        :: watched[me]
#endif
        :: else ->
end:      !asleep[me] || (me == 0 && callback_due)
        fi
      fi;
      asleep[me] = false
    fi;
awake:
    if :: has_injected[me] -> take_injected(me) :: else fi;
    may_get_stuck();
    do
    :: atomic { queued[me] > 0 -> queued[me]--; undone-- }
    :: else -> break
    od;
    if :: me == 0 && callback_due -> callback_due = false :: true fi
  od
}

active proctype outsider() {
  byte l;
  bool hit;
  atomic { if :: l = 0 :: l = 1 fi; injector_locked[l] = true; injected[l]++ };
  has_injected[l] = true;
  if
  :: atomic { asleep[l] -> asleep[l] = false }
  :: else ->
#ifndef FAULT_INJECTED_WORK_IS_NOT_WATCHED
    watched[l] = true;
    notice();
#endif
    if :: true -> wake_thief(l) :: true fi
  fi;
  injector_locked[l] = false
}

/* It makes only the ticks that can change something, so that ticks without end show as a blocked process. */
#define worth_a_call(l) (watched[l] && wants_thief(l) && (in_set[0] || in_set[1]))

active proctype monitor() {
  bool hit;
end_parked:
  !parked;
  do
  :: worth_a_call(0) -> wake_thief(0)
  :: worth_a_call(1) -> wake_thief(1)
  :: !watched[0] && !watched[1] -> break
  od;
  parked = true;
#ifndef FAULT_MONITOR_LOOKS_ONCE
  if :: watched[0] -> notice() :: else -> if :: watched[1] -> notice() :: else fi fi;
#endif
  goto end_parked
}
