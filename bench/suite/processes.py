"""Starts programs and servers, reads what they cost, and leaves none of them behind."""

import os
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .errors import Failure

Command = Sequence[object]
CORES = sorted(os.sched_getaffinity(0))
ON_SERVER_CORE = ("taskset", "-c", CORES[0])
ON_CLIENT_CORE = ("taskset", "-c", CORES[-1])
PATIENCE = 120  # seconds


@dataclass
class Process:
    popen: "subprocess.Popen[bytes]"
    log: IO[bytes]

    def failure(self, what: str) -> Failure:
        last = b"\n".join(os.pread(self.log.fileno(), 1 << 20, 0).splitlines()[-8:]).decode(errors="replace")
        assert isinstance(self.popen.args, list)
        return Failure(f"`{shlex.join(self.popen.args)}` {what}" + (f":\n{last}" if last else ""))

    def finish(self, patience: float | None = PATIENCE) -> bytes:
        """Waits for its end, and returns the rest of its output."""
        try:
            output = self.popen.communicate(timeout=patience)[0]
        except subprocess.TimeoutExpired:
            raise self.failure(f"did not end within {patience} s") from None
        if self.popen.returncode != 0:
            raise self.failure(f"ended with status {self.popen.returncode}")
        return output

    def family(self) -> list[int]:
        """It and its workers."""
        found = []
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError):
                found += [pid] * (os.getpgid(pid) == self.popen.pid)
        return found

    def cpu_ns(self) -> int:
        total = 0
        for pid in self.family():
            with suppress(OSError):
                total += time.clock_gettime_ns(~pid << 3 | 2)  # What clock_getcpuclockid gives.
        return total

    def memory(self, field: str) -> int:
        """The bytes of VmRSS or VmHWM."""
        total = 0
        for pid in self.family():
            with suppress(OSError, IndexError):
                total += int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024
        return total


@contextmanager
def started(command: Command, keep_output: bool = True) -> Iterator[Process]:
    """It has a process group of its own, which is killed at the end."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as log:
        try:
            output = subprocess.PIPE if keep_output else log.fileno()
            popen = subprocess.Popen(
                words, bufsize=0, stdin=subprocess.DEVNULL, stdout=output, stderr=log, process_group=0
            )
        except OSError as error:
            raise Failure(f"cannot run {words[0]}: {error.strerror}") from None
        with popen:
            try:
                yield Process(popen, log)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(popen.pid, signal.SIGKILL)


def output_of(command: Command, patience: float | None = PATIENCE) -> str:
    with started(command) as process:
        return process.finish(patience).decode(errors="replace")


@dataclass
class Server(Process):
    port: int

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=10)


@contextmanager
def serving(command: Command, patience: float = 30) -> Iterator[Server]:
    """Runs a server on a free port, which replaces {port} in the command and is in PORT."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(word).replace("{port}", str(port)) for word in command]
    with started(["env", f"PORT={port}", *words], keep_output=False) as process:
        server = Server(process.popen, process.log, port)
        deadline = time.monotonic() + patience
        while True:
            with suppress(ConnectionRefusedError):
                server.connect().close()
                break
            if server.popen.poll() is not None:
                raise server.failure(f"ended with status {server.popen.returncode} before it listened")
            if time.monotonic() > deadline:
                raise server.failure(f"did not listen on 127.0.0.1:{port} within {patience} s")
            time.sleep(0.005)
        yield server
