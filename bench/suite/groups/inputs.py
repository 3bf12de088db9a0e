"""Seeded data to compress, parse and search."""

import gzip
import json
import random
from collections.abc import Callable
from functools import cache
from itertools import accumulate, cycle
from pathlib import Path

from ..cases import Setup

WORDS = "the quick brown fox jumps over a lazy dog while seven wizards quietly box".split()
RARE = ["café", '"quoted"', "line\n", "東京"]
DISTINCT = 10**6  # Larger inputs repeat. Deflate cannot see that, for it looks back only 32 KiB.


def user(draw: random.Random) -> object:
    return {
        "id": draw.randrange(10**6),
        "name": f"{draw.choice(WORDS)} {draw.randrange(10**6)}",
        "active": draw.random() < 0.5,
        "score": draw.randrange(10**4) / 100,
        "tags": draw.choices(WORDS, k=draw.randrange(4)),
        "address": {"city": draw.choice(WORDS), "zip": draw.randrange(10**5)},
    }


def post(draw: random.Random) -> object:
    words = (draw.choice(RARE if draw.random() < 0.03 else WORDS) for _ in range(draw.randrange(10, 110)))
    return {"id": draw.randrange(10**6), "text": " ".join(words)}


def log_line(draw: random.Random) -> str:
    address = ".".join(str(draw.randrange(256)) for _ in range(3))
    request = f"{draw.choice(['GET', 'POST', 'HEAD'])} /{draw.choice(WORDS)}/{draw.randrange(10**4)}"
    return f"10.{address} {request} {draw.choice([200, 404])} {' '.join(draw.choices(WORDS, k=3))}\n"


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


ITEMS: dict[str, Callable[[random.Random], str]] = {
    "records": lambda draw: compact(user(draw)),
    "indented": lambda draw: json.dumps(user(draw), indent=2),
    "numbers": lambda draw: compact([draw.uniform(-180, 180), draw.uniform(-90, 90)]),
    "posts": lambda draw: compact(post(draw)),
    "log": log_line,
}


@cache
def items(kind: str) -> list[bytes]:
    draw = random.Random(1)
    if kind == "noise":
        return [draw.randbytes(100) for _ in range(DISTINCT // 100)]
    if kind == "text":  # Words whose frequencies follow Zipf's law, as a language's do.
        words = ["".join(draw.choices("etaoinshrdlucmfw", k=draw.randint(2, 9))) + " " for _ in range(5000)]
        weights = list(accumulate(1 / rank for rank in range(1, 5001)))
        return ["".join(draw.choices(words, cum_weights=weights, k=15)).encode() for _ in range(DISTINCT // 100)]
    return [ITEMS[kind](draw).encode() for _ in range(DISTINCT // 100)]


def content(kind: str, size: int) -> bytes:
    """Whole items, as few as reach the size."""
    chosen = []
    for item in cycle(items(kind)):
        chosen.append(item)
        if (size := size - len(item)) <= 0:
            break
    return b"".join(chosen) if kind in ("noise", "text", "log") else b"[" + b",".join(chosen) + b"]"


def file(setup: Setup, kind: str, size: int) -> Path:
    """Only a scale below 1 changes the size, and only of large inputs."""
    size = min(size, max(10**4, round(size * setup.scale)))
    return setup.file(f"{kind}-{size}", lambda: content(kind, size))


def packed(setup: Setup, plain: Path) -> Path:
    return setup.file(f"{plain.name}.gz", lambda: gzip.compress(plain.read_bytes(), 6))
