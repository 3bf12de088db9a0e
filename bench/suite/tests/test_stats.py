import random
import unittest

from .. import stats
from ..changes import verdict
from ..text import quantity


class Statistics(unittest.TestCase):
    def test_a_percentile_is_the_nearest_rank(self) -> None:
        samples = range(1, 2001)
        self.assertEqual([stats.percentile(samples, at) for at in (500, 990, 999)], [1000, 1980, 1998])
        self.assertEqual(stats.percentile([1, 2, 3], 999), 3)
        self.assertEqual(stats.percentile([7], 500), 7)

    def test_spread_is_half_of_the_range(self) -> None:
        self.assertAlmostEqual(stats.spread([90, 100, 130]), 0.2)
        self.assertEqual(stats.spread([0, 0]), 0)

    def test_an_interval_is_students(self) -> None:
        # The logarithms have a deviation of ln 2 on each side: exp(2.776 * ln 2 * sqrt(2 / 3)) is 4.812.
        ratio = stats.ratio([1, 2, 4], [10, 20, 40])
        self.assertAlmostEqual(ratio.value, 10)
        self.assertAlmostEqual(ratio.high, 48.12, places=1)
        self.assertAlmostEqual(ratio.low, 2.078, places=2)

    def share_called_changed(self, factor: float, rounds: int) -> float:
        draw = random.Random(1)

        def side(mean: float) -> list[float]:
            return [mean * draw.lognormvariate(0, 0.08) for _ in range(rounds)]

        return sum(stats.ratio(side(100), side(100 * factor)).direction() != 0 for _ in range(400)) / 400

    def test_noise_is_seldom_called_change(self) -> None:
        for rounds in (2, 3, 9):
            self.assertLess(self.share_called_changed(1, rounds), 0.05)

    def test_change_is_found(self) -> None:
        self.assertGreater(self.share_called_changed(1.6, 3), 0.9)
        self.assertGreater(self.share_called_changed(1.2, 9), 0.9)

    def test_verdicts(self) -> None:
        slower = stats.ratio([100, 101, 99], [150, 151, 149])
        self.assertEqual(verdict(slower), "worse")
        self.assertEqual(verdict(slower, drift=1.5), "drift")
        self.assertEqual(verdict(stats.ratio([100, 100], [50, 50])), "better")
        self.assertEqual(verdict(stats.ratio([100, 100], [101, 101])), "noise")
        self.assertEqual(verdict(stats.ratio([100], [500, 500])), "too few rounds")

    def test_quantities_round_before_they_choose_a_unit(self) -> None:
        figures = [quantity(value, "ns") for value in (0, 0.8123, 999.7, 12_345, 4e12)]
        self.assertEqual(figures, ["0 ns", "0.812 ns", "1 µs", "12.3 µs", "4000 s"])
