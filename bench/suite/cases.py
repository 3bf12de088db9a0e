"""What a group of benchmarks is made of, and the two ways in which a program reports its own time."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .errors import Failure
from .processes import Command, output_of
from .programs import Program, Programs


@dataclass(frozen=True)
class Reading:
    """What one turn measured. The checksums of a case's turns must agree."""

    metrics: dict[str, float]
    checksum: str | None = None


@dataclass(frozen=True)
class Case:
    name: str
    about: str  # What one operation is.
    programs: Sequence[Program]
    turn: Callable[[Program], Reading]
    metric: str = "time"
    notes: Sequence[str] = ()  # Where it is not like for like.
    quick: bool = False
    # Further metrics of the same turns. With any, each metric has a row, whose name ends in it.
    also: Sequence[str] = field(default=(), kw_only=True)
    tools: Sequence[Program] = field(default=(), kw_only=True)  # Ours, which make the load.
    # Measures the crossing time in ns, for a case whose cost depends on the placement of the cores.
    crossing: Callable[[], float] | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Setup:
    programs: Programs
    scratch: Path
    scale: float = 1  # Multiplies sizes and durations.
    threads: Sequence[int] = (1, 2)

    def file(self, name: str, content: Callable[[], bytes]) -> Path:
        """An input, which is made when it is first wanted."""
        path = self.scratch / name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content())
        return path


@dataclass(frozen=True)
class Group:
    name: str
    method: str
    cases: Callable[[Setup], Iterable[Case]]


def size_name(size: int) -> str:
    for unit, scale in (("MB", 10**6), ("MiB", 2**20), ("kB", 1000), ("KiB", 1024)):
        if size % scale == 0:
            return f"{size // scale}{unit}"
    return f"{size}B"


def parse_timing(output: str, operations: float = 1) -> Reading:
    """Reads a last line of `SECONDS [CHECKSUM [PEAK_KB [P99_SECONDS]]]`."""
    try:
        seconds, *rest = output.splitlines()[-1].split()
        memory = {"memory": float(rest[1]) * 1024} if rest[1:] else {}
        p99 = {"p99": float(rest[2]) * 1e9} if rest[2:] else {}
        return Reading({"time": float(seconds) * 1e9 / operations} | memory | p99, rest[0] if rest else None)
    except (IndexError, ValueError):
        raise Failure(f"expected a time, and got {output[-200:]!r}") from None


def self_timed(command: Command, operations: float = 1) -> Reading:
    return parse_timing(output_of(command), operations)


def google_benchmark(program: Program, name: str, seconds: float) -> Reading:
    """Runs the one benchmark of that name. Its label is the checksum."""
    options = [f"filter=^{name}(/[a-z_]+(:[0-9]+)?)*$", f"min_time={seconds}", "format=json"]
    output = output_of([*program.command, *(f"--benchmark_{option}" for option in options)])
    try:
        (run,) = json.loads(output)["benchmarks"]
    except ValueError:
        raise Failure(f"{program.target} has no benchmark called {name}") from None
    if run.get("error_occurred"):
        raise Failure(run["error_message"])
    unit = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}[run["time_unit"]]
    return Reading({"time": run["real_time"] * unit}, run.get("label"))
