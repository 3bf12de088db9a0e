"""Figures in words, and results as Markdown."""

import math
import re
from collections.abc import Iterable, Sequence
from textwrap import fill

from . import stats
from .errors import Failure
from .results import METRICS, Entry, Result, Row

UNITS = {"ns": ("ns", "µs", "ms", "s"), "B": ("B", "kB", "MB", "GB"), "/s": ("/s", "k/s", "M/s", "G/s")}
TITLE = (
    "# Benchmark figures\n\n"
    "`bench/run report` writes this whole page. Each figure is a cost, so less is better.\n"
    "Where `best peer / weft` is above 1x, weft is ahead. A floor does the same job with as little work as it can.\n"
)
CROSSING = (
    "The crossing time is how long a cache line took from one core to another. It tells how the cores were placed, "
    "and a case has a row for each placement that was measured."
)


def quantity(value: float, unit: str) -> str:
    """Three significant digits."""
    value = float(f"{value:.3g}")
    power = min(3, max(0, int(math.log10(value) // 3))) if value else 0
    return f"{value / 1000**power:g} {UNITS[unit][power]}"


def figure(entry: Entry, metric: str) -> str:
    if metric not in entry.samples:
        return "failed" if entry.error else ""
    return quantity(entry.median(metric), METRICS[metric][1])


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 2 else 2}f}x"


def spread(entry: Entry, metric: str) -> str:
    samples = entry.samples.get(metric, [])
    return f"±{stats.spread(samples):.0%}" if len(samples) > 1 else ""


def over_floor(row: Row) -> str:
    lead = row.lead("floor")
    return times(1 / lead) if lead else ""


def crossing(row: Row) -> str:
    return "" if row.crossing is None else quantity(row.crossing, "ns")


def placed(name: str, row: Row) -> str:
    """A name of the row, with its placement if it has one."""
    return f"{name} (crossing {crossing(row)})" if crossing(row) else name


def summary(row: Row) -> str:
    """One line, and one more for each error."""
    parts = [f"{each.name} {figure(each, row.metric)} {spread(each, row.metric)}".strip() for each in row.entries]
    verdict = f"  => {times(row.lead())}" if row.lead() else ""
    verdict += f"  ({over_floor(row)} the floor)" if over_floor(row) else ""
    errors = "".join(f"\n  {entry.name}: {entry.error}" for entry in row.entries if entry.error)
    return f"{placed(row.name, row)}: {' | '.join(parts)}{verdict}{errors}"


def names_in(rows: Iterable[Row]) -> list[str]:
    entries = sorted((entry for row in rows for entry in row.entries), key=lambda entry: entry.role != "subject")
    return list(dict.fromkeys(entry.name for entry in entries))


def notes_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(note for row in rows for note in row.notes))


def method_of(result: Result, group: str) -> str:
    scales = sorted({row.scale for row in result.rows if row.group == group} - {1})
    remarks = [CROSSING] * any(crossing(row) for row in result.rows if row.group == group)
    remarks += [f"Cases were run with --scale {scale:g}." for scale in scales]
    return " ".join([result.methods.get(group, ""), *remarks])


def table(head: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Leaves out the columns that are empty."""
    used = [column for column in range(len(head)) if any(line[column] for line in lines)]

    def written(cells: Sequence[str]) -> str:
        plain = (re.sub(r"([|<\\\[*`])", r"\\\1", " ".join(cells[column].split())) for column in used)
        return f"| {' | '.join(plain)} |\n"

    return written(head) + "|---" * len(used) + "|\n" + "".join(map(written, lines))


def unescaped(cell: str) -> str:
    return re.sub(r"\\(.)", r"\1", cell)


def group_table(rows: Sequence[Row]) -> str:
    names = names_in(rows)
    mixed = len({row.metric for row in rows}) > 1
    lines = []
    for row in rows:
        cells = {entry.name: figure(entry, row.metric) for entry in row.entries}
        figures = [cells.get(name, "") for name in names]
        ratios = [times(row.lead()), over_floor(row)]
        lines.append([row.title, crossing(row), METRICS[row.metric][0] * mixed, *figures, *ratios])
    return table(["case", "crossing", "of", *names, f"best peer / {names[0]}", f"{names[0]} / floor"], lines)


def wrapped(text: str, indent: str = "") -> str:
    return fill(text, 120, subsequent_indent=indent, break_on_hyphens=False) + "\n"


def sections(result: Result, earlier_versions: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """The conditions of the run, then each group. A group names weft's version, since a page may mix several runs."""
    machine = "; ".join(f"{key}: {value}" for key, value in result.machine.items())
    peers = [[name, version] for name, version in (dict(earlier_versions) | result.versions).items() if name != "weft"]
    found = {"machine": [f"Measured on {result.date}; {machine}.\n", table(["peer", "version"], peers) * bool(peers)]}
    subject = f"weft's version: {result.versions['weft']}.\n" if "weft" in result.versions else ""
    for group, rows in result.groups().items():
        notes = "".join(wrapped(f"- {note}", indent="  ") for note in notes_of(rows))
        found[group] = [wrapped(method_of(result, group)), group_table(rows), notes, subject]
    return {name: "\n".join(part for part in parts if part.strip()) for name, parts in found.items()}


def page_of(found: dict[str, str]) -> str:
    return TITLE + "".join(f"\n## {name}\n\n{section}" for name, section in found.items())


def markdown(result: Result) -> str:
    return page_of(sections(result))


def updated(page: str, result: Result) -> str:
    """Replaces or adds the result's groups in a page that `markdown` wrote, and keeps its other groups and peers."""
    title, *parts = re.split(r"\n## (.*)\n\n", page)
    if title != TITLE:
        raise Failure("--update needs a page that bench/run report wrote: make one with --out PAGE.md")
    earlier = dict(zip(parts[::2], parts[1::2]))
    lines = re.findall(r"(?m)^\| (.*) \| (.*) \|$", earlier.get("machine", ""))[1:]
    versions = [(unescaped(name), unescaped(version)) for name, version in lines]
    return page_of(earlier | sections(result, versions))
