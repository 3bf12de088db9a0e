#!/usr/bin/env python3
"""Keeps weft-ledger under load through faults, records what its clients see, and checks that history.

store     One process on a file. It is killed at random moments, and its disk fills up.
brokers   Three processes on three brokers. Processes are added, removed, killed, paused and cut off, and a leading
          broker is killed.
unfenced  The check of the check. A proxy takes the fences out of the writes, and the history must be found wrong.
"""

import argparse
import asyncio
import random
import resource
import signal
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path

sys.dont_write_bytecode = True
from history import Operation, expected_balances, violations
from processes import HOST, Broker, Ledger, Proxy

LEASE = 1.0
CLIENTS = 32
PATIENCE = 90  # How many seconds any one step may take.
SAVERS = [f"saver{number}" for number in range(12)]  # These get only deposits.
TRADERS = [f"trader{number}" for number in range(24)]
Fault = Callable[[], Awaitable[None]]


class Client:
    """Sends one request at a time, and keeps a connection to each ledger."""

    def __init__(self, trial: "Trial", seed: float) -> None:
        self.trial = trial
        self.random = random.Random(seed)
        self.connections: dict[Ledger, tuple[asyncio.StreamReader, asyncio.StreamWriter]] = {}

    async def exchange(self, ledger: Ledger, request: str) -> tuple[int, bytes]:
        kept = self.connections.pop(ledger, None)
        reader, writer = kept or await asyncio.open_connection(HOST, ledger.port.number)
        try:
            writer.write(request.encode())
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        except BaseException:
            writer.close()
            raise
        if b"connection: close" in head:
            writer.close()
        else:
            self.connections[ledger] = reader, writer
        return int(head.split()[1]), body

    async def perform(self, operation: Operation) -> Operation:
        """Sends the request, to any ledger and with one id, until it is carried out or refused."""
        line = f"GET /accounts/{operation.account}"
        if operation.kind != "read":
            line = f"POST /accounts/{operation.account}/{operation.kind}?amount={operation.amount}&to={operation.to}"
        request = f"{line} HTTP/1.1\r\nHost: ledger\r\nIdempotency-Key: {uuid.uuid4()}\r\nContent-Length: 0\r\n\r\n"
        # A refusal is not remembered, so a transfer that was given up could still succeed after its retry was refused.
        limit = PATIENCE if operation.kind == "transfer" else 2 * LEASE
        operation.began = time.monotonic()
        while True:
            if self.trial.serving:
                ledger = self.random.choice(self.trial.serving)
                try:
                    status, body = await asyncio.wait_for(self.exchange(ledger, request), limit)
                    if status in (200, 409):
                        operation.balance = int(body) if status == 200 else None
                        operation.ended = time.monotonic()
                        return operation
                    self.trial.failures[f"{status} {body.decode(errors='replace')}"] += 1
                except asyncio.TimeoutError:
                    pass
                except (OSError, EOFError) as error:
                    if ledger in self.trial.serving:
                        self.trial.failures[type(error).__name__] += 1
            await asyncio.sleep(0.02)

    async def work(self) -> None:
        pick = self.random.choice
        while self.trial.loaded:
            amount = self.random.randint(1, 100)
            transfer = Operation("transfer", pick(TRADERS), pick([amount, 10 * amount]), pick(TRADERS))
            deposit = Operation("deposit", pick(pick([SAVERS, TRADERS])), amount)
            read = Operation("read", pick(SAVERS + TRADERS))
            self.trial.history.append(await self.perform(pick([transfer, deposit, read])))


