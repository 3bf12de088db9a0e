"""The right answers to the workloads, worked out without running any of them."""

from collections.abc import Sequence
from functools import cache, reduce
from operator import xor

QUEENS = {6: 4, 7: 40, 8: 92, 9: 352, 10: 724, 11: 2680, 12: 14_200, 13: 73_712, 14: 365_596, 15: 2_279_184}


def triangle(n: int) -> int:
    return n * (n + 1) // 2


def fibonacci(n: int) -> int:
    low, high = 0, 1
    for _ in range(n):
        low, high = high, low + high
    return low


def payload(n: int, size: int) -> int:
    whole, rest = divmod(n, 128)
    return 2 * (whole * triangle(127) + triangle(rest)) + n * size


@cache
def big(n: int) -> int:
    total = 0
    for state in range(1, 121):
        for _ in range(n):
            state = state * 75 % 65537
            total += state % 120
    return total


@cache
def xorshift(x: int) -> int:
    for _ in range(5000):
        x ^= x << 13 & 0xFFFFFFFF
        x ^= x >> 17
        x ^= x << 5 & 0xFFFFFFFF
    return x


def image(x: int, images: Sequence[int]) -> int:
    """A linear function of `x`, which is given by its images of the single bits."""
    return reduce(xor, (each for bit, each in enumerate(images) if x >> bit & 1), 0)


@cache
def skew(n: int) -> int:
    """xorshift is linear, so the image of a value is the xor of the images of its bits."""
    images = [xorshift(1 << bit) for bit in range((100 * n).bit_length())]
    return sum(image(x, images) for x in range(1, 100 * n + 1))
