"""Tells change from noise, between two saved results."""

import statistics

from . import stats
from .errors import Failure
from .results import Entry, Result, Row
from .text import figure, table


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


def compare(old: Result, new: Result) -> tuple[str, int]:
    """A table, and how many cases are worse. One that has begun to fail is."""
    before = {row.name: row for row in old.rows}
    lines = []
    for row in new.rows:
        earlier = before.get(row.name)
        if not earlier or earlier.metric != row.metric:
            continue
        if earlier.scale != row.scale:
            raise Failure(f"{row.name} was run at different scales: {earlier.scale:g} and {row.scale:g}")
        both = pairs(earlier, row)
        others = [change(pair, row.metric).value for pair in both if pair[1].role in ("peer", "floor")]
        drift = statistics.median(others) if others else 1
        for pair in (pair for pair in both if pair[1].role == "subject"):
            ratio = change(pair, row.metric)
            cells = [*(figure(entry, row.metric) for entry in pair), percent(ratio.value), interval(ratio)]
            lines.append([row.name, *cells, percent(drift) if others else "", verdict(ratio, drift)])
        if (was := earlier.best("subject")) and any(each.error and each.name == was.name for each in row.entries):
            lines.append([row.name, figure(was, row.metric), "failed", "", "", "", "worse"])
    if not lines:
        raise Failure("the two results have no case in common")
    verdicts = [line[-1] for line in lines]
    text = table(["case", "before", "after", "change", "95% interval", "peers moved", "verdict"], lines)
    text += "\n" + ", ".join(f"{verdicts.count(each)} {each}" for each in sorted(set(verdicts))) + ".\n"
    if alone := len(before.keys() ^ {row.name for row in new.rows}):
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
