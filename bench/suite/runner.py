"""Builds what the cases need, and gives their programs turns."""

import os
import platform
import re
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from .cases import Case
from .errors import Failure
from .processes import CORES
from .programs import Programs
from .results import Entry, Result, Row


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


def measure(case: Case, rounds: int, place: str = "") -> Row:
    """Each round starts with another program. One that fails has no figures and no further turn."""
    entries = [Entry(program.name, program.role) for program in case.programs]
    turns = list(zip(case.programs, entries))
    checksums: dict[str, str] = {}  # Who first gave each.
    for number in range(rounds):
        first = number % len(turns)
        for program, entry in turns[first:] + turns[:first]:
            if entry.error:
                continue
            show_progress(f"{place} {case.name}: {program.name}, round {number + 1} of {rounds}")
            try:
                reading = case.turn(program)
                if not reading.metrics[case.metric] > 0:
                    raise Failure("the turn was too small to measure")
            except (Failure, OSError) as failure:
                entry.error, entry.samples = str(failure), {}
                continue
            if reading.checksum is not None:
                checksums.setdefault(reading.checksum, program.name)
            for metric, value in reading.metrics.items():
                entry.samples.setdefault(metric, []).append(float(f"{max(value, 0):.5g}"))
    if len(checksums) > 1:
        error = "the checksums differ: " + ", ".join(f"{name} gave {value}" for value, name in checksums.items())
        entries = [Entry(entry.name, entry.role, error=entry.error or error) for entry in entries]
    return Row(case.name, case.about, case.metric, entries, list(case.notes))


def measure_all(cases: Sequence[Case], rounds: int) -> Iterator[tuple[str, Row]]:
    """Gives each row, and how far the run has come."""
    start = time.monotonic()
    for number, case in enumerate(cases, 1):
        minutes, seconds = divmod(int(time.monotonic() - start), 60)
        place = f"[{number}/{len(cases)} {minutes}:{seconds:02}]"
        yield place, measure(case, rounds, place)
