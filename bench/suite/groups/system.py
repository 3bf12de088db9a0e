"""Files, standard output and child processes beside Node's, and the HTTP client beside Go's and Node's."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..cases import Case, Group, Reading, Setup, parse_timing, size_name
from ..errors import Failure
from ..processes import ON_CLIENT_CORE, ON_SERVER_CORE, output_of, serving
from ..programs import Program
from . import inputs

# An operation, what it is, the sizes of its input, and whether Node has a form that blocks.
OPERATIONS = [
    ("read", "Reading a cached file", [100, 10**6, 10**7], True),
    ("chunks", "Reading a file as a stream", [10**7], False),
    ("lines", "Counting the lines of a file", [10**7], False),
    ("stat", "A file's status", [100], True),
    ("list", "Listing 1,000 names", [0], True),
    ("write", "Writing a new file", [100, 10**6], True),
    ("replace", "Replacing a file, atomically and durably", [100], False),
    ("stream", "Writing 10,000 lines to a file", [0], False),
    ("stdout", "Writing 10,000 lines to a pipe", [0], False),
    ("spawn", "Running echo", [0], True),
    ("spawn16", "Running echo 16 times at once", [0], False),
    ("capture", "Taking the output of cat", [10**7], True),
]
# How the body is read, the path, its size, the requests at a time, and the streams that are open and silent meanwhile.
FETCHES = {
    "small/1": ("whole", "/plaintext", 13, 1, 0),
    "small/64": ("whole", "/plaintext", 13, 64, 0),
    "small/64+idle": ("whole", "/plaintext", 13, 64, 8000),
    "whole/50MiB": ("whole", "/huge", 50 << 20, 1, 0),
    "streamed/small": ("stream", "/plaintext", 13, 64, 0),
    "streamed/chunks": ("stream", "/chunks", 1 << 20, 8, 0),
    "streamed/chunks+idle": ("stream", "/chunks", 1 << 20, 8, 8000),
    "streamed/50MiB": ("stream", "/huge", 50 << 20, 1, 0),
}
# Standard output goes through a pipe to cat, and the report takes its place.
DRAINED = ("bash", "-c", 'set -o pipefail; { "$@" 2>&3 | cat >/dev/null; } 3>&1', "bash")


def system_cases(setup: Setup) -> Iterator[Case]:
    def input_of(operation: str, size: int) -> Path:
        if operation == "list":
            return [setup.file(f"names/file {number}", bytes) for number in range(1000)][0].parent
        path = inputs.file(setup, "log", size)
        Path(f"{path}.copy").touch()
        return path

    def turn(operation: str, size: int, program: Program) -> Reading:
        command = [*DRAINED, *program.command, operation, input_of(operation, size), 0.05 * setup.scale]
        return parse_timing(output_of(command))

    weft, node = setup.programs.weft("bench-system"), setup.programs.node("system.js")
    notes = ["Node's blocking calls stop its loop, as weft's do not, so they are shown and not compared."]
    for operation, about, sizes, blocks in OPERATIONS:
        programs = [weft, node.given("free"), *[node.given("blocking").called("Node, blocking", "variant")] * blocks]
        for size in sizes:
            name = f"{operation}/{size_name(size)}" if size else operation
            yield Case(name, f"{about}.", programs, partial(turn, operation, size), notes=notes * blocks)


def client_cases(setup: Setup) -> Iterator[Case]:
    programs = setup.programs
    ours = programs.weft("bench-http-server")

    def turn(mode: str, path: str, size: int, at_once: int, idle: int, program: Program) -> Reading:
        with serving([*ON_SERVER_CORE, *ours.command, "{port}"]) as server:
            arguments = [mode, f"http://127.0.0.1:{server.port}{path}", at_once, 0.2 * setup.scale, idle]
            count, received, wall, cpu = map(float, output_of([*ON_CLIENT_CORE, *program.command, *arguments]).split())
        if not count or received != count * size:
            raise Failure(f"{count:.0f} requests gave {received:.0f} bytes")
        return Reading({"cpu": cpu * 1e9 / count, "time": wall * 1e9 / count})

    node = programs.node("client.js")
    clients = [programs.weft("bench-client"), programs.peer("Go", "go-client")]
    nodes = [node.given(api).called(f"Node, {api}") for api in ("http", "fetch")]
    for name, fetch in FETCHES.items():
        _, _, size, at_once, idle = fetch
        beside = f", beside {idle:,} idle streams" if idle else ""
        about = f"A GET of {size_name(size)}, {at_once} at a time{beside}."
        yield Case(name, about, clients if idle else clients + nodes, partial(turn, *fetch), "cpu", tools=[ours])


system = Group("system", "The mean time of an operation, after warming up, in the temporary folder.", system_cases)
client = Group("client", "CPU time for a request. The client has one core, and a weft server another.", client_cases)
