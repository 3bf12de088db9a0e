"""How a server is loaded and measured. The groups for HTTP, WebSocket and TCP are made of these."""

import http.client
import os
import re
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .. import stats
from ..cases import Reading, Setup
from ..errors import Failure
from ..processes import ON_CLIENT_CORE, Command, Process, Server, output_of, started
from ..programs import ROOT, Program

ONE_CORE = "The server has one core and the load another, on loopback, and each turn has a fresh server."
CPU_METHOD = f"The server's CPU time for one operation, the kernel's share included. {ONE_CORE}"


@dataclass(frozen=True)
class Request:
    path: str = "/plaintext"
    headers: Sequence[str] = ()
    body: bytes | None = None
    connections: int = 128
    depth: int = 1  # Requests in each write, or streams on each connection.
    tls: bool = False
    http2: bool = False

    def url(self, server: Server) -> str:
        return f"http{'s' * self.tls}://127.0.0.1:{server.port}{self.path}"

    def text(self) -> bytes:
        lines = [f"{'GET' if self.body is None else 'POST'} {self.path} HTTP/1.1", *self.headers]
        if not any(header.lower().startswith("host:") for header in self.headers):
            lines.insert(1, "Host: localhost")
        if self.body is not None:
            lines.append(f"Content-Length: {len(self.body)}")
        return os.fsencode("\r\n".join([*lines, "", ""])) + (self.body or b"")

    def file(self, setup: Setup) -> Path:
        return setup.file(f"request-{zlib.crc32(self.text())}", self.text)


def identity(setup: Setup) -> tuple[Path, Path]:
    cert, key = setup.scratch / "cert.pem", setup.scratch / "key.pem"
    if not cert.exists():
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=bench"
        output_of([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key])
    return cert, key


def answer(setup: Setup, server: Server, request: Request) -> bytes:
    """The body of one response, which must be a 2xx."""
    if request.tls or request.http2:
        curl = ["curl", "--disable", "--silent", "--show-error", "--fail", "--noproxy", "*", "--cacert"]
        version = "--http2-prior-knowledge" if request.http2 else "--http1.1"
        return output_of([*curl, identity(setup)[0], version, request.url(server)]).encode()
    try:
        with server.connect() as client, http.client.HTTPResponse(client) as response:
            client.sendall(request.text())
            response.begin()
            if response.status // 100 != 2:
                raise Failure(f"it answered {request.path} with {response.status} {response.reason}")
            return response.read()
    except (OSError, http.client.HTTPException) as error:
        raise server.failure(f"gave no HTTP response to {request.path} ({error!r})") from None


def warm_up(program: Program, scale: float) -> float:
    """Seconds. Node has a compiler to warm."""
    return scale * (0.5 if program.name.startswith("Node") else 0.05)


def costs(server: Server, load: Callable[[], tuple[float, float]]) -> Reading:
    """`load` returns its operations and its seconds."""
    before = server.cpu_ns()
    count, seconds = load()
    cpu = server.cpu_ns() - before
    if server.popen.poll() is not None:
        raise server.failure("ended under load")
    if not count:
        raise Failure(f"nothing was answered in {seconds:.2f} s")
    return Reading({"cpu": cpu / count, "time": seconds * 1e9 / count, "memory": server.memory("VmHWM")})


def wrk(setup: Setup, server: Server, request: Request, seconds: float) -> tuple[float, float]:
    # wrk's own limit is in whole seconds, and it looks for the signal ten times a second.
    limit = ["timeout", "--foreground", "--preserve-status", "--signal=INT", f"{max(seconds - 0.05, 0.05):f}"]
    load = ["wrk", "-t1", f"-c{request.connections}", "-d1h", "-s", ROOT / "bench/load/wrk.lua", request.url(server)]
    output = output_of([*limit, *ON_CLIENT_CORE, *load, "--", request.file(setup), request.depth])
    count, microseconds, errors = map(int, output.splitlines()[-1].split())
    if errors:
        raise Failure(f"{errors} requests failed under load, and {count} were answered")
    return count, microseconds / 1e6


def h2load(setup: Setup, server: Server, request: Request, seconds: float) -> tuple[float, float]:
    milliseconds = max(round(seconds * 1000), 50)
    load = ["h2load", f"-c{request.connections}", f"-m{request.depth}", f"-D{milliseconds}ms", request.url(server)]
    load += [f"--header={header}" for header in request.headers]
    if body := request.body or b"":
        load.append(f"--data={setup.file(f'body-{zlib.crc32(body)}', lambda: body)}")
    output = output_of([*ON_CLIENT_CORE, *load])
    if "protocol: h2" not in output or " 0 failed, 0 errored" not in output:
        raise Failure(f"requests failed under load:\n{output}")
    return int(re.findall(r"(\d+) succeeded", output)[0]), milliseconds / 1000


def flat_out(setup: Setup, server: Server, request: Request, warm: float, seconds: float) -> Reading:
    load = h2load if request.http2 else wrk
    if warm:
        load(setup, server, request, warm)
    return costs(server, lambda: load(setup, server, request, seconds))


def next_line(load: Process) -> bytes:
    assert load.popen.stdout
    line: bytes = load.popen.stdout.readline()
    if not line:
        raise load.failure("ended early")
    return line


def own_load(server: Server, command: Command) -> Reading:
    """Runs a generator that is built on `warm_up_and_run` of bench/load/socket.hpp."""
    with started([*ON_CLIENT_CORE, *command]) as load:

        def timed() -> tuple[float, float]:
            start = time.monotonic()
            return float(next_line(load)), time.monotonic() - start

        next_line(load)
        return costs(server, timed)


def rate_tool(setup: Setup) -> Program:
    return setup.programs.weft("bench-load-rate")


def latency_metrics(output: str) -> dict[str, float]:
    """Reads what `print` of bench/load/http_load.hpp has written."""
    numbers = output.split()
    latencies, lateness = (sorted(map(float, numbers[column::2])) for column in (0, 1))
    metrics = {name: stats.percentile(latencies, at) for name, at in (("p50", 500), ("p99", 990), ("p999", 999))}
    return metrics | {"late": stats.percentile(lateness, 990)}


def at_rate(setup: Setup, server: Server, request: Request, rate: int, seconds: float, own_core: bool) -> Reading:
    load = [*rate_tool(setup).command, server.port, request.file(setup), rate, request.connections, seconds]
    output = output_of([*ON_CLIENT_CORE, *load, "spin"] if own_core else [*load, "sleep"])
    return Reading(latency_metrics(output) | {"memory": server.memory("VmHWM")})


def idle_memory(server: Server, messages: Sequence[bytes], count: int) -> Reading:
    """The growth for each further connection, once it has sent the messages and had their answers."""
    sizes = []
    with ExitStack() as clients:
        for _ in range(2):
            for _ in range(count):
                client = clients.enter_context(server.connect())
                for message in messages:
                    client.sendall(message)
                    if not client.recv(4096):
                        raise server.failure("closed a connection")
            sizes.append(server.memory("VmRSS"))
    return Reading({"each": (sizes[1] - sizes[0]) / count, "memory": sizes[1]})
