"""The other end of the interoperability cases, on gRPC's own library.

peer.py server: prints its port, and serves until its input ends.
peer.py client PORT: runs every case against that server.
"""

import queue
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from google.protobuf.empty_pb2 import Empty
from grpc import StatusCode

with tempfile.TemporaryDirectory() as generated:
    protos = Path(__file__).parent / "protos"
    subprocess.run(["protoc", f"-I{protos}", f"--python_out={generated}", *protos.glob("*.proto")], check=True)
    sys.path.insert(0, generated)
    import health_pb2 as health
    import interop_pb2 as pb

SERVICE = "grpc.testing.TestService"
METHODS = {
    "EmptyCall": ("unary_unary", Empty, Empty),
    "UnaryCall": ("unary_unary", pb.SimpleRequest, pb.Chunk),
    "StreamingOutputCall": ("unary_stream", pb.StreamingRequest, pb.Chunk),
    "StreamingInputCall": ("stream_unary", pb.Chunk, pb.Total),
    "FullDuplexCall": ("stream_stream", pb.StreamingRequest, pb.Chunk),
}
INITIAL, TRAILING = "x-grpc-test-echo-initial", "x-grpc-test-echo-trailing-bin"
REQUEST_SIZES, RESPONSE_SIZES = [27182, 8, 1828, 45904], [31415, 9, 2653, 58979]


def chunk(size):
    return pb.Chunk(payload=pb.Payload(body=bytes(size)))


def streaming(*sizes, **more):
    return pb.StreamingRequest(response_parameters=[pb.ResponseParameters(size=size) for size in sizes], **more)


class Service:
    @staticmethod
    def begin(context):
        metadata = dict(context.invocation_metadata())
        if "x-compress" in metadata:
            context.set_compression(grpc.Compression.Gzip)
        if INITIAL in metadata:
            context.send_initial_metadata([(INITIAL, metadata[INITIAL])])
        trailers = [(TRAILING, metadata[TRAILING])] if TRAILING in metadata else []
        context.set_trailing_metadata([*trailers, ("x-seconds-left", str(int(min(context.time_remaining(), 10**6))))])

    @staticmethod
    def check(request, context):
        if status := request.response_status.code:
            context.abort(next(code for code in StatusCode if code.value[0] == status), request.response_status.message)

    def EmptyCall(self, request, context):
        return Empty()

    def UnaryCall(self, request, context):
        self.begin(context)
        self.check(request, context)
        return chunk(request.response_size)

    def StreamingOutputCall(self, request, context):
        return self.FullDuplexCall([request], context)

    def StreamingInputCall(self, requests, context):
        return pb.Total(aggregated_payload_size=sum(len(request.payload.body) for request in requests))

    def FullDuplexCall(self, requests, context):
        self.begin(context)
        for request in requests:
            self.check(request, context)
            for response in request.response_parameters:
                time.sleep(response.interval_us / 1e6)
                yield chunk(response.size)


