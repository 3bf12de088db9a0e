/* A deque, its owner and two thieves: core/src/loop/steal_deque.{hpp,cpp}.
 *
 * The owner pushes without the lock, into a ring that wraps round and grows. Each piece of work must be taken exactly
 * once, and the owner, which sleeps when its deque looks empty, must never leave one behind. The lock itself is in
 * bias.pml. */
#define PIECES 4
#define at(position) slots[(position) % capacity]

byte head, tail;      /* The atomics. */
byte capacity = 2;
byte slots[PIECES];   /* Work is numbered from 1. */
byte newest;
bool locked;
bool taken[PIECES + 1];
byte finished;

inline lock() { atomic { !locked -> locked = true } }
inline unlock() { locked = false }
inline execute(work) { atomic { assert(work != 0 && !taken[work]); taken[work] = true; work = 0 } }

inline grow() {
#ifndef FAULT_GROWS_UNLOCKED
  lock();
#endif
  d_step {
    for (index : head .. tail - 1) { larger[index % PIECES] = at(index) };
    for (index : 0 .. PIECES - 1) { slots[index] = larger[index]; larger[index] = 0 };
    index = 0
  };
  capacity = PIECES;
#ifndef FAULT_GROWS_UNLOCKED
  unlock()
#endif
}

inline push(work) {
  if :: tail - head >= capacity -> grow() :: else fi;
#ifdef FAULT_TAIL_BEFORE_SLOT
  tail++;
  atomic { at(tail - 1) = work; newest = work; work = 0 }
#else
  atomic { at(tail) = work; newest = work; work = 0 };
  tail++
#endif
}

inline pop_newest(work) {
#ifndef FAULT_POPS_UNLOCKED
  lock();
#endif
  if
  :: head < tail ->
    atomic { index = tail - 1; if :: index == head -> head++ :: else -> tail-- fi };
    atomic {
      work = (newest != 0 -> newest : at(index));
#ifndef FAULT_COPY_IS_KEPT
      newest = 0;
#endif
      index = 0
    };
    execute(work)
  :: else
  fi;
#ifndef FAULT_POPS_UNLOCKED
  unlock()
#endif
}

active proctype owner() {
  byte piece = 1, work, index, larger[PIECES];
  do
  :: piece <= PIECES ->
    work = piece;
    if
    :: true
    :: lock();  /* push_beneath */
       atomic { if :: head < tail -> work = at(tail - 1); at(tail - 1) = piece :: else fi };
       unlock()
    fi;
    push(work);
    piece++
  :: pop_newest(work)
  :: lock();  /* pop_oldest */
     if :: head != tail -> head++; work = at(head - 1); execute(work) :: else fi;
     unlock()
  :: piece > PIECES && head >= tail -> break
  od;
  finished == 2;
  for (piece : 1 .. PIECES) { assert(taken[piece]) }
}

active [2] proctype thief() {
  byte mark, first, count, index, work;
  mark = tail;
  lock();
  first = head;
  if
  :: first < mark ->
    count = (tail - first + 1) / 2;
#ifdef FAULT_HEAD_BEFORE_SLOTS
    head = first + count;
#endif
    for (index : 1 .. count) { work = at(first + index - 1); execute(work) };
    head = first + count
  :: else
  fi;
  atomic { unlock(); mark = 0; first = 0; count = 0; index = 0; finished++ }
}
