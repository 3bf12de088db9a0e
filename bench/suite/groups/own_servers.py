"""Compares HTTP/1.1 servers with the first: their CPU time flat out, and their latency at a fixed rate."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from ..cases import Case, Reading, Setup
from ..errors import Failure
from ..processes import ON_SERVER_CORE, serving
from ..programs import Program
from .serving import ONE_CORE, Request, answer, at_rate, flat_out, rate_tool

METHOD = f"{ONE_CORE} CPU time and memory include child processes. Latency is timed from when a request was due."
HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[^\r\n\0]*", re.ASCII)


def request_of(path: str, headers: Sequence[str], body: Path | None, connections: int) -> Request:
    if not path.startswith("/"):
        raise Failure(f"the path {path!r} does not start with /")
    for header in headers:
        if not HEADER.fullmatch(header):
            raise Failure(f"the header {header!r} is not one line of the form 'Name: value'")
    target = quote(path, safe="/%?&=:@!$'()*+,;", errors="surrogateescape")
    return Request(target, headers, body.read_bytes() if body else None, connections)


def programs_of(commands: Sequence[str]) -> list[Program]:
    programs = []
    for number, command in enumerate(commands):
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise Failure(f"cannot split {command!r} into words: {error}") from None
        if not words:
            raise Failure("a server's command is empty")
        name = f"{command} ({number + 1})" if commands.count(command) > 1 else command
        # env lets a command start with VARIABLE=value, as in a shell.
        programs.append(Program(name, "peer" if number else "subject", (*ON_SERVER_CORE, "env", *words)))
    return programs


def cases(setup: Setup, commands: Sequence[str], request: Request, rate: int) -> list[Case]:
    def throughput(program: Program) -> Reading:
        with serving(program.command) as server:
            answer(setup, server, request)
            return flat_out(setup, server, request, setup.scale / 2, setup.scale)

    def latency(program: Program) -> Reading:
        with serving(program.command) as server:
            answer(setup, server, request)
            return at_rate(setup, server, request, rate, 2 * setup.scale, own_core=True)

    programs = programs_of(commands)
    about = f"A request for {request.path}, on {request.connections} connections"
    tools = [rate_tool(setup)]
    return [
        Case("servers/flat-out", f"{about}, as fast as they are answered.", programs, throughput, "cpu"),
        Case("servers/latency", f"{about}, {rate:,} times a second.", programs, latency, "p99", tools=tools),
    ]
