"""Actors across processes, beside the library that carries their messages."""

import math
from collections.abc import Iterator
from functools import partial

from ..cases import Case, Group, Reading, Setup, self_timed, size_name
from ..programs import Program

ABOUT = {
    "send": "A message one way, in a stream of them.",
    "mixed": "The same, with two types of message in turn.",
    "ask": "The median time for a question and its answer, one at a time.",
}
# A kind, the size of a message, and how many.
MESSAGES = [("send", 64, 300_000), ("mixed", 64, 200_000), ("send", 2**10, 60_000), ("send", 2**16, 1500)]
MESSAGES += [("ask", 64, 1500), ("ask", 2**10, 1500), ("ask", 2**16, 300)]
WRITES = {
    "events": ("A durable write of an event, with one caller for each of 1,000 entities.", 100_000),
    "state": ("The same for entities that store their whole state.", 100_000),
    "transfer": ("A message from one of 1,000 entities to another, until its receiver has stored its event.", 20_000),
}
PUBLISHES = "Bare nats.c keeps 1,000 JetStream publishes under way, to as many subjects. Fenced, each has weft's header."
BARE = "Bare nats.c carries the same JSON, written beforehand and never parsed, and has no backpressure."


def cases(setup: Setup) -> Iterator[Case]:
    def turn(kind: str, size: int, count: int, program: Program) -> Reading:
        return self_timed([*program.command, kind, size, math.ceil(count * setup.scale)])

    both = setup.programs.weft("bench-cluster")
    programs = [both.given("weft"), both.given("bare").called("nats.c", "floor")]
    for kind, size, count in MESSAGES:
        yield Case(f"{kind}/{size_name(size)}", ABOUT[kind], programs, partial(turn, kind, size, count), notes=[BARE])

    def write(kind: str, count: int, program: Program) -> Reading:
        return self_timed([*program.command, kind, 1000, math.ceil(count * setup.scale)])

    every = setup.programs.weft("bench-cluster-entities")
    bare = [every.given("bare").called("nats.c", "floor"), every.given("fenced").called("nats.c, fenced", "floor")]
    for kind, (about, count) in WRITES.items():
        programs = [every.given("weft"), *(bare if kind != "transfer" else [])]
        yield Case(f"entities/{kind}", about, programs, partial(write, kind, count), notes=[PUBLISHES])


cluster = Group("cluster", "Time for one message between two processes, through one nats-server on loopback.", cases)
