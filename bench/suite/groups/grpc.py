"""gRPC: what a unary call costs a server, and a client."""

from collections.abc import Iterator
from functools import partial

from ..cases import Case, Group, Reading, Setup, size_name
from ..errors import Failure
from ..processes import ON_CLIENT_CORE, ON_SERVER_CORE, Server, output_of, serving
from ..programs import Program
from .serving import Request, flat_out, warm_up

# The size of the message, the connections, and the calls in flight on each.
LOADS = [(100, 8, 32), (100, 64, 1), (2**20, 4, 2)]


def echo_of(size: int) -> bytes:
    """A google.protobuf.BytesValue of that many bytes, behind gRPC's prefix."""
    groups = [size >> shift & 0x7F for shift in range(0, size.bit_length(), 7)]
    message = bytes([0x0A, *(group | 0x80 for group in groups[:-1]), groups[-1]]) + b"x" * size
    return b"\0" + len(message).to_bytes(4, "big") + message


def cases(setup: Setup) -> Iterator[Case]:
    weft = setup.programs.weft("bench-grpc")
    programs = [weft, setup.programs.peer("grpc++", "grpcpp"), setup.programs.peer("Go", "go-grpc")]

    def call(command: list[object], server: Server, size: int, concurrency: int, seconds: float) -> Reading:
        calls, cpu = output_of([*command, "client", server.port, size, concurrency, f"{seconds:f}"]).split()
        if not int(calls):
            raise Failure("it made no call")
        return Reading({"cpu": float(cpu) * 1e9 / int(calls)})

    def server_turn(size: int, request: Request, program: Program) -> Reading:
        with serving([*ON_SERVER_CORE, *program.command, "server", "{port}"]) as server:
            call([*weft.command], server, size, 1, 0.02)  # h2load does not look at a call's status.
            return flat_out(setup, server, request, 2 * warm_up(program, setup.scale), 0.5 * setup.scale)

    def client_turn(size: int, concurrency: int, program: Program) -> Reading:
        with serving([*ON_SERVER_CORE, *weft.command, "server", "{port}"]) as server:
            return call([*ON_CLIENT_CORE, *program.command], server, size, concurrency, 0.4 * setup.scale)

    for size, connections, depth in LOADS:
        name, what = f"{size_name(size)}-{depth}", f"A call that gets its {size_name(size)} back, {depth} at a time"
        headers = ["content-type: application/grpc", "te: trailers"]
        request = Request("/bench.Echo/Echo", headers, echo_of(size), connections, depth, http2=True)
        about = f"{what} on each of {connections} connections, as the server's cost."
        yield Case(f"server-{name}", about, programs, partial(server_turn, size, request), "cpu", tools=[weft])
        about = f"{what}, as the client's cost."
        yield Case(f"client-{name}", about, programs, partial(client_turn, size, depth), "cpu", tools=[weft])


grpc = Group(
    "grpc",
    "CPU time for one unary call in clear text, the kernel's share included. The server has one core and the client "
    "another. h2load calls the servers, and the clients call weft's server. grpc++ uses one completion queue.",
    cases,
)
