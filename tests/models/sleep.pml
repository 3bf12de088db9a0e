/* Sleeping, waking and the end of a runtime: core/src/loop/{inbox.hpp,idle.cpp,scheduler.cpp}.
 *
 * A thread that is no loop posts one piece of work and injects two. The first piece that runs posts another to the
 * other loop. Meanwhile loop 0 asks to hear when all is quiet, and then ends both loops. A lost wake-up leaves a loop
 * blocked, which Spin reports. Quiet must come only when no work is left, and nobody may ring a poller that has gone. */
#define MARK 255

byte top[2];          /* An inbox: how much is in it, or MARK. */
bool signal_posted, end_posted;
bool woken[2], closed[2];
byte rings[2], rings_owed[2];
bool mutex, has_injected, quiet_wanted;
byte injected, resting;
byte undone = 3;
bool forwarded, may_request, requested;

inline lock() { atomic { !mutex -> mutex = true } }
inline unlock() { mutex = false }

inline ring(l) {
  atomic { assert(!closed[l]); woken[l] = true };
  atomic { assert(!closed[l]); rings[l]++ }
}

/* `effect` says what has been posted. */
#define post(l, effect) if \
  :: atomic { top[l] == MARK -> top[l] = 1; effect }; ring(l) \
  :: atomic { top[l] != MARK -> top[l]++; effect } \
  fi

inline nudge(l, hit) {
  if
  :: atomic { top[l] == MARK -> top[l] = 0 }; ring(l); hit = true
  :: top[l] != MARK -> hit = false
  fi
}

inline inject(hit) {
  lock();
  injected++;
  if
  :: atomic { !has_injected -> has_injected = true };
     nudge(0, hit);
     if :: !hit -> nudge(1, hit) :: else fi
  :: else
  fi;
  unlock()
}

active proctype outsider() {
  bool hit;
  post(1, skip);
  inject(hit);
  inject(hit);
  /* The main task returns, at once or only when the work has been done with no further wake-up. */
  if :: true :: true -> undone == 0 fi;
  post(0, undone++; may_request = true)
}

active [2] proctype loop() {
  byte me = _pid - 1, work;
  bool hit, rests, ending;
  do
  :: ending -> break
  :: else ->
    /* Loop::poll */
    if
    :: top[me] != 0 || has_injected || work > 0 || (me == 0 && may_request && !requested)
    :: else ->
#ifdef FAULT_MARK_OVERWRITES_WORK
      top[me] = MARK;
#else
      if
      :: atomic { top[me] == 0 -> top[me] = MARK }
      :: top[me] != 0 -> goto awake
      fi;
#endif
      rests = quiet_wanted;
      if
      :: rests ->
        lock();
        resting++;
        if
#ifdef FAULT_QUIET_IGNORES_INBOXES
        :: quiet_wanted && resting == 2 && !has_injected ->
#else
        :: quiet_wanted && resting == 2 && !has_injected && top[0] == MARK && top[1] == MARK ->
#endif
          quiet_wanted = false;
          assert(undone == 0);
          post(0, signal_posted = true)
        :: else
        fi;
        unlock()
      :: else
      fi;
      if
#ifndef FAULT_NO_SECOND_LOOK
      :: has_injected
      :: else ->
#else
      :: true ->
#endif
        atomic { woken[me] -> woken[me] = false }
      fi;
      if :: rests -> lock(); resting--; unlock() :: else fi;
      if
      :: atomic { top[me] == MARK -> top[me] = 0 }
      :: top[me] != MARK -> rings_owed[me]++
      fi
    fi;
awake:
    if
    :: has_injected -> lock(); work = work + injected; injected = 0; has_injected = false; unlock()
    :: else
    fi;
    atomic {
      if
      :: me == 0 && signal_posted || me == 1 && end_posted -> ending = true; top[me]--
      :: else
      fi;
      work = work + top[me];
      top[me] = 0
    };
    do
    :: work > 0 ->
      if
      :: atomic { !forwarded -> forwarded = true; undone++ }; post(1 - me, skip)
      :: else
      fi;
      atomic { work--; undone-- }
    :: else -> break
    od;
    if
    :: me == 0 && may_request && !requested ->  /* Scheduler::request_quiet */
      lock();
      requested = true;
      quiet_wanted = true;
#ifndef FAULT_SLEEPERS_NOT_COUNTED
      nudge(1, hit);
#endif
      unlock()
    :: else
    fi
  od;
  if :: me == 0 -> post(1, end_posted = true) :: else fi;
#ifndef FAULT_NO_SETTLING
  rings[me] == rings_owed[me];
#endif
  closed[me] = true
}
