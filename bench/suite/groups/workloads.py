"""The actor and task workloads, which bench/workloads/README.md defines."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ..cases import Case, Group, Reading, Setup, self_timed
from ..errors import Failure
from ..processes import CORES
from ..programs import Program, Programs
from . import checksums
from .checksums import fibonacci, triangle

USUAL = ("Tokio", "Go", "Erlang")
WITH_FIBERS = (*USUAL, "Boost.Fiber")
ALL = (*WITH_FIBERS, "CAF")
BOUNDED = ("Tokio", "Go", "Boost.Fiber")

UNBOUNDED = "Erlang and CAF have no backpressure, so their mailboxes grow without limit: compare memory too."
JOINS = "In skynet and fib, Tokio and Boost.Fiber return results by joining, and have no mailboxes."
BARE_ASK = (
    "The peers' asks notice no deadlock. Go and Boost.Fiber reuse one reply channel, and Erlang uses a bare "
    "reference with no monitor, so these three would hang if the other actor died."
)
ARITHMETIC = "skew and nqueens are mostly their own arithmetic: compare the gain from a second thread."
BINARIES = "Erlang's payloads are binaries, which it shares between processes above 64 bytes."
CONTEXT = "Only weft carries context by itself. The peers send theirs as the message."
FRAMES = "In deep, Erlang keeps no data in its frames, and Rust may fold its frames into one state machine."
TURNS = "A yield is an idle handle's callback in libuv, and an awaited setImmediate in Node."
LAZY_STOP = "Go only marks a stopped timer, and may remove it after the clock has stopped."


def linear(n: int, scale: float) -> int:
    return math.ceil(n * scale)


def thousands(n: int, scale: float) -> int:
    return 1000 * math.ceil(n * scale / 1000)


def power_of_ten(n: int, scale: float) -> int:
    return int(10 ** max(1, round(math.log10(n * scale))))


def exponent(base: float, least: int, most: int) -> Callable[[int, float], int]:
    """For work that grows as `base` to the power of n."""
    return lambda n, scale: min(most, max(least, n + round(math.log(scale, base))))


@dataclass(frozen=True)
class Workload:
    name: str
    about: str
    n: int
    checksum: Callable[[int], int] = triangle
    operations: Callable[[int], int] = lambda n: n
    peers: Sequence[str] = USUAL
    notes: Sequence[str] = ()
    resize: Callable[[int, float], int] = linear
    metric: str = "time"

    @property
    def offloads(self) -> bool:
        """Its threads are the pool's, beside one loop."""
        return self.name.startswith("offload")


def same(n: int) -> int:
    return n


def times(factor: int, of: Callable[[int], int] = same) -> Callable[[int], int]:
    return lambda n: factor * of(n)


def pipeline_sum(n: int) -> int:
    return triangle(n) + 4 * n


def payload(name: str, what: str, size: int, n: int) -> Workload:
    checksum = partial(checksums.payload, size=size)
    return Workload(name, f"{what}, through two mailboxes", n, checksum, notes=[UNBOUNDED, BINARIES])


