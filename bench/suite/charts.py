"""Bar charts as SVG."""

import math
from collections.abc import Sequence
from html import escape

from .results import METRICS, Row
from .text import figure, placed, times

COLOURS = {"subject": "#2563eb", "variant": "#93b4f5", "peer": "#8b95a5", "floor": "#c9ced6"}
LOSS = "#d9730d"
LINE = 22


def text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y + 15}" text-anchor="{anchor}">{escape(content)}</text>'


def bar(start: float, end: float, y: float, colour: str) -> str:
    place = f'x="{min(start, end):.1f}" y="{y + 3}" width="{max(abs(end - start), 1):.1f}"'
    return f'<rect {place} height="16" rx="2" fill="{colour}"/>'


def line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.1f} {y1}L{x2:.1f} {y2}" stroke="#1f2937"/>'


def svg(width: int, height: int, label: str, parts: Sequence[str]) -> str:
    """It has its own background, so that it reads on a dark page too."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" '
        f'aria-label="{escape(label)}" font-family="system-ui, sans-serif" font-size="13" fill="#1f2937">\n'
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def shortened(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"


def costs(row: Row, metric: str) -> str:
    """The median of each program, with a line from its least sample to its greatest."""
    entries = [entry for entry in row.entries if metric in entry.samples]
    left, room = 170, 230
    scale = room / (max(max(entry.samples[metric]) for entry in entries) or 1)
    title = f"{METRICS[metric][0]}, less is better"
    parts = [text(left, 0, title)]
    for index, entry in enumerate(entries, 1):
        y, samples = index * LINE, entry.samples[metric]
        parts += [
            text(left - 8, y, shortened(entry.name, 22), "end"),
            bar(left, left + entry.median(metric) * scale, y, COLOURS[entry.role]),
            line(left + min(samples) * scale, y + 11, left + max(samples) * scale, y + 11),
            text(left + max(samples) * scale + 6, y, figure(entry, metric)),
        ]
    return svg(left + room + 70, (len(entries) + 1) * LINE + 4, title, parts)


def leads(rows: Sequence[Row]) -> str:
    """The ratio to the best peer, on a logarithmic axis, so that a loss looks as large as the same gain."""
    ratios = [(row, lead, peer) for row in rows if (lead := row.lead()) and (peer := row.best("peer"))]
    if not ratios:
        return ""
    logs = [math.log2(lead) for _, lead, _ in ratios]
    least, most = min(0, *logs), max(1, *logs)
    left, room = 380 if any(row.crossing for row in rows) else 260, 380
    scale = room / (most - least)
    axis = left - least * scale
    title = "The best peer's cost over weft's, on a logarithmic axis"
    parts = [text(left, 6, title)]
    for index, ((row, lead, peer), log) in enumerate(zip(ratios, logs)):
        y, end = 34 + index * LINE, axis + log * scale
        parts += [
            text(left - 8, y, placed(shortened(row.name, 36), row), "end"),
            bar(axis, end, y, COLOURS["subject"] if lead >= 1 else LOSS),
            text(max(axis, end) + 6, y, f"{times(lead)} {shortened(peer.name, 18)}"),
        ]
    bottom = 34 + len(ratios) * LINE
    parts += [line(axis, 32, axis, bottom + 2), text(axis, bottom + 2, "1x", "middle")]
    return svg(left + room + 170, bottom + LINE + 6, title, parts)
