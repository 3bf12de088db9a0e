"""The workloads that are shaped like applications, which bench/workloads/README.md defines."""

from collections.abc import Callable, Sequence
from functools import partial

from ..cases import Group
from . import app_checksums as checksums
from .workloads import CONTEXT, Workload, cases, times

PEERS = ("Tokio", "Go")

BARE_ASK = "The peers' asks notice no deadlock. Go reuses one reply channel, so it would hang if the other actor died."
REGISTRY = "The peers' registry is a map of channels in 64 locked shards. Unlike weft's, it never forgets an actor."
TIMEOUTS = "In store-timeouts, the threads of Debian's Tokio share one lock for all timers."
TIMERS = "In tail, Tokio rounds each timer up to a whole millisecond, and weft to 50 µs."


def store(name: str, about: str, n: int, checksum: Callable[[int], int], notes: Sequence[str] = ()) -> Workload:
    return Workload(name, about, n, checksum, times(checksums.STORE_CLIENTS), PEERS, [BARE_ASK, *notes])


def mesh(name: str, about: str, n: int, tokens: int = 512, work: int = 1) -> Workload:
    return Workload(name, about, n, partial(checksums.mesh, tokens=tokens, work=work), times(tokens), PEERS)


APPS = [
    store("store", "An ask from one of 256 clients to one of 64 shards", 8000, checksums.store),
    store("store-4", "An ask in a store of 4 shards", 5000, checksums.store),
    store("store-20k", "An ask in a store of 20,000 shards, with the time to start them", 3000,
          partial(checksums.store, keys=80_000)),
    store("store-hot", "An ask in a store where half of them are for one key", 5000,
          partial(checksums.store, hot=True)),
    store("store-text", "An ask that puts a string under a string, and is given the previous one", 3000,
          checksums.store_text),
    store("store-context", "An ask in a store that reads each client's context", 5000, checksums.store_context,
          [CONTEXT]),
    store("store-timeouts", "An ask in a store, under a time limit of 1 s", 4000, checksums.store, [TIMEOUTS]),
    store("registry", "An ask of one of 4,096 actors, which is first found or started by its key", 4000,
          checksums.store, [REGISTRY]),
    Workload("tiers", "An ask from one of 128 clients, whose handler makes two more", 5000, checksums.tiers,
             times(128), PEERS, [BARE_ASK]),
    Workload("scatter", "A message from one of 64 clients to one of 256 sinks", 100_000,
             partial(checksums.low_bytes, clients=64), times(64), PEERS),
    mesh("mesh", "A hop of one of 512 tokens among 1,000 actors", 12_000),
    mesh("mesh-100", "A hop in the mesh, with 100 rounds of xorshift", 4000, work=100),
    mesh("mesh-few", "A hop in the mesh, of one of 4 tokens", 750_000, tokens=4),
    mesh("mesh-wide", "A hop in a mesh of 100,000 actors, with the time to start them", 3000),
    Workload("tail", "The delay of a timer and an ask, while a mesh keeps every thread busy", 2000, peers=PEERS,
             notes=[TIMERS], metric="p99"),
]

METHOD = (
    "Workloads shaped like applications, with clients on every thread. Time for one operation, in a fresh process, "
    "or for tail the 99th percentile of its delays. A name ends in the number of threads."
)
apps = Group("apps", METHOD, partial(cases, APPS))
