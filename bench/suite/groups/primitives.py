"""The groups whose own half is written on Google Benchmark: sync, streams, parallel algorithms and the core."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from ..cases import Case, Group, Reading, Setup, google_benchmark, self_timed, size_name
from ..programs import Program

SECONDS = 0.04

# What an operation is, and how many of the two peers have it: Tokio, then Boost.Fiber.
SYNC = {
    "stream": ("An item of 8 bytes through a channel of 127", 2),
    "stream_256_bytes": ("An item of 256 bytes through a channel of 127", 2),
    "fan_in": ("An item from one of four senders", 2),
    "ping_pong": ("A round trip over two channels of 1", 2),
    "mutex": ("A lock and an unlock, by one of two tasks", 2),
    "mutex_queue": ("A lock, a yield and an unlock, by one of eight tasks", 2),
    "select": ("An item from either of two channels", 1),
    "select_timeout": ("An item from either of two channels, with a time limit", 1),
    "read_lock": ("A shared lock and its release", 1),
    "semaphore": ("A permit and its release", 1),
    "semaphore_queue": ("One of two permits, held across a yield, among eight tasks", 1),
    "pool": ("A lease and its return", 0),
    "loop_local": ("A use of a LoopLocal", 0),
}
STEALING = "On two threads the tasks are dealt out over both, but Tokio's stealing runtime may keep them on one core."

MILLION = [10**6]
STREAMS = {
    "chain": [10, 10**6], "erased_chain": MILLION, "hop": [10, 10**6], "create": MILLION, "range_for": MILLION,
    "subscriber": [10, 10**6], "buffer": MILLION, "concat_map": MILLION, "flat_map": MILLION, "merge": MILLION,
    "zip": MILLION, "group_by": MILLION, "share": MILLION, "timeout": [10**5], "map_parallel": [10**4],
}
IN_NODE = ("chain", "create", "subscriber", "range_for")
JARS = "/usr/share/java/rxjava.jar:/usr/share/java/reactive-streams.jar"
BOXING = "RxJava boxes each item, and its figure in a round is the best of five passes, for its compiler's sake."

LINES = {
    "parse_lines": "One line of a flow, whose numbers map_parallel parses and adds up",
    "scan_lines": "One line of a flow, whose commas map_parallel counts",
}

CORE = {
    "spawn_and_join/1": "Spawning one task, and joining it at once",
    "spawn_in_scope/1000": "A task in a scope",
    "task_queue_job": "A job in a TaskQueue",
    "promise": "Making, settling and reading a promise",
    "next_tick": "A next_tick callback",
    "timer_rearm/1000": "Cancelling a timer and arming another, among 1,000",
    "timer_rearm/100000": "The same, among 100,000",
    "with_timeout": "with_timeout around a call that does not wait",
    "clock_read": "Reading the clock, which is part of arming a timer",
    "generator_next": "A generator's next value",
    "generator_of_one": "Making and draining a generator of one value",
    "cancel_parked_task": "Spawning, parking, cancelling and joining a task, which throws one exception",
}
WRITES = (64, 2**14, 2**20)
# The name of each, the stem of its benchmarks, their argument, and what an operation is.
SOCKETS = [
    *((f"round-trip/{count}", "round_trip", f"/{count}", "64 bytes there and back") for count in (1, 64)),
    *((f"write/{size_name(size)}", "one_way", f"/{size}", "A write in a stream of them") for size in WRITES),
    ("tls-handshake", "tls_handshake", "", "A connection and its handshake"),
    *((f"tls-write/{size_name(size)}", "tls_one_way", f"/{size}", "A write over TLS") for size in WRITES),
    ("udp", "udp", "", "A datagram"),
]


def by_name(setup: Setup, names: dict[str, str], program: Program) -> Reading:
    """`names` has the benchmark of each program."""
    return google_benchmark(program, names[program.name], SECONDS * setup.scale)


def sync_cases(setup: Setup) -> Iterator[Case]:
    weft, tokio = setup.programs.weft("bench-sync"), setup.programs.peer("Tokio", "rust-sync")

    def turn(name: str, threads: int, program: Program) -> Reading:
        if program.recipe:
            stage = "one" if threads == 1 else "dealt" if program is tokio else "stolen"
            return self_timed([*program.command, name, stage, SECONDS * setup.scale])
        kit = "weft" if program is weft else "boost_fiber"
        return google_benchmark(program, f"{kit}/{name}/{threads}", SECONDS * setup.scale)

    for (name, (about, peers)), threads in product(SYNC.items(), (1, 2)):
        programs = [weft, *[tokio, weft.called("Boost.Fiber", "peer")][:peers]]
        programs += [tokio.called("Tokio, stealing")] if peers and threads == 2 else []
        notes = [STEALING] * (threads == 2)
        quick = name == "stream"
        yield Case(f"{name}/{threads}", f"{about}.", programs, partial(turn, name, threads), "time", notes, quick)
    for name, about in (("two_atomics/1", "Two atomic exchanges"), ("round_trip/2", "A cache line's round trip")):
        floor = partial(by_name, setup, {"floor": f"floor/{name}"})
        yield Case(name, f"{about}, for scale.", [weft.called("floor", "floor")], floor)


def stream_cases(setup: Setup) -> Iterator[Case]:
    def turn(name: str, count: int, program: Program) -> Reading:
        if program.target:
            return google_benchmark(program, f"{name}/{count}", SECONDS * setup.scale)
        return self_timed([*program.command, name, count, 2 * SECONDS * setup.scale], count)

    programs = setup.programs
    java = programs.peer("RxJava", "rxjava", "java", "-cp", f"{JARS}:{programs.peers}/rxjava", "Streams")
    for name, counts in STREAMS.items():
        contenders = [programs.weft("bench-streams"), java, *[programs.node("streams.js")] * (name in IN_NODE)]
        for count in counts:
            about = f"One item of {count:,}, with its share of putting the flow together."
            quick = name in ("chain", "hop") and count > 10
            yield Case(f"{name}/{count}", about, contenders, partial(turn, name, count), "time", [BOXING], quick)


def parallel_cases(setup: Setup) -> Iterator[Case]:
    weft = setup.programs.weft("bench-parallel")
    programs = [weft, weft.called("oneTBB", "floor"), weft.called("one thread", "variant")]
    for algorithm, size in product(("for", "reduce", "squares", "sort"), (1000, 100_000, 10**6)):
        kinds = zip(programs, ("weft", "tbb", "serial"))
        names = {program.name: f"{algorithm}/{kind}/{size}" for program, kind in kinds}
        yield Case(f"{algorithm}/{size}", f"One call on {size:,} doubles.", programs, partial(by_name, setup, names))
    flows = setup.programs.weft("bench-streams")
    for name, about in LINES.items():
        names = {flows.name: f"{name}/weft/{10**6}", "one thread": f"{name}/serial/{10**6}"}
        yield Case(name, f"{about}.", [flows, flows.called("one thread", "variant")], partial(by_name, setup, names))


def core_cases(setup: Setup) -> Iterator[Case]:
    for name, about in CORE.items():
        yield Case(name, f"{about}.", [setup.programs.weft("bench-core")], partial(by_name, setup, {"weft": name}))


def socket_cases(setup: Setup) -> Iterator[Case]:
    weft = setup.programs.weft("bench-io")
    for name, stem, argument, about in SOCKETS:
        names = {side: f"{stem}_{side}{argument}" for side in ("weft", "floor")}
        yield Case(name, f"{about}.", [weft, weft.called("floor", "floor")], partial(by_name, setup, names))


sync = Group("sync", "Time for one operation. A name ends in the number of threads.", sync_cases)
streams = Group("streams", "Time for one item of the source. A name ends in the number of items.", stream_cases)
parallel = Group(
    "parallel",
    "Time for one call from a loop. The floor is oneTBB, called directly. reduce is a plain sum, and squares a sum "
    "with a function. The cases on lines give the time for one line through map_parallel, or on one thread through "
    "map.",
    parallel_cases,
)
core = Group("core", "Time for one operation on one loop, in a steady state.", core_cases)
sockets = Group(
    "sockets",
    "Time for one operation, with both ends on one loop. The floor is plain system calls, or OpenSSL on its own "
    "sockets, on one thread and in an order that never has to wait. It does not gather small writes, as weft does.",
    socket_cases,
)
