"""The PostgreSQL and Redis clients, beside the libraries that they are built on."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ..cases import Case, Group, Reading, Setup, self_timed
from ..errors import Failure
from ..processes import ON_CLIENT_CORE, ON_SERVER_CORE, serving, started
from ..programs import Program
from .serving import Request, answer, flat_out

SUM = (
    "Each floor is a sum: the same request to weft with no database, and libpq by hand, which pipelines the queries of "
    "128 requests on one connection with a sync for each request. Corked, it also collects them into full packets."
)


@contextmanager
def database(program: Program) -> Iterator[str]:
    """Gives the URL of a fresh server."""
    with started([*ON_CLIENT_CORE, program.command[0], "server"]) as server:
        assert server.popen.stdout
        if not (url := server.popen.stdout.readline().decode().strip()):
            raise server.failure("started no database")
        try:
            yield url
        finally:
            server.popen.terminate()
            server.finish()


def cases(setup: Setup) -> Iterator[Case]:
    def requests(queries: int, program: Program) -> Reading:
        binary, mode = program.command
        request = Request(f"/{'queries' if mode == 'http' else 'plain'}/{queries}")
        with database(program) as url:
            with serving([*ON_SERVER_CORE, binary, "http", url, "{port}"]) as server:
                if answer(setup, server, request) != str(queries).encode():
                    raise Failure(f"its answer to {request.path} is wrong")
                cpu = flat_out(setup, server, request, 0.5 * setup.scale, setup.scale).metrics["cpu"]
            if mode != "http":
                count = math.ceil(30_000 * setup.scale / queries)
                cpu += self_timed([*ON_SERVER_CORE, binary, mode, url, queries, count]).metrics["time"]
        return Reading({"cpu": cpu})

    postgres = setup.programs.weft("bench-postgres")
    floors = [postgres.given("bare").called("libpq", "floor"), postgres.given("corked").called("libpq, corked", "floor")]
    for queries in (1, 20):
        about = "An HTTP request that reads this many rows by their keys, a query for each, on 128 connections."
        programs = [postgres.given("http"), *floors]
        yield Case(f"postgres/{queries}", about, programs, partial(requests, queries), "cpu", notes=[SUM])

    def commands(program: Program) -> Reading:
        with database(program) as url:
            reading = self_timed([*ON_SERVER_CORE, *program.command, url, math.ceil(1_000_000 * setup.scale)])
        return Reading({"cpu": reading.metrics["time"]})

    redis = setup.programs.weft("bench-redis")
    programs = [redis.given("weft"), redis.given("bare").called("hiredis", "floor")]
    yield Case("redis/get", "A GET from one of 100 tasks; hiredis pipelines 100 by hand.", programs, commands, "cpu")


databases = Group(
    "databases",
    "The client's CPU time for one operation, the kernel's share included. The client has one core. The database, with "
    "its stock settings, and the load share another, on loopback.",
    cases,
)
