"""Summaries of samples, and whether two sets of them differ."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# Student's t that leaves 2.5% in each tail, by degrees of freedom.
T_975 = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 8: 2.306, 10: 2.228, 15: 2.131, 30: 2.042}
# A smaller change is not called one, however steady the rounds are.
LEAST_CHANGE = 1.02


def percentile(ordered: Sequence[float], per_mille: int) -> float:
    """The least sample that this many thousandths of them do not exceed."""
    return ordered[max(0, -(-len(ordered) * per_mille // 1000) - 1)]


def spread(samples: Sequence[float]) -> float:
    """Half of the range, as a share of the median."""
    middle = statistics.median(samples)
    return (max(samples) - min(samples)) / 2 / middle if middle else 0


class Ratio(NamedTuple):
    """An estimate, and its 95% confidence interval."""

    value: float
    low: float
    high: float

    def over(self, divisor: float) -> "Ratio":
        return Ratio(self.value / divisor, self.low / divisor, self.high / divisor)

    def direction(self) -> int:
        """1 if it is clearly above one, -1 if clearly below, and 0 if that may be noise."""
        return (self.low > LEAST_CHANGE) - (self.high < 1 / LEAST_CHANGE)


def ratio(before: Sequence[float], after: Sequence[float]) -> Ratio:
    """`after` over `before`, by Welch's test on logarithms, since noise in timings multiplies."""
    sides = [[math.log(sample) for sample in side] for side in (before, after)]
    value = math.exp(statistics.fmean(sides[1]) - statistics.fmean(sides[0]))
    if min(map(len, sides)) < 2:
        return Ratio(value, 0, math.inf)
    errors = [statistics.variance(side) / len(side) for side in sides]
    if not any(errors):
        return Ratio(value, value, value)
    freedom = sum(errors) ** 2 / sum(error**2 / (len(side) - 1) for error, side in zip(errors, sides))
    t = T_975[max(listed for listed in T_975 if listed <= freedom + 1e-9)]
    margin = math.exp(t * math.sqrt(sum(errors)))
    return Ratio(value, value / margin, value * margin)
