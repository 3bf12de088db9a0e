"""A server for the tests, on PORT. Each body ends 2 ms after it starts. Usage: server.py MANNER"""

import os
import socket
import sys
import time

OK = b"HTTP/1.1 200 OK\r\n"
RESPONSES = {
    "length": (OK + b"content-length: 2\r\n\r\na", b"b"),
    "stalling": (OK + b"Content-Length: 2\r\n\r\na", b"b"),
    "chunked": (OK + b"Transfer-Encoding: chunked\r\n\r\n5\r\n0\r\n\r\n\r\n", b"0\r\n\r\n"),
    "closing": (b"HTTP/1.0 200 OK\r\n\r\na", b"b"),
    "missing": (b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", b""),
}
FIRST_AFTER_WARM_UP = 11


def serve(manner: str) -> None:
    listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    start, end = RESPONSES[manner]
    count = 0
    while True:
        with listener.accept()[0] as client:
            while client.recv(4096):
                count += 1
                client.sendall(start)
                time.sleep(0.3 if manner == "stalling" and count == FIRST_AFTER_WARM_UP else 0.002)
                client.sendall(end)
                if manner == "closing":
                    break


if __name__ == "__main__":
    serve(sys.argv[1])
