/* Sleeping, waking and the end of a runtime: core/src/loop/{inbox.hpp,injector.hpp,idle.cpp,scheduler.cpp}.
 *
 * A thread that is no loop posts one piece of work and injects two, which either loop may take. The first piece that
 * runs posts another to the other loop. Meanwhile loop 0 asks to hear when all is quiet, and then ends both loops. A lost
 * wake-up leaves a loop blocked, which Spin reports. Quiet must come only when no work is left, and nobody may touch a
 * loop that has gone. Calls for a thief are in watch.pml, so here no wake-up comes from them. */
#define MARK 255

byte top[2];          /* An inbox: how much is in it, or MARK. */
bool signal_posted, end_posted;
bool woken[2], closed[2];
byte wakes[2], wakes_owed[2];
bool injector_locked[2], has_injected[2];
byte injected[2];
bool mutex, quiet_wanted;
byte resting;
byte undone = 3;
bool forwarded, may_request, requested;

inline take(flag) { atomic { !flag -> flag = true } }
inline lock() { take(mutex) }
inline unlock() { mutex = false }

inline wake_loop(l) {
  atomic { assert(!closed[l]); woken[l] = true };
  atomic { assert(!closed[l]); wakes[l]++ }
}

/* `effect` says what has been posted. */
#define post(l, effect) if \
  :: atomic { top[l] == MARK -> top[l] = 1; effect }; wake_loop(l) \
  :: atomic { top[l] != MARK -> top[l]++; effect } \
  fi

inline wake_if_asleep(l) {
  if
  :: atomic { top[l] == MARK -> top[l] = 0 }; wake_loop(l)
  :: atomic { top[l] != MARK -> assert(!closed[l]) }
  fi
}

inline inject(l) {
  atomic { take(injector_locked[l]); injected[l]++ };
  if
#ifdef FAULT_NUDGES_BEFORE_THE_FLAG
  :: !has_injected[l] -> wake_if_asleep(l); has_injected[l] = true
#else
  :: atomic { !has_injected[l] -> has_injected[l] = true }; wake_if_asleep(l)
#endif
  :: else
  fi;
  injector_locked[l] = false
}

inline take_injected(l) {
  atomic { !injector_locked[l] -> work = work + injected[l]; injected[l] = 0; has_injected[l] = false }
}

active proctype outsider() {
  post(1, skip);
  inject(1);
  if :: inject(0) :: inject(1) fi;
  /* The main task returns, at once or only when the work has been done with no further wake-up. */
  if :: true :: true -> undone == 0 fi;
  post(0, undone++; may_request = true)
}

#define has_work (top[me] != 0 || has_injected[me] || work > 0 || (me == 0 && may_request && !requested))
#ifdef FAULT_QUIET_IGNORES_INBOXES
#define quiet(l) (!has_injected[l])
#else
#define quiet(l) (top[l] == MARK && !has_injected[l])
#endif

active [2] proctype loop() {
  byte me = _pid - 1, work;
  bool rests, ending;
  do
  :: ending -> break
  :: else ->
    /* Loop::poll */
    if
    :: has_work
    :: !has_work && has_injected[1 - me] -> take_injected(1 - me)  /* Loop::search */
    :: !has_work ->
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
        :: quiet_wanted && resting == 2 && quiet(0) && quiet(1) ->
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
      :: has_injected[me]
      :: else ->
#else
      :: true ->
#endif
        atomic { woken[me] -> woken[me] = false }
      fi;
      if :: rests -> lock(); resting--; unlock() :: else fi;
      if
      :: atomic { top[me] == MARK -> top[me] = 0 }
      :: top[me] != MARK -> wakes_owed[me]++
      fi
    fi;
awake:
    if :: has_injected[me] -> take_injected(me) :: else fi;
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
      wake_if_asleep(1);
#endif
      unlock()
    :: else
    fi
  od;
  if :: me == 0 -> post(1, end_posted = true) :: else fi;
#ifndef FAULT_NO_SETTLING
  wakes[me] == wakes_owed[me];
#endif
  closed[me] = true
}
