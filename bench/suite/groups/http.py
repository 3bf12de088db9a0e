"""HTTP servers: their cost flat out, their latency at a fixed rate, and their memory."""

import json
import math
import os
import re
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..cases import Case, Group, Reading, Setup, size_name
from ..errors import Failure
from ..processes import CORES, ON_SERVER_CORE, Server, serving
from ..programs import PEERS, Program
from . import inputs
from .serving import CPU_METHOD, Request, answer, at_rate, flat_out, identity, idle_memory, rate_tool, warm_up

BROWSER = (
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Language: en-US,en;q=0.5",
    "Accept-Encoding: gzip, deflate, br",
    "Cookie: session=0123456789abcdef0123456789abcdef; theme=dark",
    "Connection: keep-alive",
)
ITEMS = [{"name": f"item number {i}", "count": i, "price": i + 0.25} for i in range(10)]
ORDER = json.dumps({"id": 1234567, "customer": "Ada Lovelace", "items": ITEMS}, separators=(",", ":")).encode()
HELLO = b"Hello, World!"
MEBIBYTE = b"x" * 2**20
FILE_SIZES = (2**10, 2**15, 2**20)

ALL = ("weft", "hyper", "h2o", "Go", "Node")
FASTEST = ("weft", "hyper", "h2o")
ROUTED = ("weft", "hyper", "Go", "Node")
FLOORS = ("weft, epoll", "floor", "floor, epoll")

FLOOR = "The floor parses nothing, and sends a fixed reply for each empty line."
IN_LINE = "hyper has no router and no filters, so their work is written in line."
HANDSHAKES = "With TLS, a turn includes the handshake of each connection."
TURNS = "h2o, Go and Node do not gather their responses to pipelined requests. hyper is told to."
LONGER = "This is file-1MiB for ten times as long, because a server's cost can change as its connections go on."
FILE_SERVERS = "Node's file server is a minimal one, with no ranges or validators."


def servers(setup: Setup, names: Sequence[str]) -> list[Program]:
    programs = setup.programs
    weft, floor = programs.weft("bench-http-server"), programs.weft("bench-http-floor")
    everyone = [
        weft,
        weft.on_epoll(),
        floor.called("floor", "floor").given("io_uring"),
        floor.called("floor, epoll", "floor").given("epoll"),
        programs.peer("hyper", "rust-server"),
        programs.peer("h2o", "h2o"),
        programs.peer("nginx", "nginx", PEERS / "nginx/files", setup.scratch),
        programs.peer("Go", "go-server"),
        programs.node("server.js"),
    ]
    return [program.given("{port}") for program in everyone if program.name in names]


def site(setup: Setup) -> Path:
    for size in FILE_SIZES:
        path = setup.file(f"site/{size}.txt", lambda: b"x" * size)
        os.utime(path, (time.time() - 3600,) * 2)  # A site is older than its requests.
    return path.parent


@dataclass(frozen=True)
class Load:
    name: str
    about: str
    request: Request
    answer: bytes = HELLO
    servers: Sequence[str] = ALL
    notes: Sequence[str] = ()
    seconds: float = 0.3

    def pipelined(self, servers: Sequence[str]) -> "Load":
        about, request = f"{self.about}, 16 in each write", replace(self.request, depth=16)
        return Load(f"{self.name}-16", about, request, self.answer, servers, [*self.notes, TURNS])

    def turn(self, setup: Setup, program: Program) -> Reading:
        request = self.request
        hints = ["HTTP2=1"] if request.http2 else ["PIPELINED=1"] if request.depth > 1 else []
        hints += [f"FILES={site(setup)}"] if request.path.startswith("/files") else []
        arguments = identity(setup) if request.tls else ()
        with serving([*ON_SERVER_CORE, "env", *hints, *program.command, *arguments]) as server:
            if answer(setup, server, request) != self.answer:
                raise Failure(f"its answer to {request.path} is wrong")
            return flat_out(setup, server, request, warm_up(program, setup.scale), self.seconds * setup.scale)


PLAIN = Load("plaintext", "A GET of 13 bytes", Request(), servers=ALL + FLOORS, notes=[FLOOR], seconds=0.5)
HEADERS = Load("browser", "A GET with a browser's headers", Request(headers=BROWSER), servers=(*FASTEST, "floor"))
JSON = Load("json", "A POST of an order of ten items, parsed into structs and written back",
            Request("/json", ["Content-Type: application/json"], ORDER), ORDER, ROUTED)
FILTERS = Load("filters", "A route with two parameters, behind three filters",
               Request("/users/35/posts/7", ["Authorization: Bearer secret"]), b"ada 42", ROUTED, [IN_LINE])
