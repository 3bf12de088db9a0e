"""A result as one HTML page, with no script and nothing to fetch."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from . import charts
from .results import METRICS, Result, Row
from .text import figure, method_of, notes_of, over_floor, placed, quantity, spread, times

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2937; background: #fff; max-width: 980px; margin: 2em auto;
  padding: 0 1em }
h2 { margin-top: 2em; border-bottom: 1px solid #d8dce3 }
svg { max-width: 100%; height: auto; vertical-align: top }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: .8em 0;
  font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; text-align: right; border-bottom: 1px solid #e8ebf0 }
th:first-child, td:first-child, .facts td { text-align: left }
details { border-bottom: 1px solid #e8ebf0; padding: .3em 0 }
summary { cursor: pointer; overflow-wrap: anywhere }
summary b { display: inline-block; min-width: 20em; padding-right: 1em }
a { color: #1d4ed8 }
.aside { color: #5b6472 }
.error { color: #b42318; white-space: pre-wrap; overflow-wrap: anywhere }
"""
CHARTED = ("time", "cpu", "p50", "p99", "p999", "each", "memory")


def tag(name: str, content: str, style: str = "") -> str:
    """The content is text."""
    return f'<{name}{f" class={style}" if style else ""}>{escape(content)}</{name}>'


def tags(name: str, contents: Iterable[str], style: str = "") -> str:
    return "".join(tag(name, content, style) for content in contents)


def facts(table: Mapping[str, str]) -> str:
    lines = "".join(f"<tr>{tag('th', key)}{tag('td', value)}" for key, value in table.items())
    return f"<table class=facts>{lines}</table>"


def figures(row: Row) -> str:
    metrics = [metric for metric in METRICS if any(metric in entry.samples for entry in row.entries)]
    head = ["", *["throughput"] * ("time" in metrics), *(METRICS[metric][0] for metric in metrics), "rounds"]
    lines = []
    for entry in row.measured():
        rate = [quantity(1e9 / (entry.median("time") or 1), "/s")] if "time" in entry.samples else []
        cells = [f"{figure(entry, metric)} {spread(entry, metric)}" for metric in metrics]
        lines.append("<tr>" + tags("td", [entry.name, *rate, *cells, str(len(entry.samples[row.metric]))]))
    bars = "".join(charts.costs(row, metric) for metric in metrics if metric in CHARTED)
    return f"{bars}<table><tr>{tags('th', head)}{''.join(lines)}</table>" if lines else ""


def case(row: Row, is_open: bool) -> str:
    leading = [entry for role in ("subject", "peer") if (entry := row.best(role))]
    brief = [f"{entry.name} {figure(entry, row.metric)}" for entry in leading] + [times(row.lead())]
    brief += [f"{over_floor(row)} the floor"] if over_floor(row) else []
    errors = [f"{entry.name}: {entry.error}" for entry in row.entries if entry.error]
    return (
        f"<details{' open' * (is_open or bool(errors))}>"
        f"<summary>{tag('b', placed(row.title, row))}{escape(' · '.join(filter(None, brief)))}</summary>"
        f"{tag('p', row.about)}{tags('p', errors, 'error')}{figures(row)}{tags('p', row.notes, 'aside')}</details>\n"
    )


def overview(groups: Mapping[str, Sequence[Row]]) -> str:
    lines = []
    for number, (group, rows) in enumerate(groups.items()):
        leads = [lead for row in rows if (lead := row.lead())]
        ratios = map(times, (min(leads), statistics.geometric_mean(leads), max(leads)) if leads else [None] * 3)
        lost = {row.name for row in rows if (lead := row.lead()) and lead < 1}
        failed = {row.name for row in rows if any(entry.error for entry in row.entries)}
        cells = [str(len({row.name for row in rows})), *ratios, str(len(lost)), str(len(failed))]
        lines.append(f'<tr><td><a href="#group{number}">{escape(group)}</a>{tags("td", cells)}')
    head = ["group", "cases", "worst ratio", "geometric mean", "best ratio", "lost", "failed"]
    return f"<table><tr>{tags('th', head)}{''.join(lines)}</table>"


def html(result: Result) -> str:
    groups = result.groups()
    subject = next((entry.name for row in result.rows for entry in row.entries if entry.role == "subject"), "weft")
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>weft benchmarks</title><style>{STYLE}</style><h1>weft benchmarks</h1>",
        tag(
            "p",
            f"The programs of a case take turns, and each figure is the median of its rounds, ± half of their range. "
            f"A ratio is the best peer's cost over that of {subject}: above 1x, {subject} is ahead. "
            "Open a case for all of its figures.",
        ),
        overview(groups),
        tags("p", (f"{name} was skipped: {reason}" for name, reason in result.skipped.items()), "error"),
    ]
    for number, (group, rows) in enumerate(groups.items()):
        parts += [f'<h2 id="group{number}">{escape(group)}</h2>', tag("p", method_of(result, group))]
        parts += [charts.leads(rows) if subject == "weft" else ""]
        if notes := notes_of(rows):
            parts += [f"<h3>Where it is not like for like</h3><ul class=aside>{tags('li', notes)}</ul>"]
        parts += [case(row, is_open=len(rows) <= 3) for row in rows]
    parts += ["<h2>Machine</h2>", facts({"date": result.date} | result.machine)]
    parts += ["<h2>Versions</h2>", facts(result.versions)]
    return "\n".join(parts) + "\n"
