#!/usr/bin/env python3
"""Runs bench-streams, RxJava 3 and Node's streams, and prints nanoseconds an item as a Markdown table."""

import argparse
import json
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
JARS = "/usr/share/java/rxjava.jar:/usr/share/java/reactive-streams.jar"


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def peer_time(expected: str, *command: object) -> float | None:
    """Each case has a process of its own, so that the others do not spoil its compiler's profile."""
    words = output_of(*command).split()
    if not words:
        return None
    if words[1] != expected:
        raise SystemExit(f"{command} computed {words[1]}, and weft {expected}")
    return float(words[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build/release", help="the build tree")
    parser.add_argument("--seconds", type=float, default=0.2, help="the least time for each round")
    parser.add_argument("--filter", default=".", help="a regular expression for the cases")
    arguments = parser.parse_args()

    classes = arguments.build / "java"
    output_of("javac", "-cp", JARS, "-d", classes, HERE / "Streams.java")
    ours = output_of(
        arguments.build / "bin/bench-streams",
        "--benchmark_format=json",
        f"--benchmark_min_time={arguments.seconds}",
        f"--benchmark_filter={arguments.filter}",
    )

    print("| case | items | weft | RxJava | Node | best peer / weft |")
    print("|---" * 6 + "|")
    for run in json.loads(ours)["benchmarks"]:
        case, count = run["name"].split("/")[:2]
        peers = [
            peer_time(run["label"], *command, case, count, arguments.seconds)
            for command in (("java", "-cp", f"{JARS}:{classes}", "Streams"), ("node", HERE / "streams.js"))
        ]
        cells = " | ".join("" if time is None else f"{time:.1f}" for time in [run["real_time"], *peers])
        ratio = min(time for time in peers if time is not None) / run["real_time"]
        print(f"| `{case}` | {int(count):,} | {cells} | {ratio:.2g} |", flush=True)


if __name__ == "__main__":
    main()