def serve():
    handlers = {
        name: getattr(grpc, f"{kind}_rpc_method_handler")(
            getattr(Service(), name), request.FromString, response.SerializeToString)
        for name, (kind, request, response) in METHODS.items()
    }
    server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler(SERVICE, handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(0)


def equal(actual, expected):
    if actual != expected:
        raise AssertionError(f"{actual!r:.300} is not {expected!r:.300}")


def fails(code, call, details=None):
    try:
        call()
    except grpc.RpcError as error:
        equal((error.code(), error.details() if details else None), (code, details))
        return error
    raise AssertionError(f"the call did not fail with {code}")


class Cases:
    def __init__(self, channel):
        self.channel = channel
        self.empty, self.unary, self.output, self.input, self.duplex = (
            self.method(f"/{SERVICE}/{name}", *rest) for name, rest in METHODS.items())

    def method(self, path, kind="unary_unary", request=Empty, response=Empty):
        return getattr(self.channel, kind)(path, request.SerializeToString, response.FromString)

    def case_empty_unary(self):
        equal(self.empty(Empty()), Empty())

    def case_large_unary(self, **options):
        equal(self.unary(pb.SimpleRequest(response_size=314159, payload=chunk(271828).payload), **options), chunk(314159))

    def case_client_streaming(self, **options):
        equal(self.input(map(chunk, REQUEST_SIZES), **options).aggregated_payload_size, 74922)

    def case_client_compressed(self):
        for compression in grpc.Compression.Gzip, grpc.Compression.Deflate:
            self.case_large_unary(compression=compression)
            self.case_client_streaming(compression=compression)

    def case_server_streaming(self):
        equal(list(self.output(streaming(*RESPONSE_SIZES))), list(map(chunk, RESPONSE_SIZES)))

    def case_ping_pong(self):
        requests = queue.Queue()
        responses = self.duplex(iter(requests.get, None))
        for sent, size in zip(REQUEST_SIZES, RESPONSE_SIZES):
            requests.put(streaming(size, payload=chunk(sent).payload))
            equal(next(responses), chunk(size))
        requests.put(None)
        equal(list(responses), [])

    def case_empty_stream(self):
        equal(list(self.duplex(iter([]))), [])

    def case_custom_metadata(self):
        metadata = [(INITIAL, "test_initial_metadata_value"), (TRAILING, b"\xab\xab\xab\x00")]
        stream = self.duplex(iter([streaming(314159)]), metadata=metadata)
        equal(list(stream), [chunk(314159)])
        unary = self.unary.with_call(pb.SimpleRequest(response_size=314159), metadata=metadata)[1]
        failing = pb.SimpleRequest(response_status=pb.EchoStatus(code=5))
        for call in stream, unary, fails(StatusCode.NOT_FOUND, lambda: self.unary(failing, metadata=metadata)):
            equal(dict(call.initial_metadata())[INITIAL], metadata[0][1])
            equal(dict(call.trailing_metadata())[TRAILING], metadata[1][1])

    def case_metadata_between_spaces(self):
        call = self.unary.with_call(pb.SimpleRequest(), metadata=[(INITIAL, " a value ")])[1]
        equal(dict(call.initial_metadata())[INITIAL], "a value")

    def case_status_code_and_message(self):
        for text in "test status message", "\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈\t\n", " 5%41+ ":
            status = pb.EchoStatus(code=2, message=text)
            fails(StatusCode.UNKNOWN, lambda: self.unary(pb.SimpleRequest(response_status=status)), text)
            fails(StatusCode.UNKNOWN, lambda: list(self.duplex(iter([streaming(response_status=status)]))), text)

    def case_long_status_message(self):
        request = pb.SimpleRequest(response_status=pb.EchoStatus(code=5, message="☺" * 10000))
        fails(StatusCode.NOT_FOUND, lambda: self.unary(request), "☺" * 666)

    def case_unimplemented(self):
        for path in f"/{SERVICE}/UnimplementedCall", "/grpc.testing.UnimplementedService/UnimplementedCall":
            fails(StatusCode.UNIMPLEMENTED, lambda: self.method(path)(Empty()))

    def case_cancel_after_begin(self):
        requests = queue.Queue()
        future = self.input.future(iter(requests.get, None))
        future.cancel()
        equal(future.code(), StatusCode.CANCELLED)
        requests.put(None)

    def case_cancel_after_first_response(self):
        requests = queue.Queue()
        responses = self.duplex(iter(requests.get, None))
        requests.put(streaming(31415))
        equal(next(responses), chunk(31415))
        responses.cancel()
        fails(StatusCode.CANCELLED, lambda: next(responses))
        requests.put(None)

    def case_timeout_on_sleeping_server(self):
        requests = queue.Queue()
        requests.put(streaming(payload=chunk(27182).payload))
        fails(StatusCode.DEADLINE_EXCEEDED, lambda: list(self.duplex(iter(requests.get, None), timeout=0.05)))
        requests.put(None)

    def case_message_limit(self):
        large = chunk(2**22)
        for options in {}, {"compression": grpc.Compression.Gzip}:
            fails(StatusCode.RESOURCE_EXHAUSTED, lambda: self.unary(pb.SimpleRequest(payload=large.payload), **options))
            fails(StatusCode.RESOURCE_EXHAUSTED, lambda: self.input(iter([large]), **options))

    def case_stream_past_the_body_limit(self):
        equal(self.input(iter([chunk(3 * 2**20)] * 7)).aggregated_payload_size, 21 * 2**20)

    def case_concurrent_calls(self):
        futures = [self.unary.future(pb.SimpleRequest(response_size=size)) for size in range(300)]
        equal([future.result() for future in futures], list(map(chunk, range(300))))

    def case_refusal_by_a_filter(self):
        for status, code in (401, "UNAUTHENTICATED"), (403, "PERMISSION_DENIED"), (429, "UNAVAILABLE"):
            metadata = [("x-refuse", str(status))]
            fails(StatusCode[code], lambda: self.empty(Empty(), metadata=metadata), "refused")
            fails(StatusCode[code], lambda: list(self.duplex(iter([streaming(1)]), metadata=metadata)), "refused")

    def case_health(self):
        types = health.HealthCheckRequest, health.HealthCheckResponse
        check = self.method("/grpc.health.v1.Health/Check", "unary_unary", *types)
        equal(check(health.HealthCheckRequest()).status, health.HealthCheckResponse.SERVING)
        fails(StatusCode.NOT_FOUND, lambda: check(health.HealthCheckRequest(service="none")))
        watch = self.method("/grpc.health.v1.Health/Watch", "unary_stream", *types)(health.HealthCheckRequest())
        equal(next(watch).status, health.HealthCheckResponse.SERVING)
        watch.cancel()


if sys.argv[1] == "server":
    serve()
else:
    with grpc.insecure_channel(f"127.0.0.1:{sys.argv[2]}", [("grpc.enable_http_proxy", 0)]) as connection:
        cases = Cases(connection)
        for case in filter(lambda name: name.startswith("case_"), vars(Cases)):
            getattr(cases, case)()
            print(case)
