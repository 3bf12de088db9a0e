"""A whole service, from HTTP through sharded actors to JSON, which bench/http/service.cpp defines."""

import math
from collections.abc import Iterator
from functools import partial

from ..cases import Case, Group, Reading, Setup
from ..processes import CORES, ON_CLIENT_CORE, serving, started
from ..programs import Program
from .serving import costs, latency_metrics, next_line

KEYS = 20_000
CONNECTIONS = 64
LOADS = {"flat-out": 1, "load-70": 0.7, "load-10": 0.1}

METHOD = (
    f"A store of {KEYS:,} profiles in 64 actors, behind HTTP/1.1 on {CONNECTIONS} connections. Four requests in five "
    "read a profile as JSON, the fifth writes one, and every answer is checked. A name has the load, the server's "
    "cores, and what is measured: the server's CPU time for a request, the 99th percentile of latency, or the time "
    "between answers. In load-70 and load-10, requests leave at that percentage of the rate that the same server has "
    "just reached flat out, and each is timed from when it was due."
)
OWN_RATE = "Each server's load is a share of its own throughput, so a faster server is given more requests."
SHARED = (
    "The load takes about as much CPU as the fastest server, so it can limit throughput. When the server has every "
    "core, the load shares them, and its own waits for one are part of the latency."
)
BY_HAND = (
    "hyper has no router, so the path is matched in line. The peers' shards are tasks or goroutines with a channel."
)


def turn(setup: Setup, tool: Program, share: float, cores: int, program: Program) -> Reading:
    on_cores = ("taskset", "-c", ",".join(map(str, CORES[:cores])))
    own_core = cores < len(CORES)
    with serving([*on_cores, *program.command, "{port}"]) as server:
        sizes = [math.ceil(KEYS * min(setup.scale, 1)), CONNECTIONS, share, 0.2 * setup.scale, 0.8 * setup.scale]
        command = [*tool.command, server.port, *sizes]
        with started([*ON_CLIENT_CORE, *command, "spin"] if own_core else [*command, "sleep"]) as load:

            def timed() -> tuple[float, float]:
                count, seconds = map(float, next_line(load).split())
                return count, seconds

            next_line(load)
            return Reading(costs(server, timed).metrics | latency_metrics(load.finish().decode()))


def cases(setup: Setup) -> Iterator[Case]:
    programs = setup.programs
    tool = programs.weft("bench-load-service")
    peers = [programs.peer("hyper", "rust-service"), programs.peer("Go", "go-service")]
    servers = [programs.weft("bench-service"), *peers]
    for cores in dict.fromkeys(min(threads, len(CORES)) for threads in setup.threads):
        for name, share in LOADS.items():
            pace = "flat out" if share == 1 else f"at {share:.0%} of the server's throughput"
            yield Case(
                f"{name}/{cores}",
                f"A read or a write of a profile, {pace}, on {cores} core{'s' * (cores > 1)}.",
                servers,
                partial(turn, setup, tool, share, cores),
                "cpu",
                [BY_HAND, SHARED, *[OWN_RATE] * (share < 1)],
                quick=share == 1,
                also=["p99", *["time"] * (share == 1)],
                tools=[tool],
            )


service = Group("service", METHOD, cases)
