"""Entities on the embedded store, beside SQLite used by hand and a plain actor."""

import math
from collections.abc import Iterator
from functools import partial

from ..cases import Case, Group, Reading, Setup, self_timed
from ..programs import Program

BY_HAND = "SQLite by hand inserts each event into a table with no index, and syncs each transaction, as weft does."


def cases(setup: Setup) -> Iterator[Case]:
    def turn(kind: str, keys: int, count: int, program: Program) -> Reading:
        rounds = count * setup.scale / keys / (100 if program.command[-1] == "single" and keys > 1 else 1)
        return self_timed([*program.command, kind, keys, math.ceil(rounds) * keys, setup.scratch])

    every = setup.programs.weft("bench-entities")
    weft = every.given("weft")
    single = every.given("single").called("SQLite", "peer")
    batched = every.given("batched").called("SQLite in batches", "floor")
    actor = every.given("actor").called("plain actor", "floor")
    for keys, count in ((1, 1000), (30, 30_000), (1000, 300_000), (10_000, 300_000)):
        about = "A durable write, with one caller for each of this many entities."
        yield Case(f"write/{keys}", about, [weft, single, batched], partial(turn, "write", keys, count), notes=[BY_HAND])
    about = "The same, with a text of 4 KiB in each event."
    yield Case("write-4KiB/1000", about, [weft, single, batched], partial(turn, "write-4KiB", 1000, 30_000), notes=[BY_HAND])
    about = "A message from one entity to another, until its receiver has stored its event."
    yield Case("transfer/1000", about, [weft], partial(turn, "transfer", 1000, 100_000))
    for kind, about in (("read", "through a reference"), ("lookup", "by its key; the plain actor is in a Registry")):
        for keys in (1, 1000):
            yield Case(f"{kind}/{keys}", f"A read of an active entity, {about}.", [weft, actor], partial(turn, kind, keys, 5_000_000))
    for count in (100_000, 1_000_000):
        about = "A first write to one of this many keys, of which 10,000 may be active."
        yield Case(f"churn/{count}", about, [weft], partial(turn, "churn", 1000, count))


entities = Group("entities", "Time for one operation on entities in the embedded store.", cases)
