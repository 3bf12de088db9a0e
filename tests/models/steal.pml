/* A run queue, its owner and two thieves: core/src/loop/run_queue.{hpp,cpp}.
 *
 * The owner fills the `next` slot without the lock. Each piece of work must be taken exactly once, and the owner,
 * which sleeps when its queue looks empty, must never leave one behind. The lock itself is in bias.pml. */
#define PIECES 4

byte next, size, pushes;   /* The atomics. Work is numbered from 1. */
byte ring[PIECES], front, back;
bool locked;
byte taken[PIECES + 1], finished;

inline lock() { atomic { !locked -> locked = true } }
inline unlock() { size = back - front; locked = false }
inline execute(work) { atomic { if :: work != 0 -> taken[work]++; assert(taken[work] == 1) :: else fi; work = 0 } }
inline append(work) { atomic { ring[back % PIECES] = work; back++ } }

inline empty_next(work) {
  work = next;
  if
#ifndef FAULT_CLEARS_AN_EMPTY_SLOT
  :: work == 0
  :: else ->
#else
  :: true ->
#endif
    next = 0
  fi
}

inline take_next(work) { lock(); empty_next(work); locked = false }

inline pop(work) {
  if
  :: next != 0 ->
#ifdef FAULT_OWNER_TAKES_UNLOCKED
    empty_next(work)
#else
    take_next(work)
#endif
  :: true  /* The oldest is due. */
  fi;
  if
  :: work == 0 && size != 0 ->
    lock();
    if
    :: atomic { back != front -> back--; work = ring[back % PIECES] }
    :: atomic { back != front -> work = ring[front % PIECES]; front++ }
    :: else
    fi;
    unlock()
  :: else
  fi;
  if :: work == 0 && next != 0 -> take_next(work) :: else fi
}

active proctype owner() {
  byte piece = 1, work;
  do
  :: piece <= PIECES ->  /* push */
    pushes++;
    if
    :: next == 0 -> next = piece
    :: else ->
#ifdef FAULT_DISPLACES_WHAT_IT_SAW
      work = next; lock();
#else
      lock(); work = next;
#endif
      if :: work != 0 -> append(work); work = 0 :: else fi;
      next = piece;
      unlock()
    fi;
    piece++
  :: piece <= PIECES ->  /* push_late */
    pushes++;
    lock();
    empty_next(work);
    if :: work != 0 -> append(work); work = 0 :: else fi;
    append(piece);
    unlock();
    piece++
  :: pop(work); execute(work)
  :: piece > PIECES && next == 0 -> if :: size == 0 -> break :: else fi
  od;
  finished++;
  finished == 3;
  for (piece : 1 .. PIECES) { assert(taken[piece] == 1) }
}

active [2] proctype thief() {
  byte earlier = pushes, work, half;
  if
  :: size != 0 ->
    lock();
    if :: half = (back - front + 1) / 2 :: half = 0 /* The oldest is too young. */ fi;
    do
    :: atomic { half > 0 -> work = ring[front % PIECES]; front++; half-- }; execute(work)
    :: else -> break
    od;
    unlock()
  :: else -> if :: pushes == earlier -> take_next(work); execute(work) :: else fi
  fi;
  finished++
}
