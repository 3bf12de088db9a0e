/* An actor's status: actors/actor/src/actor/{activation,cell,lifecycle}.cpp and actors/actor/include/weft/actor/detail/post.hpp.
 *
 * One thread sends two messages and then asks, another kills the actor, and two loops dispatch it. The dispatch of a
 * first message begins without the lock. The asker runs the handler itself if it can claim the actor. Any handler may
 * wait, for a while or until it is cancelled.
 *
 * Handlers must run one at a time and in order, every accepted message must be handled or become a dead letter, and the
 * actor must end once. A kill that is missed leaves a handler blocked, which Spin reports. */
#define ASK 3

mtype = { idle, queued, running, suspended };

bool locked;
mtype status = idle;
bool control_pending, killed, ended;
byte activation;      /* The process that has it, plus one. */
bool cancelled[4];    /* Each activation's run context, by the same number. */
bool visit[4];        /* A `Visit` has been posted to that process's loop. */
chan mailbox = [ASK] of { byte };
chan run_queue = [1] of { byte };  /* A first message, or 0 for the cell. */
bool handling;
byte last_handled, unsettled;

#define me (_pid + 1)

inline lock() { atomic { !locked -> locked = true } }
inline unlock() { locked = false }

inline wake(work) {
  status = queued;
  unlock();
  atomic { assert(len(run_queue) == 0); run_queue!work }
}

inline cancel_if_due() {
  if
  :: killed && activation == me -> cancelled[me] = true
  :: killed && activation != me -> visit[activation] = true
  :: else
  fi
}

inline before_waiting() {
  if
  :: status == running ->
    lock();
    status = suspended;
#ifndef FAULT_WAITS_WITHOUT_A_LOOK
    if :: control_pending -> cancel_if_due() :: else fi;
#endif
    unlock()
  :: else
  fi
}

inline handle(message) {
  atomic { assert(!handling && !ended && message > last_handled); handling = true; last_handled = message };
  if
  :: true
  :: true ->
    before_waiting();
    if
    :: true
    :: true ->
      do
      :: cancelled[me] -> break
      :: atomic { visit[me] -> visit[me] = false }; lock(); cancel_if_due(); unlock()
      od
    fi
  fi;
  atomic { handling = false; unsettled--; message = 0 }
}

inline let_go() { atomic { activation = 0; cancelled[me] = false } }

/* `rest`, and else `run`. Under the lock, which it leaves. */
inline finish(direct) {
  do
#ifdef FAULT_RESTS_WITHOUT_A_LOOK
  :: len(mailbox) == 0 -> let_go(); status = idle; unlock(); break
#else
  :: !control_pending && len(mailbox) == 0 -> let_go(); status = idle; unlock(); break
#endif
  :: control_pending && !direct ->  /* end */
    atomic {
      do :: mailbox?_ -> unsettled-- :: empty(mailbox) -> break od;
      assert(!ended && !handling);
      ended = true;
      let_go()
    };
    unlock();
    break
  :: (control_pending && direct) || (!control_pending && len(mailbox) > 0) -> let_go(); wake(0); break  /* Its turn is over. */
  :: !control_pending && !direct && len(mailbox) > 0 ->
    atomic { status = running; mailbox?message };
    unlock();
    handle(message);
    lock()
  od
}

active [2] proctype loop() {
  byte message;
end:
  do
  :: run_queue?message ->
    assert(status == queued && activation == 0);
    if
    :: message != 0 && !control_pending ->
#ifndef FAULT_ACTIVATION_IS_NOT_PUBLISHED
      activation = me;
#endif
      status = running;
      handle(message);
      lock()
    :: else ->
      lock();
      atomic {
        activation = me;
        status = running;
#ifndef FAULT_FIRST_MESSAGE_IS_DROPPED
        if :: message != 0 -> mailbox!!message :: else fi;  /* put_back */
#endif
        message = 0
      }
    fi;
    finish(false)
  od
}

inline post(number) {
  lock();
  if
  :: killed -> unlock()
  :: else ->
    unsettled++;
    if :: status == idle -> wake(number) :: else -> mailbox!number; unlock() fi
  fi
}

active proctype sender() {
  byte message;
  post(1);
  post(2);
  lock();  /* claim */
  if
#ifdef FAULT_CLAIMS_WHAT_HAS_NO_MAIL
  :: activation == 0 && len(mailbox) == 0 && !killed ->
#else
  :: status == idle ->
#endif
    atomic { status = running; activation = me; message = ASK; unsettled++ };
    unlock();
    handle(message);
    lock();
    finish(true)
  :: else -> unlock(); post(ASK)
  fi
}

active proctype killer() {
  lock();
  killed = true;
  control_pending = true;  /* alert */
  if
  :: status == idle -> wake(0)
  :: else ->
    if
#ifndef FAULT_KILL_DOES_NOT_VISIT
    :: activation != 0 -> cancel_if_due()
#endif
    :: else
    fi;
    unlock()
  fi;
  timeout;
  assert(ended && unsettled == 0)
}
