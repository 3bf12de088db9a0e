#!/usr/bin/env python3
"""Times weft's codecs beside Node's, and weft-pack beside pigz, and prints Markdown tables."""

import argparse
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
KINDS = ["text", "json", "noise"]
SIZES = {"100 B": 100, "10 kB": 10**4, "1 MB": 10**6, "10 MB": 10**7, "100 MB": 10**8}
WHOLE = ["100 B", "10 kB", "1 MB", "100 MB"]
CIPHERS = ["sha256", "sha512", "hmac", "aes-256-gcm", "chacha20-poly1305", "ed25519", "base64"]
# An operation, the kinds of data and the sizes.
GROUPS = {
    "gzip": [("gzip", KINDS, WHOLE)],
    "gunzip": [("gunzip", KINDS, WHOLE), ("gunzip-async", ["text", "json"], WHOLE)],
    "flows": [
        ("gzip-flow", ["text", "json"], ["10 kB", "10 MB"]),
        ("gunzip-flow", ["text", "json"], ["10 kB", "10 MB"]),
        ("gzip-events", ["json"], ["10 kB"]),
    ],
    "crypto": [(operation, ["noise"], WHOLE) for operation in CIPHERS],
}


@cache
def sample(kind: str) -> bytes:
    """It is repeated to make an input. Deflate cannot see that, for it looks back only 32 KiB."""
    rng = random.Random(1)
    if kind == "noise":
        return rng.randbytes(10**6)
    if kind == "text":
        files = sorted(ROOT.glob("docs/*.md")) + sorted(ROOT.glob("core/**/*.?pp"))
        return b"".join(file.read_bytes() for file in files)
    records = [
        {"id": rng.randrange(10**5), "name": f"user{rng.randrange(500)}", "active": rng.random() < 0.5}
        for _ in range(20_000)
    ]
    return json.dumps(records, separators=(",", ":")).encode()


def input_file(folder: Path, kind: str, size: str, packed: bool = False) -> Path:
    path = folder / f"{kind}-{SIZES[size]}"
    if not path.exists():
        path.write_bytes((sample(kind) * (SIZES[size] // len(sample(kind)) + 1))[: SIZES[size]])
    if packed and not path.with_suffix(".gz").exists():
        subprocess.run(["pigz", "--keep", "--no-name", path], check=True)
    return path.with_suffix(".gz") if packed else path


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def table(peer: str) -> Callable[[str, list[float], list[float]], None]:
    """Prints the head, and returns what prints a row from each side's seconds and output size."""
    print(f"\n| | weft | {peer} | speed | output size |\n|---|---|---|---|---|")
    return lambda name, ours, theirs: print(
        f"| {name} | {duration(ours[0])} | {duration(theirs[0])} | {theirs[0] / ours[0]:.2f}x "
        f"| {ours[1] / theirs[1]:.1%} |",
        flush=True,
    )


def against_node(group: str, programs: Path, folder: Path) -> None:
    row = table("Node")
    for operation, kinds, sizes in GROUPS[group]:
        cases = [(kind, size) for kind in kinds for size in sizes]
        jobs = [f"{operation}:{input_file(folder, *case, packed='gunzip' in operation)}" for case in cases]
        ours, theirs = (
            [[float(word) for word in line.split()] for line in subprocess.check_output(command + jobs).splitlines()]
            for command in ([str(programs / "bench-codecs")], ["node", str(HERE / "codecs.js")])
        )
        for (kind, size), one, other in zip(cases, ours, theirs, strict=True):
            row(f"{operation}, {size} of {kind}", one, other)


def against_pigz(programs: Path, folder: Path) -> None:
    def run(command: list[str], path: Path) -> list[float]:
        """The best of the runs that start within 600 ms."""
        runs: list[list[float]] = []
        while sum(seconds for seconds, _ in runs) < 0.6:
            with tempfile.TemporaryFile(dir=folder) as output:
                start = time.perf_counter()
                subprocess.run([*command, "--stdout", path], stdout=output, stderr=subprocess.DEVNULL, check=True)
                runs.append([time.perf_counter() - start, output.seek(0, 2)])
        return min(runs)

    row = table("pigz")
    for kind in KINDS:
        for level, size in ((1, "100 MB"), (6, "100 MB"), (9, "10 MB")):
            path = input_file(folder, kind, size)
            ours = run([str(programs / "weft-pack"), f"--level={level}"], path)
            row(f"level {level}, {size} of {kind}", ours, run(["pigz", f"-{level}"], path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/release/bin", help="weft's programs")
    parser.add_argument("--only", nargs="+", choices=[*GROUPS, "pack"], default=[*GROUPS, "pack"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for group in arguments.only:
            if group == "pack":
                against_pigz(arguments.bin, Path(folder))
            else:
                against_node(group, arguments.bin, Path(folder))


if __name__ == "__main__":
    main()