TLS = Load("tls", "A GET of 13 bytes over TLS", Request(tls=True, connections=16), notes=[HANDSHAKES], seconds=0.5)
LARGE = Request("/large", connections=8)
H2 = Request(http2=True, connections=8, depth=32)
LOADS = [
    PLAIN,
    PLAIN.pipelined(ALL + FLOORS),
    HEADERS,
    HEADERS.pipelined((*FASTEST, "floor")),
    Load("crowd", "A GET of 13 bytes", Request(connections=4000), servers=(*FASTEST, "floor"), seconds=1),
    JSON,
    JSON.pipelined(("weft", "hyper")),
    FILTERS,
    FILTERS.pipelined(("weft", "hyper")),
    Load("download", "A GET of 1 MiB", LARGE, MEBIBYTE),
    Load("echo", "A POST of 1 MiB, which is sent back", Request("/echo", body=MEBIBYTE, connections=8), MEBIBYTE),
    TLS,
    TLS.pipelined(FASTEST),
    Load("tls-download", "A GET of 1 MiB over TLS", replace(LARGE, tls=True), MEBIBYTE, FASTEST, [HANDSHAKES]),
    Load("h2", "A GET of 13 bytes over HTTP/2, 32 at a time", H2, servers=FASTEST),
    Load("h2-tls", "A GET of 13 bytes over HTTP/2 and TLS, 32 at a time", replace(H2, tls=True), notes=[HANDSHAKES]),
    Load("h2-download", "A GET of 1 MiB over HTTP/2", replace(LARGE, http2=True, depth=2), MEBIBYTE, FASTEST),
    *(
        Load(f"file-{size_name(size)}", "A static file", Request(f"/files/{size}.txt", connections=32), b"x" * size,
             ("weft", "h2o", "nginx", "Go", "Node"), [FILE_SERVERS])
        for size in FILE_SIZES
    ),
    Load("file-1MiB-long", "A static file, for three seconds", Request(f"/files/{2**20}.txt", connections=32), MEBIBYTE,
         ("weft", "h2o", "nginx", "Go"), [LONGER], seconds=3),
]
QUICK = {"plaintext", "plaintext-16", "json", "h2"}


def cost_cases(setup: Setup) -> Iterator[Case]:
    def idle(program: Program) -> Reading:
        with serving([*ON_SERVER_CORE, *program.command]) as server:
            return idle_memory(server, [Request().text()], max(1000, math.ceil(2000 * setup.scale)))

    for load in LOADS:
        about = f"{load.about}, on {load.request.connections:,} connections."
        programs = servers(setup, load.servers)
        yield Case(load.name, about, programs, partial(load.turn, setup), "cpu", load.notes, load.name in QUICK)
    yield Case("idle", "The memory of an idle keep-alive connection.", servers(setup, (*FASTEST, "Go")), idle, "each")


def upload_until(stop: threading.Event, server: Server, request: Path) -> int:
    """Returns how many were answered. It copies no bodies, to leave the cores to the server."""
    count = 0
    room = bytearray(request.stat().st_size)
    with server.connect() as client, request.open("rb") as file:
        while not stop.is_set():
            client.sendfile(file, 0)
            head, _, start = client.recv(4096).partition(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 200"):
                raise Failure(f"it answered an upload with {head!r}")
            left = int(re.findall(rb"(?i)content-length: (\d+)", head)[0]) - len(start)
            while left:
                if not (size := client.recv_into(room, left, socket.MSG_TRUNC)):
                    raise Failure("its answer to an upload was cut short")
                left -= size
            count += 1
    return count


def latency_cases(setup: Setup) -> Iterator[Case]:
    request = Request(connections=64)

    def steady(program: Program) -> Reading:
        with serving([*ON_SERVER_CORE, *program.command]) as server:
            flat_out(setup, server, request, 0, warm_up(program, setup.scale))
            return at_rate(setup, server, request, 10_000, setup.scale, own_core=True)

    def saturated(program: Program) -> Reading:
        upload = Request("/gzip", body=inputs.content("text", 8 * 10**6)).file(setup)
        stop, count = threading.Event(), 2 * len(CORES)
        with serving(program.command) as server, ThreadPoolExecutor(count) as pool:
            start = time.monotonic()
            uploaders = [pool.submit(upload_until, stop, server, upload) for _ in range(count)]
            try:
                reading = at_rate(setup, server, request, 1000, 2 * setup.scale, own_core=False)
            finally:
                stop.set()
            uploads = sum(uploader.result() for uploader in uploaders)
            return Reading(reading.metrics | {"job": (time.monotonic() - start) * 1e9 / uploads})

    tools = [rate_tool(setup)]
    about = "A GET of 13 bytes, 10,000 times a second, with one core for the server."
    yield Case("steady", about, servers(setup, ALL), steady, "p99", quick=True, tools=tools)
    about = "A GET of 13 bytes, 1,000 times a second, while requests to gzip 8 MB keep every core busy."
    notes = [
        "In saturated, the generator shares the cores with the server, and its own waits for one are part of the "
        "latency. weft compresses with libdeflate and Go with its standard library, both at level 6."
    ]
    yield Case("saturated", about, servers(setup, ("weft", "Go")), saturated, "p99", notes, tools=tools)


costs = Group("http", CPU_METHOD, cost_cases)
latency = Group(
    "latency",
    "Requests leave at a fixed rate on 64 connections, and each is timed from when it was due until the kernel has "
    "its response. The cases are judged by p99.",
    latency_cases,
)
