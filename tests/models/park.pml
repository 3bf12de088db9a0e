/* Parking, waking, cancelling and timing out: core/include/weft/waiter.hpp and core/src/task/waiter.cpp.
 *
 * A receiver publishes a waiter and parks, on a loop or on a plain thread. Another thread hands it an item, while it
 * may be cancelled and its deadline may pass. The wait must end, must succeed exactly if the item was handed over, must
 * resume its fiber once, and nobody may touch the waiter after it has gone. */
#define WOKEN 1
#define STOP 2
#define SLEEPING 4

bool on_loop, published, handed_over, gone;
byte signal;
bool in_inbox, cancelled;
bool parked;          /* Waiter::fiber_ */
byte ready;           /* How often the fiber is in the ready queue. */
bool blocked;         /* In futex_wait. */
byte callback;        /* 0 registered, 1 running, 2 over. */
bool started, sender_done;

inline make_ready() {
#ifdef FAULT_FIBER_NOT_TAKEN
  if :: parked -> ready++ :: else fi
#else
  if :: parked -> parked = false; ready++ :: else fi
#endif
}

/* What the loop may do while the fiber is suspended. It is one thread, so each step is whole. */
inline park(interruptible) {
  parked = true;
  do
  :: atomic { in_inbox -> in_inbox = false; signal = WOKEN; make_ready() }
  :: atomic { interruptible && !cancelled -> cancelled = true; make_ready() }
  :: atomic { interruptible && !expired -> expired = true; make_ready() }
  :: ready > 0 -> assert(ready == 1); ready = 0; parked = false; break
  od
}

inline signal_thread(bit_to_set, before) {
  atomic { assert(!gone); before = signal; signal = signal | bit_to_set };
  if :: before & SLEEPING -> blocked = false :: else fi
}

inline sleep_thread(awaited, timed) {
  atomic { signal = signal | SLEEPING; seen = signal };
  do
  :: (seen & (awaited)) != 0 -> break
  :: else ->
#ifdef FAULT_SLEEPS_UNCHECKED
    blocked = true;
#else
    blocked = (signal == seen);
#endif
    if :: !blocked :: timed -> blocked = false; break fi;
    seen = signal
  od
}

active proctype receiver() {
  bool expired, limited, withdrawn, succeeded;
  byte seen;
  atomic {
    if :: on_loop = true :: on_loop = false fi;
    if :: limited = true :: limited = false fi;
    published = true;
    started = true
  };
  if
  :: on_loop -> park(limited)
  :: else -> sleep_thread(WOKEN | STOP, limited)
  fi;
  succeeded = (signal & WOKEN) != 0;
  if
  :: !succeeded ->  /* give_up */
    atomic { withdrawn = published; published = false };
    if
    :: !withdrawn ->
#ifdef FAULT_WITHDRAWAL_ASSUMED
      skip
#else
      if
#ifndef FAULT_LEAVES_BEFORE_THE_WAKE
      :: on_loop -> if :: signal != WOKEN -> park(false) :: else fi
      :: else -> sleep_thread(WOKEN, false)
#else
      :: true
#endif
      fi;
      succeeded = true
#endif
    :: else
    fi
  :: else
  fi;
  atomic { callback != 1 -> callback = 2 };
  gone = true;
  sender_done;
  assert(succeeded == handed_over && !in_inbox)
}

active proctype sender() {
  byte before;
  started;
  atomic { handed_over = published; published = false };
  if
  :: handed_over && on_loop -> atomic { assert(!gone); in_inbox = true }
  :: handed_over && !on_loop -> signal_thread(WOKEN, before)
  :: else
  fi;
  sender_done = true
}

/* A std::stop_callback, whose destructor waits for a call that is under way. */
active proctype stopper() {
  byte before;
  started;
  if
  :: atomic { !on_loop && callback == 0 -> callback = 1 }; signal_thread(STOP, before); callback = 2
  :: true
  fi
}
