/* Biased locks: core/include/weft/ext/biased_lock.hpp and core/src/support/bias.cpp.
 *
 * A loop and two other threads take two locks, and must exclude each other. The loop enters by bias with no fence, so
 * its store to `inside` waits in a buffer while its loads go ahead, until the buffer drains by itself, a release drains
 * it, or `membarrier` does. The loop may also nest the locks, acknowledge a revocation, or give up its biases.
 *
 * A lock is named by its index plus one, and a tag is an epoch. Epochs come round again, so the second lock may begin
 * with the tag of the next. No thread pauses for a whole cycle of 255 epochs. */
#define ROUNDS 2

byte loop_tag = 1;    /* Bias::tag */
byte known_tag = 1;
bool in_use = true;
byte inside;          /* As others see it. */
byte buffered;        /* A store to `inside` that they do not see yet, or 0. */
byte slot_tag = 1, acknowledged = 1;
bool slot_locked;
byte tag[2];          /* The epoch that a lock is biased to, or 0. */
bool plain[2];
bool held[2];

inline drain() { atomic { if :: buffered != 0 -> inside = buffered; buffered = 0 :: else fi } }
inline take(flag) { atomic { !flag -> flag = true } }
inline enter(l) { atomic { assert(!held[l]); held[l] = true } }
inline begin_epoch() { slot_tag++; loop_tag = slot_tag }
inline leave() { atomic { buffered = 0; inside = 0 } }

inline acknowledge() {
  atomic { known_tag = slot_tag; acknowledged = slot_tag; in_use = false };
  atomic { drain(); slot_locked = false }
}

inline acknowledge_revocation() { if :: loop_tag != known_tag -> take(slot_locked); acknowledge() :: else fi }

/* The loop's way through `lock_plainly`, a section and `unlock`. */
inline section_plainly(l) {
  take(plain[l]);
  acknowledge_revocation();
  if :: tag[l] != loop_tag -> tag[l] = 0 :: else fi;
  if :: atomic { tag[l] = known_tag; in_use = true } :: true fi;  /* It may earn a bias. */
  enter(l);
  atomic { held[l] = false; drain(); plain[l] = false }
}

proctype loop() {
  byte round, l, seen;
  for (round : 1 .. ROUNDS) {
    if
    :: true
    :: acknowledge_revocation()
    :: in_use ->  /* give_up_biases */
      take(slot_locked);
#ifdef FAULT_GIVING_UP_IS_NOT_SEEN
      slot_tag++;
#else
      begin_epoch();
#endif
      acknowledge()
    fi;
    atomic { if :: l = 0 :: l = 1 fi; buffered = l + 1 };
    seen = loop_tag;
    if
    :: atomic { seen == tag[l] -> seen = 0 };
      enter(l);
      if :: l == 0 -> section_plainly(1) :: true fi;
      atomic { held[l] = false; leave() }
    :: atomic { seen != tag[l] -> seen = 0 };
      leave();
      section_plainly(l)
    fi
  }
}

inline has_expired(expired) {
  take(slot_locked);
#ifdef FAULT_OLD_TAGS_ARE_HARMLESS
  expired = slot_tag != found;
#else
  expired = slot_tag != found && acknowledged == slot_tag;
#endif
#ifndef FAULT_ACKNOWLEDGED_MEANS_OUTSIDE
  do
  :: expired && inside == l + 1 -> slot_locked = false; take(slot_locked)
  :: else -> break
  od;
#endif
  slot_locked = false
}

inline revoke() {
  take(slot_locked);
  if :: slot_tag == found -> begin_epoch() :: else fi;
  atomic { wanted = slot_tag; found = 0; slot_locked = false };
  if
  :: acknowledged == wanted || slot_tag != wanted
  :: true ->  /* Its wait has timed out. */
#ifndef FAULT_NO_MEMBARRIER
    drain();
#endif
    atomic {
      !slot_locked;
#ifdef FAULT_FENCE_COVERS_LATER_EPOCHS
      acknowledged = slot_tag
#else
      if :: slot_tag == wanted -> acknowledged = wanted :: else fi
#endif
    }
  fi;
  wanted = 0
}

proctype other(byte l) {
  byte found, wanted;
  bool expired;
  do  /* change_hands */
  :: atomic { take(plain[l]); found = tag[l] };
#ifndef FAULT_WIPES_AFTER_THE_CHECK
    tag[l] = 0;
#endif
    if :: found == 0 -> break :: else fi;
    has_expired(expired);
    if :: expired -> break :: else fi;
    tag[l] = found;
    plain[l] = false;
    revoke()
  od;
  atomic { tag[l] = 0; found = 0; expired = false };
  enter(l);
  atomic { held[l] = false; plain[l] = false }
}

init {
  atomic {
    tag[0] = 1;
    if :: tag[1] = 1 :: tag[1] = 2 fi;
    run loop();
    run other(0);
    if :: run other(0) :: run other(1) fi
  };
end:
  do :: atomic { buffered != 0 -> drain() } od
}
