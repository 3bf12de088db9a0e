"""What the clients of the soak run do. Each checks its answers, and raises Refused or an OSError if it gets none."""

import asyncio
import functools
import gzip
import itertools
import os
import random
import socket
import struct


class Refused(Exception):
    """The server said that it could not, which only a fault excuses."""


class Client:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def send(self, line, body=b"", headers=""):
        self.writer.write(f"{line} HTTP/1.1\r\nHost: soak\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body)

    async def response(self, expected=200, pause=0):
        """`pause` is the time that it takes to read 4 kB of a chunked body."""
        head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        status, body = int(head[9:12]), b""
        if b"transfer-encoding: chunked" in head:
            body = bytearray()
            while size := int(await self.reader.readuntil(b"\r\n"), 16):
                body += (await self.reader.readexactly(size + 2))[:-2]
                if pause:
                    await asyncio.sleep(pause * size / 4000)
            await self.reader.readexactly(2)
        elif b"content-length:" in head:
            body = await self.reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        if status != expected and status in (500, 503):
            raise Refused(status)
        assert status == expected, head + body
        return body

    async def ask(self, line, body=b"", expected=200):
        self.send(line, body)
        return await self.response(expected)

    def reset(self):
        self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    async def upgrade(self):
        key = "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
        self.send("GET /ws", headers=f"Connection: Upgrade\r\nUpgrade: websocket\r\n{key}")
        await self.response(101)

    def send_frame(self, payload, opcode=2):
        size = bytes([0x80 | len(payload)]) if len(payload) < 126 else b"\xfe" + struct.pack(">H", len(payload))
        self.writer.write(bytes([0x80 | opcode]) + size + bytes(4) + payload)

    async def frame(self):
        first, size = await self.reader.readexactly(2)
        payload = await self.reader.readexactly(size if size < 126 else int.from_bytes(await self.reader.readexactly(2)))
        if first == 0x88:
            raise Refused(payload)
        if first != 0x89:
            return payload
        self.send_frame(payload, 10)
        return await self.frame()


@functools.cache
def numbers_below(count):
    return b"".join(b"%d\n" % number for number in range(count))


async def asks(client):
    numbers = [random.randrange(10**6) for _ in range(20)]
    for number in numbers:
        client.send(f"GET /square/{number}")
    for number in numbers:
        assert int(await client.response()) == number * number


async def cancellations(client):
    for _ in range(10):
        limit = random.randrange(1, 3000)
        assert await client.ask(f"GET /race/{limit}") in (b"late", b"%d" % (limit * limit + limit + 9))


async def failing_actor(client):
    await client.ask("POST /poison", expected=204)


async def compression(client):
    text = os.urandom(random.choice([10, 1000])) * random.choice([1, 30, 700])
    assert gzip.decompress(await client.ask("POST /gzip", text)) == text


async def stream(client):
    count = random.choice([0, 1, 700, 20_000])
    assert await client.ask(f"GET /count/{count}") == numbers_below(count)


async def websocket(client):
    await client.upgrade()
    messages = [os.urandom(random.choice([0, 20, 200, 20_000])) for _ in range(20)]
    for message in messages:
        client.send_frame(message)
    for message in messages:
        assert await client.frame() == message


async def file(client):
    """The runner checks that every file is whole, also after a write that failed."""
    await client.ask(f"PUT /files/{random.randrange(8)}", bytes([random.randrange(256)]) * 50_000, 204)


async def full_device(client):
    await client.ask("PUT /full", b"text", 500)


async def inspection(client):
    assert b"weft_actors" in await client.ask("GET /metrics")
    assert b"Squarer" in await client.ask("GET /inspect/dump")


async def slow_request(client):
    for byte in b"GET /square/12 HTTP/1.1\r\nHost: soak\r\n\r\n":
        client.writer.write(bytes([byte]))
        await asyncio.sleep(0.003)
    assert await client.response() == b"144"


async def slow_upload(client):
    text = os.urandom(40_000)
    client.writer.write(f"POST /gzip HTTP/1.1\r\nHost: soak\r\nContent-Length: {len(text)}\r\n\r\n".encode())
    for start in range(0, len(text), 1000):
        client.writer.write(text[start : start + 1000])
        await asyncio.sleep(0.01)
    assert gzip.decompress(await client.response()) == text


async def slow_download(client):
    """More than the kernel's buffers hold, so the server has to wait for the reader again and again."""
    count = 800_000
    client.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    client.send(f"GET /count/{count}")
    assert await client.response(pause=0.001) == numbers_below(count)


async def overload(client):
    """It gives up on some requests before the server does. The runner checks that no backlog builds up."""
    number = random.randrange(10**6)
    try:
        async with asyncio.timeout(random.choice([0.03, None])):
            assert await client.ask(f"GET /clerk/{number}") in (b"late", b"%d" % number)
    except TimeoutError:
        client.reset()


async def begin_something(client):
    match random.randrange(5):
        case 0:
            client.send("GET /count/1000000000")
        case 1:
            client.writer.write(b"POST /gzip HTTP/1.1\r\nHost: soak\r\nContent-Length: 900000\r\n\r\n" + bytes(100_000))
        case 2:
            client.writer.write(b"GET /squ")
        case 3:
            client.send("GET /nap/4000")
        case 4:
            await client.upgrade()
            for _ in range(30):
                client.send_frame(bytes(30_000))


async def reset(client):
    await begin_something(client)
    await asyncio.sleep(random.random() * 0.01)
    client.reset()


async def vanishing(client):
    """It neither reads nor closes, so the server must end the connection by its own timeouts."""
    await begin_something(client)
    client.writer.transport.pause_reading()
    established = b"\1"
    for look in itertools.count(1):
        await asyncio.sleep(0.2)
        own = client.writer.get_extra_info("socket")
        if client.writer.is_closing() or own.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) != established:
            return
        if look % 45 == 0:  # The server's FIN may be stuck behind what is unread, but a closed socket resets.
            client.writer.write(b"?")


async def nap(client):
    await client.ask("GET /nap/300", expected=204)


MIX = [asks, cancellations, compression, stream, websocket, reset] * 3
MIX += [failing_actor, file, file, full_device, inspection, slow_request, slow_upload]
