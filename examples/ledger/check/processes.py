"""The ledgers and brokers of a trial, and the proxies between them. All listen on loopback only."""

import asyncio
import ctypes
import os
import re
import shutil
import signal
import socket
from contextlib import suppress
from pathlib import Path

HOST = "127.0.0.1"
PR_SET_PDEATHSIG = 1
prctl = ctypes.CDLL(None).prctl


class Child:
    """A process that cannot outlive this one."""

    process: asyncio.subprocess.Process

    async def run(self, command: list[str], log: Path) -> None:
        with log.open("ab") as errors:
            self.process = await asyncio.create_subprocess_exec(
                *command,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
            )

    async def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()


class Port:
    """A free port that stays taken while nobody listens on it, so that no stranger's server can appear there."""

    def __init__(self) -> None:
        self.socket = socket.socket()
        self.socket.bind((HOST, 0))
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.number: int = self.socket.getsockname()[1]
        self.url = f"nats://{HOST}:{self.number}"


class Broker(Child):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = Port()
        self.route = Port()

    async def start(self, cluster: list["Broker"]) -> None:
        # Debian installs it where a user's PATH does not lead.
        program = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin") or "nats-server"
        command = [program, "-a", HOST, "-p", str(self.port.number), "-js", "-sd", str(self.folder)]
        if len(cluster) > 1:
            command += ["-n", self.folder.name, "--cluster_name", "trial", "--cluster", self.route.url]
            command += ["--routes", ",".join(each.route.url for each in cluster)]
        await self.run(command, self.folder.with_suffix(".log"))
        while self.process.returncode is None:
            with suppress(OSError), socket.create_connection((HOST, self.port.number)):
                return
            await asyncio.sleep(0.02)
        raise RuntimeError(f"nats-server has ended with status {self.process.returncode}")

    def elected_at(self, stream: str) -> str:
        """When it last became the leader of the stream whose name ends so, as text that sorts by time."""
        log = self.folder.with_suffix(".log").read_text()
        return str(max(re.findall(rf"] (.*) \[INF\] .* new stream leader for .*~{stream}'", log), default=""))


class Proxy:
    """Stands between one ledger and the brokers. It can hold back what the ledger sends, and deliver it late."""

    FENCE = re.compile(rb"(HPUB weft\.v1\.log\.[^\r]*\r\nNATS/1\.0\r\n)Nats(-Expected-Last-Subject-Sequence)")

    def __init__(self, strips_fences: bool) -> None:
        self.strips_fences = strips_fences
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.servers: list[asyncio.Server] = []

    async def listen(self, broker: Broker) -> str:
        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(OSError, asyncio.CancelledError):
                far_reader, far_writer = await asyncio.open_connection(HOST, broker.port.number)
                await asyncio.gather(self.copy(reader, far_writer, True), self.copy(far_reader, writer, False))
                far_writer.close()
            writer.close()

        self.servers.append(await asyncio.start_server(serve, HOST, 0))
        return f"nats://{HOST}:{self.servers[-1].sockets[0].getsockname()[1]}"

    async def copy(self, source: asyncio.StreamReader, target: asyncio.StreamWriter, upstream: bool) -> None:
        held: list[bytes] = []

        async def deliver() -> None:
            await self.flowing.wait()
            target.write(b"".join(held))
            held.clear()

        delivering = None
        with suppress(OSError):
            while chunk := await source.read(1 << 16):
                if upstream and self.strips_fences:
                    chunk = self.FENCE.sub(rb"\1Void\2", chunk)
                if upstream and (held or not self.flowing.is_set()):
                    delivering = delivering if held else asyncio.create_task(deliver())
                    held.append(chunk)
                elif not target.is_closing():
                    target.write(chunk)
        if delivering:
            await delivering
        with suppress(OSError):
            target.write_eof()


class Ledger(Child):
    def __init__(self, proxy: Proxy) -> None:
        self.proxy = proxy
        self.port = Port()

    async def start(self, command: list[str], log: Path) -> None:
        await self.run([*command, "--port", str(self.port.number)], log)
        assert self.process.stdout
        if not (await self.process.stdout.readline()).startswith(b"listening"):
            raise RuntimeError(f"the ledger has not started: {log.read_text()[-500:]}")
