"""What a run has measured, and its JSON file."""

import json
import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from . import placement
from .errors import Failure

FORMAT = "weft-bench 1"
# The subject is compared with the best peer. A variant or a floor is only shown beside them.
ROLES = ("subject", "peer", "variant", "floor")
# Each has a title and a unit, and less is better.
METRICS = {
    "time": ("time", "ns"),
    "cpu": ("CPU", "ns"),
    "p50": ("p50", "ns"),
    "p99": ("p99", "ns"),
    "p999": ("p99.9", "ns"),
    "late": ("sent late, p99", "ns"),
    "job": ("time for a background job", "ns"),
    "each": ("memory each", "B"),
    "memory": ("peak memory", "B"),
    "output": ("output", "B"),
    "crossing": ("crossing time", "ns"),  # Of the machine, during the turn: see placement.py.
}


@dataclass
class Entry:
    """One program in one case. Each metric has a sample from each round."""

    name: str
    role: str
    samples: dict[str, list[float]] = field(default_factory=dict)
    error: str = ""

    def median(self, metric: str) -> float:
        return statistics.median(self.samples[metric])


@dataclass
class Row:
    """One case, named GROUP/..., which is judged by `metric`. A case has a row for each placement of the cores."""

    name: str
    about: str
    metric: str
    entries: list[Entry]
    notes: list[str] = field(default_factory=list)
    scale: float = 1

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]

    @property
    def title(self) -> str:
        return self.name.partition("/")[2]

    @property
    def crossing(self) -> float | None:
        samples = [sample for entry in self.entries for sample in entry.samples.get("crossing", [])]
        return statistics.median(samples) if samples else None

    def measured(self) -> list[Entry]:
        return [entry for entry in self.entries if self.metric in entry.samples]

    def best(self, role: str) -> Entry | None:
        entries = [entry for entry in self.measured() if entry.role == role]
        return min(entries, key=lambda entry: entry.median(self.metric)) if entries else None

    def lead(self, role: str = "peer") -> float | None:
        """The cost of the best in that role over the subject's."""
        ours, theirs = self.best("subject"), self.best(role)
        return theirs.median(self.metric) / ours.median(self.metric) if ours and theirs else None


@dataclass
class Result:
    date: str
    machine: dict[str, str]
    versions: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    methods: dict[str, str] = field(default_factory=dict)  # By group.
    rows: list[Row] = field(default_factory=list)

    def rows_by(self, key: Callable[[Row], str]) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {}
        for row in self.rows:
            found.setdefault(key(row), []).append(row)
        return found

    def groups(self) -> dict[str, list[Row]]:
        return self.rows_by(lambda row: row.group)

    def cases(self) -> dict[str, list[Row]]:
        return self.rows_by(lambda row: row.name)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT} | asdict(self), separators=(",", ":")) + "\n"


def require_texts(values: Iterable[object]) -> None:
    for value in values:
        if not isinstance(value, str):
            raise ValueError(f"{value!r} is not text")


def parse_entry(fields: dict[str, Any], judged_by: str) -> Entry:
    entry = Entry(**fields)
    require_texts([entry.name, entry.error])
    if entry.role not in ROLES:
        raise ValueError(f"{entry.role!r} is not a role")
    for metric, samples in entry.samples.items():
        if metric not in METRICS:
            raise ValueError(f"{metric!r} is not a metric")
        usable = all(type(each) in (int, float) and 0 <= each < math.inf for each in samples)
        if not samples or not usable or (metric == judged_by and 0 in samples):
            raise ValueError(f"the samples of {entry.name} are not positive numbers")
    return entry


def parse_row(fields: dict[str, Any]) -> Row:
    fields["entries"] = [parse_entry(entry, fields["metric"]) for entry in fields["entries"]]
    row = Row(**fields)
    require_texts([row.name, row.about, *row.notes])
    if row.metric not in METRICS:
        raise ValueError(f"{row.metric!r} is not a metric")
    row.scale = float(row.scale)
    return row


def load(path: Path) -> Result:
    try:
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise Failure(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Failure(f"{path} is not JSON: {error}") from None
    if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
        raise Failure(f'{path} is not a result of bench/run: its "format" is not "{FORMAT}"')
    try:
        fields["rows"] = [parse_row(row) for row in fields["rows"]]
        result = Result(**fields)
        require_texts([result.date])
        for table in (result.machine, result.versions, result.skipped, result.methods):
            require_texts(table.values())
    except KeyError as error:
        raise Failure(f"{path} is damaged: {error} is missing") from None
    except (AttributeError, TypeError, ValueError) as error:
        raise Failure(f"{path} is damaged: {error}") from None
    return result


def other_placements(earlier: Iterable[Row], later: Sequence[Row]) -> list[Row]:
    """The earlier rows of a case that are known to be of another placement than all of its later ones."""

    def apart(first: Row, second: Row) -> bool:
        return None not in (first.crossing, second.crossing) and not placement.same(first.crossing, second.crossing)

    return [row for row in earlier if all(apart(row, each) for each in later)]


def merge(results: Sequence[Result]) -> Result:
    """A later row replaces an earlier one whole, since only figures from one run can be compared."""
    merged = Result(max(result.date for result in results), results[0].machine)
    for result in results:
        if result.machine != merged.machine:
            key = min(key for key, _ in result.machine.items() ^ merged.machine.items())
            values = f"{merged.machine.get(key)} and {result.machine.get(key)}"
            raise Failure(f"these results are from different machines ({key}: {values})")
        merged.skipped |= result.skipped
        merged.methods |= result.methods
    for name in dict.fromkeys(name for result in results for name in result.versions):
        versions = (result.versions[name] for result in results if name in result.versions)
        merged.versions[name] = "; ".join(dict.fromkeys(versions))
    cases: dict[str, list[Row]] = {}
    for result in results:
        for name, rows in result.cases().items():
            cases[name] = other_placements(cases.get(name, []), rows) + rows
    merged.rows = [row for rows in cases.values() for row in sorted(rows, key=lambda row: row.crossing or 0)]
    return merged
