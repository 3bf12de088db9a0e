"""Tells apart the placements of a machine's cores, by the time that a cache line takes to cross between them.

The host of a virtual machine may move its cores, from one shared cache to separate ones and back, at any moment. That
changes what threads pay to share data several times over, and by another factor for each program.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

# Crossing times vary by some tenths within a placement, and by three times or more between two of them.
FACTOR = 2


def same(first: float | None, second: float | None) -> bool:
    """None stands for a crossing time that was not measured, and is like no other."""
    if first is None or second is None:
        return first is second
    return max(first, second) <= FACTOR * min(first, second)


def grouped(items: Iterable[T], crossing: Callable[[T], float | None]) -> list[list[T]]:
    """The items of each placement, from the nearest. Any two of a group have the same, and keep their order."""
    groups, rest = [], list(items)
    while rest:
        least = crossing(min(rest, key=lambda item: crossing(item) or 0))
        groups.append([item for item in rest if same(least, crossing(item))])
        rest = [item for item in rest if not same(least, crossing(item))]
    return groups
