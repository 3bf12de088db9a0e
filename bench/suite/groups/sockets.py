"""WebSocket and TCP servers."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from ..cases import Case, Group, Reading, Setup, size_name
from ..processes import ON_SERVER_CORE, serving
from ..programs import PEERS, Program
from .serving import CPU_METHOD, Request, idle_memory, own_load, warm_up

UPGRADE = (
    "Upgrade: websocket",
    "Connection: Upgrade",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
)
FRAME = b"\x81\xc0\0\0\0\0" + b"x" * 64
UNGATHERED = (
    "Beast and ws send each message with a system call of its own, and weft gathers those for one socket. So does "
    "uWebSockets, which Debian does not package."
)
# The route, sockets, kind, size, and messages in each write.
MESSAGES = [
    ("echo", 64, "text", 64, 1),
    ("echo", 64, "text", 64, 16),
    ("echo", 64, "text", 2**14, 1),
    ("echo", 4, "binary", 2**20, 1),
    ("broadcast", 200, "text", 64, 1),
    ("broadcast", 200, "text", 64, 16),
    ("broadcast", 200, "text", 2**14, 1),
]
# The size of a message, and connections.
ECHOES = [(100, 1), (100, 128), (2**12, 128), (2**14, 128), (2**16, 16), (2**20, 1), (2**20, 16)]


def turn(setup: Setup, tool: Program, arguments: Sequence[object], program: Program) -> Reading:
    with serving([*ON_SERVER_CORE, *program.command, "{port}"]) as server:
        times = [warm_up(program, setup.scale), 0.25 * setup.scale]
        return own_load(server, [*tool.command, server.port, *arguments, *times])


def websocket_cases(setup: Setup) -> Iterator[Case]:
    def idle(program: Program) -> Reading:
        with serving([*ON_SERVER_CORE, *program.command, "{port}"]) as server:
            messages = [Request("/ws/echo", UPGRADE).text(), FRAME]
            return idle_memory(server, messages, max(1000, math.ceil(2000 * setup.scale)))

    programs = setup.programs
    node = ["env", f"NODE_PATH={programs.peers}/ws/node_modules", "node", PEERS / "node/websocket.js"]
    peers = [programs.peer("Boost.Beast", "beast"), programs.peer("Node's ws", "ws", *node)]
    servers = [programs.weft("bench-http-server"), *peers]
    tool = programs.weft("bench-load-websocket")
    for arguments in MESSAGES:
        route, sockets, kind, size, batch = arguments
        name = f"{route}-{size_name(size)}" + (f"-{batch}" if batch > 1 else "")
        about = f"A {kind} message delivered, among {sockets} sockets, with {batch} in each write."
        load = partial(turn, setup, tool, arguments)
        yield Case(name, about, servers, load, "cpu", [UNGATHERED], name == "echo-64B", tools=[tool])
    yield Case("idle", "The memory of an idle socket.", servers, idle, "each")


def echo_cases(setup: Setup) -> Iterator[Case]:
    programs = setup.programs
    weft, tool = programs.weft("bench-echo"), programs.weft("bench-load-echo")
    servers = [weft, weft.on_epoll(), programs.peer("libuv", "libuv-echo"), programs.peer("Tokio", "rust-echo")]
    for size, connections in ECHOES:
        about = f"A message there and back, with one under way on each of the connections: {connections}."
        load = partial(turn, setup, tool, (size, connections))
        quick = (size, connections) == (100, 128)
        yield Case(f"{size_name(size)}/{connections}", about, servers, load, "cpu", (), quick, tools=[tool])


websocket = Group("websocket", f"{CPU_METHOD} A name that ends in 16 has that many in each write.", websocket_cases)
echo = Group("tcp", f"An echo server. A name has the message's size and the connections. {CPU_METHOD}", echo_cases)
