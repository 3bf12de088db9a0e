"""Tells change from noise, between two saved results."""

import statistics
from collections.abc import Iterator, Sequence

from . import placement, stats
from .errors import Failure
from .results import Entry, Result, Row
from .text import crossing, figure, table


def pairs(old: Row, new: Row) -> list[tuple[Entry, Entry]]:
    before = {entry.name: entry for entry in old.measured()}
    return [(before[entry.name], entry) for entry in new.measured() if entry.name in before]


def change(pair: tuple[Entry, Entry], metric: str) -> stats.Ratio:
    return stats.ratio(pair[0].samples[metric], pair[1].samples[metric])


def verdict(ratio: stats.Ratio, drift: float = 1) -> str:
    """`drift` is how the programs that did not change have moved, which is the machine's doing."""
    if ratio.low == 0:
        return "too few rounds"
    if ratio.direction() == 0:
        return "noise"
    if ratio.over(drift).direction() != ratio.direction():
        return "drift"
    return "worse" if ratio.direction() > 0 else "better"


def percent(ratio: float) -> str:
    return f"{ratio - 1:+.0%}"


def interval(ratio: stats.Ratio) -> str:
    return f"{percent(ratio.low)} to {percent(ratio.high)}" if ratio.low else ""


def row_changes(earlier: Row, row: Row) -> Iterator[list[str]]:
    """The cells from "before" to "verdict", for each subject of two rows with the same placement."""
    both = pairs(earlier, row)
    others = [change(pair, row.metric).value for pair in both if pair[1].role in ("peer", "floor")]
    drift = statistics.median(others) if others else 1
    for pair in (pair for pair in both if pair[1].role == "subject"):
        ratio = change(pair, row.metric)
        cells = [*(figure(entry, row.metric) for entry in pair), percent(ratio.value), interval(ratio)]
        yield [*cells, percent(drift) if others else "", verdict(ratio, drift)]


def case_changes(old: Sequence[Row], new: Sequence[Row]) -> Iterator[list[str]]:
    """The lines of one case, each of whose rows is compared only with an earlier one of the same placement."""
    name, metric = new[0].name, new[0].metric
    if len(scales := dict.fromkeys(f"{row.scale:g}" for row in (*old, *new))) > 1:
        raise Failure(f"{name} was run at different scales: {' and '.join(scales)}")
    if not (was := old[0].best("subject")):
        return
    for row in new:
        alike = (each for each in old if placement.same(each.crossing, row.crossing))
        earlier = min(alike, key=lambda each: abs((each.crossing or 0) - (row.crossing or 0)), default=None)
        if any(each.error and each.name == was.name for each in row.entries):
            yield [name, crossing(row), figure(was, metric), "failed", "", "", "", "worse"]
        elif earlier:
            yield from ([name, crossing(row), *cells] for cells in row_changes(earlier, row))
        elif now := row.best("subject"):
            yield [name, crossing(row), "", figure(now, metric), "", "", "", "other placement"]


def compare(old: Result, new: Result) -> tuple[str, int]:
    """A table, and how many of its lines are worse. A case that has begun to fail is."""
    before, after = old.cases(), new.cases()
    lines: list[list[str]] = []
    for name, rows in after.items():
        if name in before and before[name][0].metric == rows[0].metric:
            lines += case_changes(before[name], rows)
    if not lines:
        raise Failure("the two results have no case in common")
    verdicts = [line[-1] for line in lines]
    text = table(["case", "crossing", "before", "after", "change", "95% interval", "peers moved", "verdict"], lines)
    text += "\n" + ", ".join(f"{verdicts.count(each)} {each}" for each in sorted(set(verdicts))) + ".\n"
    if alone := len(before.keys() ^ after.keys()):
        text += f"Cases that are in only one of the results: {alone}.\n"
    if old.machine != new.machine:
        text += "The results are from different machines.\n"
    return text, verdicts.count("worse")


def against_first(row: Row) -> str:
    """Each server of a row beside the first."""
    entries = row.measured()
    lines = []
    for entry in entries:
        ratio = change((entries[0], entry), row.metric)
        cells = [percent(ratio.value), interval(ratio), verdict(ratio)] if entry is not entries[0] else [""] * 3
        lines.append([entry.name, figure(entry, row.metric), *cells])
    return table([row.name, row.metric, "against the first", "95% interval", "verdict"], lines) if lines else ""