ACTORS = [
    Workload("pingpong", "A message between two actors", 600_000, same, times(2), ALL),
    Workload("ring", "A hop in a ring of 503", 1_200_000, lambda n: n % 503, same, ALL),
    Workload("pairs", "A message in one of 1,000 ping-pongs", 700, times(1000), times(2000), ALL),
    Workload("fanin", "A message from 100 senders to one", 20_000, times(100, triangle), times(100), ALL, [UNBOUNDED]),
    Workload("pipeline", "An item through five mailboxes", 800_000, pipeline_sum, same, ALL, [UNBOUNDED]),
    Workload("skynet", "The life of an actor in a tree of a million", 10**6, lambda n: triangle(n - 1),
             lambda n: (10 * n - 1) // 9, ALL, [JOINS], power_of_ten),
    Workload("ask", "A question and its answer", 600_000, triangle, same, ALL, [BARE_ASK]),
    Workload("askers", "The same, with 100 actors that ask one", 5000, times(100, triangle), times(100),
             notes=[BARE_ASK]),
    Workload("skew", "10 µs of work, all of which one actor hands out", 120, checksums.skew, times(100), ALL,
             [ARITHMETIC]),
    Workload("idle", "The memory of an idle actor and its reference", 200_000, peers=ALL, metric="each"),
]
SAVINA = [
    Workload("forkjoin", "A message to each of 60 workers in turn", 30_000, times(60, triangle), times(60),
             WITH_FIBERS, [UNBOUNDED]),
    Workload("forkcreate", "An actor that is started, handles one message and ends", 300_000),
    Workload("fib", "The life of an actor in a Fibonacci tree", 26, fibonacci, lambda n: 2 * fibonacci(n) - 1,
             notes=[JOINS], resize=exponent(1.618, 3, 35)),
    Workload("big", "A message among 120 actors that ping each other at random", 5000, checksums.big, times(240)),
    Workload("chameneos", "A meeting of two among 100 creatures", 300_000, times(2)),
    Workload("banking", "A transfer between two of 1,000 accounts", 300_000, notes=[UNBOUNDED, BARE_ASK]),
    Workload("buffer", "An item through a bounded buffer, with 40 actors at each end", 6000, times(40, triangle),
             times(40)),
    Workload("nqueens", "A solution to the 13 queens, by 20 workers", 13, checksums.QUEENS.__getitem__,
             checksums.QUEENS.__getitem__, notes=[ARITHMETIC], resize=exponent(5.5, 6, 15)),
]
STRAIN = [
    payload("value8", "8 bytes by value", 8, 1_000_000),
    payload("value1k", "1 KiB by value", 1024, 400_000),
    payload("heap1k", "1 KiB on the heap", 1024, 300_000),
    payload("heap64k", "64 KiB on the heap", 65536, 10_000),
    payload("string", "A string of 40 bytes", 40, 700_000),
    payload("boxed", "A move-only pointer to 64 bytes", 64, 700_000),
    Workload("context", "A message with a context of its own, through two mailboxes", 700_000, notes=[CONTEXT]),
    Workload("waiting", "A message whose handler waits, among 1,000 actors", 600, times(1000, triangle), times(1000),
             WITH_FIBERS, [UNBOUNDED]),
    Workload("nested", "An ask in a chain of eight", 60_000, lambda n: triangle(n - 1) + 8 * n, times(8),
             notes=[BARE_ASK]),
    Workload("deep", "An ask from 32 calls deep, by one of 1,000 actors", 100,
             lambda n: 1000 * (triangle(n) + 32 * n), times(1000), notes=[BARE_ASK, FRAMES]),
    Workload("fanin1", "fanin into a mailbox of one", 6000, times(100, triangle), times(100), BOUNDED),
    Workload("pipeline1", "pipeline with mailboxes of one", 200_000, pipeline_sum, peers=BOUNDED),
    Workload("million", "A hop in a ring of a million, with the time to start them", 2_000_000, lambda n: n % 10**6,
             peers=("Tokio", "Go")),
]
TASKS = [
    Workload("yield", "A yield, by one of 100 tasks", 15_000, times(100), times(100),
             (*WITH_FIBERS, "libuv", "Node"), [TURNS]),
    Workload("spawn", "A task that is started and joined, 1,000 at a time", 500_000, peers=ALL, resize=thousands),
    Workload("timers", "A timer that is armed and cancelled, among 300,000", 300_000, same,
             peers=(*USUAL, "libuv", "Node"), notes=[LAZY_STOP]),
    Workload("offload1", "An empty job on the pool, one at a time", 10_000, peers=("Tokio", "libuv")),
    Workload("offload256", "An empty job on the pool, 256 at a time", 400_000, peers=("Tokio", "libuv")),
]
QUICK = {"pingpong", "pairs", "fanin", "pipeline", "ask", "idle", "spawn"}
CROWDED = {"pingpong", "pairs", "fanin", "pipeline", "askers"}  # Also run with more threads than cores.
ONE_SETTING = {"million"}  # It takes seconds, so it is run with the most threads only.


def contenders(programs: Programs, workload: Workload, threads: int) -> list[Program]:
    erlang = [programs.peers / "erlang/bin/erl", "-noshell", "+S", f"{threads}:{threads}", "+P", 2**21 - 1]
    erlang += ["-pa", programs.peers / "erlang-workloads", "-run", "workloads", "main"]
    peers = [
        programs.peer("Tokio", "rust-workloads"),
        programs.peer("Go", "go-workloads"),
        programs.peer("Erlang", "erlang-workloads", "env", "ERL_CRASH_DUMP_SECONDS=0", *erlang),
        programs.peer("CAF", "caf"),
    ]
    if threads <= len(CORES):  # Its idle threads spin.
        peers.append(programs.peer("Boost.Fiber", "boost-fiber"))
    if threads == 1 or workload.offloads:
        peers += [programs.peer("libuv", "libuv"), programs.node("workloads.js")]
    return [programs.weft("bench-workloads"), *(peer for peer in peers if peer.name in workload.peers)]


def run(program: Program, workload: Workload, threads: int, n: int) -> Reading:
    reading = self_timed([*program.command, workload.name, threads, n], workload.operations(n))
    if reading.checksum != str(workload.checksum(n)):
        raise Failure(f"the checksum for {n} is {workload.checksum(n)}, and it gave {reading.checksum}")
    return Reading(reading.metrics)


def turn(workload: Workload, threads: int, scale: float, program: Program) -> Reading:
    slow = program.name in ("Erlang", "CAF") or (
        program.name == "Boost.Fiber" and (threads > 1 or workload.name in ("skynet", "idle"))
    )
    n = workload.resize(workload.n, scale / 4 if slow else scale)
    if workload.metric == "time":
        return run(program, workload, threads, n)
    if workload.metric == "p99":  # Its schedule fixes its time.
        return Reading({"p99": run(program, workload, threads, n).metrics["p99"]})
    few, many = (run(program, workload, threads, count).metrics["memory"] for count in (1, n + 1))
    return Reading({"each": (many - few) / n, "memory": many})


def crossing_time(probe: Program) -> float:
    return self_timed([*probe.command, CORES[0], CORES[-1]]).metrics["time"]


def cases(workloads: Sequence[Workload], setup: Setup) -> Iterator[Case]:
    probe = setup.programs.weft("bench-crossing")
    for workload in workloads:
        settings = [max(setup.threads)] if workload.name in ONE_SETTING else [*setup.threads]
        crowd = [4 * len(CORES)] if workload.name in CROWDED else []
        for threads in dict.fromkeys(settings + crowd):
            parallel = len(CORES) > 1 and (threads > 1 or workload.offloads)
            yield Case(
                f"{workload.name}/{threads}",
                f"{workload.about}, on {threads} thread{'s' * (threads > 1)}.",
                contenders(setup.programs, workload, threads),
                partial(turn, workload, threads, setup.scale),
                workload.metric,
                workload.notes,
                quick=workload.name in QUICK and threads in settings,
                tools=[probe] * parallel,
                crossing=partial(crossing_time, probe) if parallel else None,
            )


METHOD = (
    "Time for one operation, in a fresh process. A name ends in the number of threads. Erlang, CAF and, where it is "
    "slow, Boost.Fiber do a quarter of the work or less, to keep the run short."
)
actors = Group("actors", METHOD, partial(cases, ACTORS))
savina = Group("savina", f"Workloads after the Savina suite. {METHOD}", partial(cases, SAVINA))
strain = Group("strain", f"Workloads that take away what could flatter weft. {METHOD}", partial(cases, STRAIN))
tasks = Group("tasks", f"{METHOD} For offloaded jobs, the threads are the pool's.", partial(cases, TASKS))
