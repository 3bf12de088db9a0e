"""The right answers to the workloads of the apps group, all of which draw their numbers from a 64-bit xorshift."""

import struct
from collections import Counter
from collections.abc import Iterator
from functools import cache

from .checksums import image, triangle

WORD = 2**64 - 1
STORE_CLIENTS = 256
STORE_KEYS = 4096


def xorshift(x: int, lanes: int = 1) -> int:
    """`lanes` has a 1 at the bottom of each word of `x`. They lie 128 bits apart, so no shift reaches the next."""
    mask = WORD * lanes
    x ^= x << 13 & mask
    x ^= x >> 7 & mask
    return x ^ x << 17 & mask


def draws(clients: int, n: int) -> Iterator[int]:
    """The `n` numbers of each client. One long integer holds the state of them all, which is many times faster."""
    layout = struct.Struct("<" + "Q8x" * clients)
    lanes = int.from_bytes(layout.pack(*[1] * clients), "little")
    states = int.from_bytes(layout.pack(*range(1, clients + 1)), "little")
    for _ in range(n):
        states = xorshift(states, lanes)
        yield from layout.unpack(states.to_bytes(layout.size, "little"))


@cache
def store(n: int, keys: int = STORE_KEYS, hot: bool = False) -> int:
    """The answers for a key are 1, 2, 3 and so on, whichever clients get them."""
    counts = Counter(0 if hot and (x >> 32) % 2 == 0 else x % keys for x in draws(STORE_CLIENTS, n))
    return sum(map(triangle, counts.values()))


def store_context(n: int) -> int:
    return store(n) + n * triangle(STORE_CLIENTS)


@cache
def store_text(n: int) -> int:
    """Each answer for a key but the first is its value."""
    counts = Counter(x % STORE_KEYS for x in draws(STORE_CLIENTS, n))
    return sum((count - 1) * 4 * len(f"customer/session/{key}") for key, count in counts.items())


@cache
def low_bytes(n: int, clients: int) -> int:
    return sum(x % 256 for x in draws(clients, n))


def tiers(n: int) -> int:
    return 2 * (low_bytes(n, 128) + 128 * n)


@cache
def mesh(n: int, tokens: int, work: int) -> int:
    """xorshift is linear, so any number of its rounds can be had by repeated squaring."""
    values, images = list(range(1, tokens + 1)), [xorshift(1 << bit) for bit in range(64)]
    for bit in range((n * work).bit_length()):
        if n * work >> bit & 1:
            values = [image(x, images) for x in values]
        images = [image(x, images) for x in images]
    return sum(x % 256 for x in values)
