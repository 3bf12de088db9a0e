"""Reads programs, one on each line, runs each on asyncio, and prints its trace on one line.

asyncio_test.cpp has the same interpreter for weft. With `plain`, waits are asyncio's own. With `adapted`,
they follow the rules of cancellation that docs/ordering.md lists. Every scheduling decision is asyncio's in
both.
"""

import asyncio
import json
import math
import selectors
import sys
from collections.abc import Callable, Generator
from typing import Any

Future = asyncio.Future[Any]
Step = tuple[str, int, int]


class JumpingSelector(selectors.SelectSelector):
    """Advances a count of whole seconds instead of sleeping."""

    seconds = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        assert timeout is not None, "the program hangs"
        self.seconds += math.ceil(timeout)
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """asyncio leaves the order of equal deadlines open. As on a real clock, none are equal here."""

    def __init__(self) -> None:
        self.clock = JumpingSelector()
        self.timers = 0
        super().__init__(self.clock)

    def time(self) -> float:
        return self.clock.seconds + 0.5

    def call_at(self, when: float, *args: Any, **kwargs: Any) -> asyncio.TimerHandle:
        self.timers += 1
        return super().call_at(math.floor(when) + self.timers * 1e-6, *args, **kwargs)


class Plain:
    async def pause(self) -> None:
        await asyncio.sleep(0)

    async def sleep(self, seconds: int) -> None:
        await asyncio.sleep(seconds)

    async def wait(self, future: Future) -> None:
        try:
            await future
        except RuntimeError:
            pass


class Watch(Future):
    """Awaits `target`, but leaves it alone when cancelled. `asyncio.shield` would add a turn."""

    def __init__(self, target: Future) -> None:
        super().__init__()
        self.target = target

    def __await__(self) -> Generator[Any, None, None]:
        self._asyncio_future_blocking = True
        yield self

    def add_done_callback(self, wake: Callable[[Any], object], /, *, context: Any = None) -> None:
        self.wake = wake
        self.target.add_done_callback(wake, context=context)
        super().add_done_callback(wake, context=context)

    def cancel(self, msg: Any = None) -> bool:
        return self.target.remove_done_callback(self.wake) > 0 and super().cancel(msg)


class Adapted(Plain):
    @staticmethod
    def checkpoint() -> None:
        """Cancellation is a state."""
        task = asyncio.current_task()
        if task is not None and task.cancelling():
            raise asyncio.CancelledError

    async def pause(self) -> None:
        self.checkpoint()
        await super().pause()

    async def sleep(self, seconds: int) -> None:
        self.checkpoint()
        alarm = Future()
        alarm.get_loop().call_later(seconds, lambda: None if alarm.done() else alarm.set_result(None))
        try:
            await alarm
        except asyncio.CancelledError:
            if alarm.cancelled():  # A wait that has ended wins.
                raise

    async def wait(self, future: Future) -> None:
        self.checkpoint()
        try:
            if not future.done():
                await super().wait(Watch(future))
        except asyncio.CancelledError:
            if not future.done():  # The same, and a cancelled future does not cancel its reader.
                raise


def outcome(future: Future) -> str:
    if not future.done():
        return "pending"
    if future.cancelled():
        return "cancelled"
    return "failed" if future.exception() else str(future.result())


class Interpreter:
    def __init__(self, routines: list[list[Step]], waits: Plain) -> None:
        self.routines = routines
        self.waits = waits
        self.trace: list[str] = []
        self.futures: dict[int, Future] = {}
        self.awaited: dict[int, int] = {}  # By the task that waits.

    def note(self, routine: int, text: str) -> None:
        self.trace.append(f"{routine}:{text}")

    async def main(self) -> str:
        self.act(0, ("spawn", 0, 0))
        await asyncio.sleep(3600)
        return " ".join([*self.trace, "|", *(f"{n}={outcome(f)}" for n, f in sorted(self.futures.items()))])

    async def task(self, routine: int) -> int:
        try:
            await self.block(routine, routine)
        except asyncio.CancelledError:
            self.note(routine, "unwinds")
            raise
        return routine

    def closes_cycle(self, task: int, target: int) -> bool:
        while target != task and target in self.awaited:
            target = self.awaited[target]
        return target == task

    async def block(self, routine: int, task: int) -> None:
        self.note(routine, "begins")
        for step in self.routines[routine]:
            match step:
                case "yield", _, _:
                    await self.waits.pause()
                    self.note(routine, "resumes")
                case "sleep", _, seconds:
                    await self.waits.sleep(seconds)
                    self.note(routine, "wakes")
                case "get", target, _ if target in self.futures:
                    if self.closes_cycle(task, target):
                        continue
                    self.awaited[task] = target
                    try:
                        await self.waits.wait(self.futures[target])
                    finally:
                        del self.awaited[task]
                    self.note(routine, f"gets-{outcome(self.futures[target])}")
                case "limit", target, seconds:
                    try:
                        async with asyncio.timeout(seconds):
                            await self.block(target, task)
                    except TimeoutError:
                        self.note(routine, "times-out")
                case "throw", _, _:
                    raise RuntimeError
                case _:
                    self.act(routine, step)

    def callback(self, routine: int) -> None:
        self.note(routine, "begins")
        for step in self.routines[routine]:
            self.act(routine, step)

    def act(self, routine: int, step: Step) -> None:
        """The steps that never wait. One whose future does not exist yet does nothing."""
        name, target, amount = step
        if name == "spawn":
            self.futures[target] = asyncio.create_task(self.task(target))
        elif name == "promise":
            self.futures[target] = Future()
        elif (future := self.futures.get(target)) is None:
            return
        elif name == "on_done":
            future.add_done_callback(lambda _: self.callback(amount))
        elif name == "look":
            self.note(routine, f"sees-{outcome(future)}")
        elif name == "cancel":
            self.note(routine, f"cancels-{future.cancel():d}")
        else:
            try:
                future.set_result(amount) if name == "resolve" else future.set_exception(RuntimeError())
                self.note(routine, "settles-1")
            except asyncio.InvalidStateError:
                self.note(routine, "settles-0")


def main() -> None:
    waits = {"plain": Plain, "adapted": Adapted}[sys.argv[1]]()
    for line in sys.stdin:
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            runner.get_loop().set_exception_handler(lambda *_: None)
            print(runner.run(Interpreter(json.loads(line), waits).main()))


if __name__ == "__main__":
    main()
