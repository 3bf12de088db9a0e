/* Biased locks: core/include/weft/ext/biased_lock.hpp and core/src/support/bias.cpp.
 *
 * A loop and two other threads each take one of two locks twice, and must exclude each other. The loop enters by
 * favour with no fence, so its store to `inside` waits in a buffer while its loads go ahead, until the buffer drains
 * by itself, an atomic instruction drains it, or `membarrier` does. A lock is named by its index plus one. */
#define ROUNDS 2

byte era = 1;         /* The loop's tag. */
byte inside;          /* As others see it. */
byte buffered;        /* A store to `inside` that they do not see yet, or 0. */
byte straggler;
bool seat_locked;
byte tag[2];          /* The era that a lock favours, or 0. */
bool plain[2];
byte holders[2];

inline drain() { atomic { if :: buffered != 0 -> inside = buffered; buffered = 0 :: else fi } }
inline section(l) { atomic { holders[l]++; assert(holders[l] == 1) }; holders[l]-- }
inline take(flag) { atomic { !flag -> flag = true } }

active proctype store_buffer() {
end:
  do :: atomic { buffered != 0 -> inside = buffered; buffered = 0 } od
}

active proctype loop() {
  byte round, l, seen;
  for (round : 0 .. ROUNDS + 1) {
    select (l : 0 .. 1);
    buffered = l + 1;
    seen = era;
    if
    :: seen == tag[l] -> section(l); atomic { buffered = 0; inside = 0 }
    :: else ->
      atomic { buffered = 0; inside = 0 };
      take(plain[l]);
      seen = era;
      if :: tag[l] = seen :: tag[l] = 0 fi;  /* It may earn the favour. */
      section(l);
      plain[l] = false
    fi
  }
}

active [2] proctype other() {
  byte round, l, found;
  for (round : 1 .. ROUNDS) {
    select (l : 0 .. 1);
    take(plain[l]);
    found = tag[l];
    tag[l] = 0;
    if
    :: found != 0 ->  /* revoke */
      take(seat_locked);
      if
      :: era == found ->
        era++;
#ifndef FAULT_NO_MEMBARRIER
        drain();
#endif
        straggler = inside
#ifdef FAULT_OLD_TAGS_ARE_HARMLESS
      :: else -> goto revoked
#else
      :: else
#endif
      fi;
      do
      :: straggler == l + 1 && inside == l + 1 -> seat_locked = false; take(seat_locked)
      :: else -> break
      od;
revoked:
      seat_locked = false
    :: else
    fi;
    section(l);
    plain[l] = false
  }
}
