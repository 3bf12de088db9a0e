"""Reverse proxies: what it costs to pass a request on, and its response back."""

from collections.abc import Iterator
from functools import partial

from ..cases import Case, Group, Reading, Setup
from ..errors import Failure
from ..processes import ON_CLIENT_CORE, ON_SERVER_CORE, serving
from ..programs import PEERS, Program
from .http import BROWSER, HELLO, MEBIBYTE, ORDER
from .serving import Request, answer, flat_out, warm_up

LOADS = [
    ("small", "A GET of 13 bytes", Request(connections=64), HELLO),
    ("browser", "A GET with a browser's headers", Request(headers=BROWSER, connections=64), HELLO),
    ("post", "A POST of a small order, which is sent back", Request("/echo", body=ORDER, connections=64), ORDER),
    ("download", "A GET of 1 MiB", Request("/large", connections=8), MEBIBYTE),
    ("echo", "A POST of 1 MiB, which is sent back", Request("/echo", body=MEBIBYTE, connections=8), MEBIBYTE),
]


def cases(setup: Setup) -> Iterator[Case]:
    programs = setup.programs
    origin = programs.weft("bench-http-server")
    gateways = [
        programs.weft("weft-gateway").given("--port", "{port}", "--upstream", "http://127.0.0.1:{origin}"),
        programs.peer("nginx", "nginx", PEERS / "nginx/gateway", setup.scratch, "{port}", "{origin}"),
        programs.peer("Go", "go-gateway").given("{port}", "{origin}"),
    ]

    def turn(request: Request, expected: bytes, program: Program) -> Reading:
        with serving([*ON_CLIENT_CORE, *origin.command, "{port}"]) as upstream:
            command = [str(word).replace("{origin}", str(upstream.port)) for word in program.command]
            with serving([*ON_SERVER_CORE, *command]) as server:
                if answer(setup, server, request) != expected:
                    raise Failure(f"its answer to {request.path} is wrong")
                return flat_out(setup, server, request, warm_up(program, setup.scale), 0.5 * setup.scale)

    for name, what, request, expected in LOADS:
        about = f"{what}, on {request.connections} connections."
        yield Case(name, about, gateways, partial(turn, request, expected), "cpu", tools=[origin])


gateway = Group(
    "gateway",
    "The proxy's CPU time for one request, the kernel's share included. The proxy has one core. The load and the "
    "upstream, which is weft's server, share another. Every proxy keeps its connections to the upstream, and adds "
    "the three X-Forwarded headers.",
    cases,
)