class Trial:
    def __init__(self, program: str, folder: Path, seed: int, strips_fences: bool) -> None:
        self.program = program
        self.folder = folder
        self.random = random.Random(seed)
        self.strips_fences = strips_fences
        self.brokers: list[Broker] = []
        self.started: list[Ledger] = []
        self.serving: list[Ledger] = []
        self.history: list[Operation] = []
        self.failures: Counter[str] = Counter()  # Tries that ended in an error, or a broken connection.
        self.problems: list[str] = []
        self.loaded = True

    async def add_ledger(self) -> None:
        ledger = Ledger(Proxy(self.strips_fences))
        arguments = ["--lease", str(LEASE)] if self.brokers else ["--store", str(self.folder / "ledger.db")]
        first = len(self.started) % max(len(self.brokers), 1)
        for broker in self.brokers[first:] + self.brokers[:first]:
            arguments += ["--broker", await ledger.proxy.listen(broker)]
        self.started.append(ledger)
        await ledger.start([self.program, *arguments], self.folder / f"ledger{len(self.started)}.log")
        self.serving.append(ledger)

    def take_ledger(self) -> Ledger:
        return self.serving.pop(self.random.randrange(len(self.serving)))

    async def await_progress(self) -> None:
        """Waits until every account has answered, and the load has gone on for a random time."""
        await self.balances()
        target = len(self.history) + self.random.randint(50, 400)
        while len(self.history) < target:
            await asyncio.sleep(0.005)

    async def balances(self) -> dict[str, int]:
        reads = (Client(self, self.random.random()).perform(Operation("read", each)) for each in SAVERS + TRADERS)
        answers = await asyncio.gather(*reads)
        self.history += answers
        return {each.account: each.balance or 0 for each in answers}

    # The faults.

    async def kill(self) -> None:
        await self.take_ledger().kill()
        if self.serving:
            await self.await_progress()
        await self.add_ledger()

    async def fill_disk(self) -> None:
        def set_limit(limit: int) -> None:
            resource.prlimit(self.serving[0].process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

        self.failures.clear()
        set_limit(self.random.randrange((self.folder / "ledger.db-wal").stat().st_size + 1))
        while sum(count for failure, count in self.failures.items() if failure.startswith("503")) < 2 * CLIENTS:
            await asyncio.sleep(0.01)
        if self.random.random() < 0.5:
            await self.kill()
        else:
            set_limit(resource.RLIM_INFINITY)

    async def add_and_remove(self) -> None:
        self.failures.clear()
        await self.add_ledger()
        await self.await_progress()
        leaving = self.take_ledger().process
        leaving.terminate()
        if status := await leaving.wait():
            self.problems.append(f"a ledger has ended with status {status} at SIGTERM")
        await self.await_progress()
        self.problems += [f"{count} requests failed in a handover: {why}" for why, count in self.failures.items()]

    async def pause(self) -> None:
        paused = self.random.choice(self.serving).process
        paused.send_signal(signal.SIGSTOP)
        await asyncio.sleep(2.5 * LEASE)
        paused.send_signal(signal.SIGCONT)

    async def delay_writes(self) -> None:
        flowing = self.random.choice(self.serving).proxy.flowing
        flowing.clear()
        await asyncio.sleep(2.5 * LEASE)
        flowing.set()

    async def kill_broker(self) -> None:
        stream = self.random.choice(["log", "log", "leases"])
        broker = max(self.brokers, key=lambda each: each.elected_at(stream))
        await broker.kill()
        await self.await_progress()
        await broker.start(self.brokers)

    async def run(self, brokers: int, faults: list[Fault]) -> list[str]:
        """Gives what went wrong."""
        try:
            self.brokers = [Broker(self.folder / f"broker{number}") for number in range(brokers)]
            for broker in self.brokers:
                await broker.start(self.brokers)
            for _ in range(3 if brokers else 1):
                await self.add_ledger()
            load = asyncio.gather(*(Client(self, self.random.random()).work() for _ in range(CLIENTS)))
            await asyncio.wait_for(self.await_progress(), PATIENCE)
            for fault in faults:
                began, count = time.monotonic(), len(self.history)
                await asyncio.wait_for(fault(), PATIENCE)
                await asyncio.wait_for(self.await_progress(), PATIENCE)
                longest = max(each.ended - each.began for each in self.history[count:])
                print(f"{fault.__name__}: {time.monotonic() - began:.1f} s, the longest request {longest:.1f} s", flush=True)
            self.loaded = False
            await asyncio.wait_for(load, PATIENCE)
            final = await asyncio.wait_for(self.settle(), 2 * PATIENCE)
            return self.problems + list(violations(self.history, final))
        except asyncio.TimeoutError:
            raise RuntimeError(f"the ledger has stalled: {dict(self.failures)}") from None
        finally:
            for child in [*self.started, *self.brokers]:
                await child.kill()

    async def settle(self) -> dict[str, int]:
        """Waits for the transfers to arrive, and gives the balances as a new process loads them from the store."""
        deadline = time.monotonic() + (3 * LEASE if self.strips_fences else PATIENCE)
        while +Counter(await self.balances()) != +expected_balances(self.history) and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
        while self.serving:
            await self.take_ledger().kill()
        await self.add_ledger()
        return await self.balances()


def try_once(program: str, name: str, rounds: int, seed: int, keep: Path | None) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="weft-ledger-") as scratch:
        folder = keep / str(seed) if keep else Path(scratch)
        folder.mkdir(parents=True, exist_ok=not keep)
        trial = Trial(program, folder, seed, name == "unfenced")
        plans: dict[str, tuple[int, list[Fault]]] = {
            "store": (0, [trial.kill, trial.kill, trial.fill_disk] * 3),
            "brokers": (3, [trial.add_and_remove, trial.kill, trial.pause, trial.delay_writes, trial.kill_broker]),
            "unfenced": (1, [trial.delay_writes]),
        }
        brokers, faults = plans[name]
        problems = asyncio.run(trial.run(brokers, faults * rounds))
    kinds = Counter("refused" if each.balance is None else each.kind for each in trial.history)
    print(f"seed {seed}: {len(trial.history)} operations {dict(kinds)}, {len(problems)} violations", *problems[:8], sep="\n")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the path of weft-ledger")
    parser.add_argument("trial", choices=["store", "brokers", "unfenced"])
    parser.add_argument("rounds", type=int, nargs="?", default=1, help="how often to go through the faults")
    parser.add_argument("--seed", type=int, default=1, help="it decides the requests and the victims, but not the timing")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the logs and the stores")
    given = parser.parse_args()
    if given.trial != "unfenced":
        return 1 if try_once(given.program, given.trial, given.rounds, given.seed, given.keep) else 0
    # Not every late write does harm.
    seeds = range(given.seed, given.seed + 5)
    return 0 if any(try_once(given.program, given.trial, given.rounds, seed, given.keep) for seed in seeds) else 1


if __name__ == "__main__":
    sys.exit(main())
