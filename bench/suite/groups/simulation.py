"""What it costs to simulate a service."""

from collections.abc import Iterator
from functools import partial

from ..cases import Case, Group, Setup, google_benchmark


def cases(setup: Setup) -> Iterator[Case]:
    weft = setup.programs.weft("bench-simulation")
    for name, about in (
        ("seed/http1", "One seed, over HTTP/1.1."),
        ("seed/http2", "One seed, over HTTP/2."),
        ("seed/lossy", "One seed, over HTTP/1.1 on a link that loses 1% of its packets."),
    ):
        yield Case(name, about, [weft], partial(google_benchmark, name=name, seconds=0.5 * setup.scale))


simulation = Group(
    "simulation",
    "Time for one seed: two hosts with two loops each start, make and serve 100 requests one after another, and stop.",
    cases,
)
