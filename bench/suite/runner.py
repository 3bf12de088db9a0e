"""Builds what the cases need, and gives their programs turns."""

import os
import platform
import re
import sys
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from . import placement
from .cases import Case, Reading
from .errors import Failure
from .processes import CORES
from .programs import Program, Programs
from .results import Entry, Result, Row

# A case takes at most twice the rounds that were asked for, and this many more.
SPARE_ROUNDS = 4
# A placement with fewer turns of some program is left out, unless none has more.
ENOUGH_TURNS = 3


def say(text: str) -> None:
    """Replaces the line of progress, if there is one."""
    print("\r\033[K" * sys.stderr.isatty() + text, file=sys.stderr, flush=True)


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text[:79]}", end="", file=sys.stderr, flush=True)


def new_result() -> Result:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = {
        "processor": models[0] if models else platform.machine(),
        "cores": str(len(CORES)),
        "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGESIZE') / 2**30:.0f} GiB",
        "kernel": f"Linux {platform.release()}",
    }
    return Result(f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC", machine)


def prepare(cases: Sequence[Case], programs: Programs, build: bool, result: Result) -> list[Case]:
    """Notes each program's version, and returns the cases without the peers that are missing."""
    everyone = [program for case in cases for program in (*case.programs, *case.tools)]
    ours = {program.target: program for program in everyone if program.target}
    if build:
        programs.build_weft(ours)
    for program in ours.values():
        result.versions["weft"] = programs.version(program)
    missing = set()
    for recipe, program in {program.recipe: program for program in everyone if program.recipe}.items():
        name = program.name.partition(",")[0]
        try:
            if build:
                say(f"Preparing {name} ({recipe})")
                programs.build_peer(recipe)
            result.versions[name] = programs.version(program)
        except Failure as failure:
            say(f"Skipping {name}: {failure}")
            result.skipped[name] = str(failure)
            missing.add(recipe)
    kept = (replace(case, programs=[each for each in case.programs if each.recipe not in missing]) for case in cases)
    return [case for case in kept if case.programs]


class Turn(NamedTuple):
    program: str
    metrics: dict[str, float]


def take_turn(case: Case, program: Program) -> tuple[Reading, bool]:
    """The reading, with its crossing time if the case has one, and whether the cores kept their placement."""
    before = case.crossing() if case.crossing else None
    reading = case.turn(program)
    if not all(reading.metrics[metric] > 0 for metric in (case.metric, *case.also)):
        raise Failure("the turn was too small to measure")
    if case.crossing is None or before is None:
        return reading, True
    after = case.crossing()
    metrics = reading.metrics | {"crossing": (before + after) / 2}
    return replace(reading, metrics=metrics), placement.same(before, after)


def comparable(turns: Sequence[Turn], programs: Collection[str], least: int) -> list[list[Turn]]:
    """The turns of each placement in which each of the programs has had that many."""
    groups = placement.grouped(turns, lambda turn: turn.metrics.get("crossing"))
    return [each for each in groups if all(sum(turn.program == name for turn in each) >= least for name in programs)]


def rows_of(case: Case, turns: Sequence[Turn], errors: Mapping[str, str]) -> list[Row]:
    entries = {each.name: Entry(each.name, each.role, error=errors.get(each.name, "")) for each in case.programs}
    for turn in turns:
        for metric, value in turn.metrics.items():
            entries[turn.program].samples.setdefault(metric, []).append(float(f"{max(value, 0):.5g}"))
    names = {metric: f"{case.name}/{metric}" if case.also else case.name for metric in (case.metric, *case.also)}
    return [Row(name, case.about, metric, list(entries.values()), list(case.notes)) for metric, name in names.items()]


def measure(case: Case, rounds: int, place: str = "") -> list[Row]:
    """Gives a row for each placement in which every program had enough turns.

    Each round starts with another program. One that fails has no figures and no further turn. A turn during which the
    placement changed is not used, and rounds are added until one placement has `rounds` turns of every program.
    """
    working = {program.name for program in case.programs}
    turns: list[Turn] = []
    errors: dict[str, str] = {}
    checksums: dict[str, str] = {}  # Who first gave each.
    for number in range(2 * rounds + SPARE_ROUNDS):
        first = number % len(case.programs)
        for program in (*case.programs[first:], *case.programs[:first]):
            if program.name not in working:
                continue
            show_progress(f"{place} {case.name}: {program.name}, round {number + 1} of {max(rounds, number + 1)}")
            try:
                reading, steady = take_turn(case, program)
            except (Failure, OSError) as failure:
                errors[program.name] = str(failure)
                working.remove(program.name)
                turns = [turn for turn in turns if turn.program in working]
                continue
            if reading.checksum is not None:
                checksums.setdefault(reading.checksum, program.name)
            if steady:
                turns.append(Turn(program.name, reading.metrics))
        if comparable(turns, working, rounds):
            break
    fewest = (least for least in range(min(rounds, ENOUGH_TURNS), 0, -1) if comparable(turns, working, least))
    if len(checksums) > 1:
        error = "the checksums differ: " + ", ".join(f"{name} gave {value}" for value, name in checksums.items())
    elif least := next(fewest, 0):
        return [row for group in comparable(turns, working, least) for row in rows_of(case, group, errors)]
    else:
        error = "the cores never kept one placement for a turn of every program"
    return rows_of(case, [], dict.fromkeys(working, error) | errors)


def measure_all(cases: Sequence[Case], rounds: int) -> Iterator[tuple[str, Row]]:
    """Gives each row, and how far the run has come."""
    start = time.monotonic()
    for number, case in enumerate(cases, 1):
        minutes, seconds = divmod(int(time.monotonic() - start), 60)
        place = f"[{number}/{len(cases)} {minutes}:{seconds:02}]"
        for row in measure(case, rounds, place):
            yield place, row
