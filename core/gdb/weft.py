"""gdb commands for weft's parked fibers, in a live process or a core file. Load it with `source weft.py`.

It calls nothing in the program, and reads types that every build of weft describes unless it is stripped.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gdb  # type: ignore[import]
import gdb.unwinder  # type: ignore[import]

Value = Any


def pointer(value: Value, type_name: str) -> Value:
    return gdb.Value(int(value)).cast(gdb.lookup_type(type_name).pointer())


def word(address: int) -> int:
    return int(pointer(address, "unsigned long").dereference())


def downcast(value: Value, type_name: str) -> Value:
    """As static_cast does."""
    return value.cast(gdb.lookup_type(type_name).pointer())


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def c_string(value: Value) -> str:
    return str(value.string(encoding="utf-8", errors="replace"))


def std_string(value: Value) -> str:
    return c_string(value["_M_dataplus"]["_M_p"])


def class_of(work: Value) -> str:
    symbol = str(gdb.execute(f"info symbol {word(int(work))}", to_string=True))
    found = re.match(r"vtable for (.*?)(?: \[clone.*\])? \+ \d+ in section", symbol)
    return found[1] if found else "unknown work"


def origin(activity: Value) -> str:
    place = activity["origin_"]["_M_impl"]
    return f"{c_string(place['_M_file_name'])}:{int(place['_M_line'])}"


def label(work: Value) -> str:
    """What Work::label would say, for the kinds of work that have names."""
    kind = class_of(work)
    if kind.startswith("weft::detail::TaskFor<"):
        task = downcast(work, "weft::detail::TaskCore")
        options = word(int(task["options_"].address))
        name = std_string(pointer(options, "weft::TaskOptions")["name"]) if options else ""
        return "task " + (name or origin(task))
    if found := re.match(r"weft::detail::Calling<weft::detail::(\w+)", kind):
        noun = "timer" if found[1].endswith("State") else "callback"
        return f"{noun} {origin(downcast(work, 'weft::detail::Activity'))}"
    if found := re.match(r"weft::actor_detail::\w*Cell\w*<(.*?) ?>$", kind):
        cold = word(int(downcast(work, "weft::actor_detail::ActorCell")["cold"].address))
        name = std_string(pointer(cold, "weft::actor_detail::ColdState")["options"]["name"]) if cold else ""
        return "actor " + (name or found[1])
    if kind == "weft::detail::NamedWork":
        view = downcast(work, kind)["kind_"]
        return str(view["_M_str"].string(length=int(view["_M_len"])))
    return {"weft::http::HandlerCall": "request"}.get(kind, kind)


@dataclass
class Parked:
    loop: int
    fiber: Value

    def summary(self) -> str:
        run_context = self.fiber["parked"]
        waiter = self.fiber["shielded"] or pointer(run_context["interruptible_"], "weft::Waiter")
        state = "ready"
        if waiter and waiter["fiber_"]:
            state = "waiting for " + c_string(waiter["awaited_"]["what"])
            if waiter["awaited_"]["object"]:
                state += f" ({int(waiter['awaited_']['object']):#x})"
        work = int(run_context["work_"])
        whole = (work + word(word(work) - 16)) % 2**64
        return f"loop {self.loop}: {printable(label(run_context['work_']))} {whole:#x}: {state}"


def loops() -> Iterator[Value]:
    runtime = gdb.parse_and_eval("weft_oldest_runtime")
    while runtime:
        vector = runtime["instance_"].referenced_value()["loops_"]["_M_impl"]
        for owner in range(int(vector["_M_start"]), int(vector["_M_finish"]), 8):
            yield pointer(word(owner), "weft::ext::Loop")
        runtime = runtime["younger_"]


def parked_fibers() -> Iterator[Parked]:
    for loop in loops():
        end = loop["drivers_"]["end_"].address
        link = end["next_"]
        while link and link != end:
            fiber = downcast(link, "weft::detail::Fiber")
            while fiber["inner"]:
                fiber = fiber["inner"]
            if fiber["parked"]:
                yield Parked(int(loop["index_"]), fiber)
            link = link["next_"]


@dataclass
class FrameId:
    sp: Value
    pc: Value


class Graft(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Makes a fiber seem to be the caller of a thread's innermost frame, since a core file's registers are fixed."""

    def __init__(self) -> None:
        super().__init__("weft-fiber")
        self.fiber: Value = None
        self.thread: Value = None
        self.level: int | None = None

    def choose(self, fiber: Value) -> None:
        self.fiber, self.thread, self.level = fiber, gdb.selected_thread(), None
        gdb.invalidate_cached_frames()

    def __call__(self, frame: Value) -> Value:
        if self.fiber is None or gdb.selected_thread() != self.thread:
            return None
        if self.level is None:  # Inlined functions come before it.
            self.level = frame.level()
        if frame.level() != self.level:
            return None
        layout = gdb.parse_and_eval("weft_saved_layout")
        block = int(self.fiber["registers_"])
        pc, fp, end = (block + int(layout[name]) for name in ("pc", "fp", "end"))
        if "aarch64" in frame.architecture().name():
            kept = [f"x{number}" for number in range(29, 18, -1)]
            registers = {"pc": word(pc), "x30": word(pc), "sp": end}
        else:
            kept = ["rbp", "rbx", "r15", "r14", "r13", "r12"]
            registers = {"rip": word(pc), "rsp": end}
        registers |= {name: word(fp - 8 * index) for index, name in enumerate(kept)}
        info = frame.create_unwind_info(FrameId(pointer(block, "void"), frame.read_register("pc")))
        for name, value in registers.items():
            info.add_saved_register(name, pointer(value, "void"))
        return info


GRAFT = Graft()


def print_stack() -> None:
    level = 0
    frame = gdb.newest_frame()
    while frame.older() is not None and frame.type() == gdb.INLINE_FRAME:
        frame = frame.older()
    while (frame := frame.older()) is not None and frame.name() not in ("make_fcontext", "weft_call_on_stack"):
        place = frame.find_sal()
        source = f" at {place.symtab.filename}:{place.line}" if place.symtab else ""
        print(f"    #{level} {frame.name() or hex(frame.pc())}{source}")
        level += 1


class Fibers(gdb.Command):  # type: ignore[misc]
    """List weft's parked fibers. Usage: weft-fibers [bt]. With bt, show their stacks."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument not in ("", "bt"):
            raise gdb.GdbError("usage: weft-fibers [bt]")
        try:
            for number, parked in enumerate(parked_fibers(), 1):
                print(f"{number}. {parked.summary()}")
                if argument:
                    GRAFT.choose(parked.fiber)
                    print_stack()
        finally:
            GRAFT.choose(None)


class Fiber(gdb.Command):  # type: ignore[misc]
    """Run a command on the stack of a parked fiber, whose frames follow #0. Usage: weft-fiber NUMBER COMMAND."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        number, _, command = argument.partition(" ")
        fibers = list(parked_fibers())
        if not number.isdecimal() or not 1 <= int(number) <= len(fibers):
            raise gdb.GdbError(f"usage: weft-fiber NUMBER COMMAND, with a number from 1 to {len(fibers)}")
        try:
            GRAFT.choose(fibers[int(number) - 1].fiber)
            gdb.execute(command or "backtrace")
        finally:
            GRAFT.choose(None)


gdb.unwinder.register_unwinder(None, GRAFT, replace=True)
Fibers("weft-fibers", gdb.COMMAND_STACK)
Fiber("weft-fiber", gdb.COMMAND_STACK)
