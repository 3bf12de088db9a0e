from collections.abc import Iterable
from itertools import chain, count, cycle, repeat
from pathlib import Path
from xml.etree import ElementTree

from .. import placement, text
from ..cases import Case, Reading
from ..errors import Failure
from ..programs import Program
from ..results import Entry, Row, load
from ..runner import measure
from .support import Test, result, row, run

PROGRAMS = [Program("weft", "subject", ()), Program("Go", "peer", ())]
NEAR, FAR, MOVING = (40, 50), (190, 210), (45, 200)  # The crossing times before and after a turn.
BOTH = result(row("apps/store/2", [10, 10], [20, 20], 45), row("apps/store/2", [80, 80], [40, 40], 200))
# Written before the suite measured crossing times.
UNPLACED = Path(__file__).with_name("unplaced.json")


def times(rows: Iterable[Row]) -> list[tuple[float | None, list[list[float]]]]:
    return [(each.crossing, [entry.samples.get("time", []) for entry in each.entries]) for each in rows]


class Grouping(Test):
    def test_only_the_factor_between_crossing_times_matters(self) -> None:
        for unit in (0.01, 1, 100):
            groups = placement.grouped([215, 48, 12, 40, 180], lambda crossing: crossing * unit)
            self.assertEqual(groups, [[12], [48, 40], [215, 180]])

    def test_small_steps_do_not_join_two_placements(self) -> None:
        self.assertEqual(placement.grouped([40, 70, 120, 200], float), [[40, 70], [120, 200]])


class Turns(Test):
    def measured(self, rounds: int, turns: Iterable[tuple[float, float]], failing: int = 0) -> list[Row]:
        """The time of a turn is its number."""
        crossings, numbers = chain.from_iterable(turns), count(1)

        def turn(_: Program) -> Reading:
            self.turns = next(numbers)
            if self.turns == failing:
                raise Failure("it crashed")
            return Reading({"time": self.turns})

        return measure(Case("a/b", "", PROGRAMS, turn, crossing=lambda: next(crossings)), rounds)

    def test_each_sample_has_its_crossing_time(self) -> None:
        (only,) = self.measured(2, [(40, 42), (44, 44), (50, 46), (39, 39)])
        self.assertEqual(only.entries[0].samples, {"time": [1, 4], "crossing": [41, 39]})
        self.assertEqual(only.entries[1].samples, {"time": [2, 3], "crossing": [44, 48]})

    def test_a_turn_during_which_the_cores_moved_is_taken_again(self) -> None:
        self.assertEqual(times(self.measured(1, [MOVING, FAR, FAR, FAR])), [(200, [[4], [2, 3]])])

    def test_each_placement_has_a_row_and_one_has_all_rounds(self) -> None:
        rows = self.measured(4, [FAR] * 6 + [NEAR] * 8)
        self.assertEqual(times(rows), [(45, [[8, 9, 12, 13], [7, 10, 11, 14]]), (200, [[1, 4, 5], [2, 3, 6]])])

    def test_a_placement_with_too_few_turns_has_no_row(self) -> None:
        self.assertEqual(times(self.measured(2, [FAR] * 2 + [NEAR] * 4)), [(45, [[4, 5], [3, 6]])])

    def test_a_placement_that_a_program_missed_has_no_row(self) -> None:
        self.assertEqual(times(self.measured(1, [NEAR, FAR, FAR, FAR])), [(200, [[4], [2, 3]])])

    def test_the_rounds_are_bounded_and_what_they_gave_is_kept(self) -> None:
        self.assertEqual(times(self.measured(3, chain([NEAR, NEAR], repeat(MOVING)))), [(45, [[1], [2]])])
        self.assertEqual(self.turns, 20)

    def test_programs_that_never_share_a_placement_have_no_figures(self) -> None:
        (only,) = self.measured(1, cycle([NEAR, FAR, FAR, NEAR]))
        self.assertEqual(only.measured(), [])
        self.assertIn("never kept one placement", only.entries[0].error)

    def test_a_program_that_fails_loses_its_samples_and_is_not_waited_for(self) -> None:
        rows = self.measured(2, repeat((45, 45)), failing=3)
        self.assertEqual(times(rows), [(45, [[1, 4], []])])
        self.assertEqual(rows[0].entries[1].error, "it crashed")


class Reports(Test):
    def merged(self, *results: Path) -> list[Row]:
        self.assertEqual(run("report", *results, "--out", self.folder / "merged.json").status, 0)
        return load(self.folder / "merged.json").rows

    def test_each_report_has_a_ratio_for_each_placement(self) -> None:
        self.assertRegex(text.summary(BOTH.rows[0]), r"^apps/store/2 \(crossing 45 ns\): .* 2\.0x$")
        html, svg, markdown = outputs = [self.folder / f"out.{kind}" for kind in ("html", "svg", "md")]
        run("report", self.saved("a.json", BOTH), *(f"--out={path}" for path in outputs))
        self.assertIn("| store/2 | 45 ns | 10 ns | 20 ns | 2.0x |", markdown.read_text())
        self.assertIn("| store/2 | 200 ns | 80 ns | 40 ns | 0.50x |", markdown.read_text())
        self.assertIn("store/2 (crossing 200 ns)</b>weft 80 ns · Go 40 ns · 0.50x", html.read_text())
        labels = " ".join(" ".join(ElementTree.parse(svg).getroot().itertext()).split())
        self.assertIn("(crossing 45 ns) 2.0x Go apps/store/2 (crossing 200 ns) 0.50x Go", labels)

    def test_merging_replaces_only_the_same_placement(self) -> None:
        later = row("apps/store/2", [7], [20], 52)
        rows = self.merged(self.saved("a.json", BOTH), self.saved("b.json", result(later)))
        self.assertEqual(rows, [later, BOTH.rows[1]])

    def test_a_row_with_no_placement_replaces_all_and_is_replaced_by_any(self) -> None:
        plain = result(row("apps/store/2", [7], [20]))
        paths = self.saved("a.json", BOTH), self.saved("b.json", plain)
        self.assertEqual(self.merged(*paths), plain.rows)
        self.assertEqual(self.merged(*reversed(paths)), BOTH.rows)

    def test_diff_compares_only_the_same_placement(self) -> None:
        new = self.saved("new.json", BOTH)
        for was, status, verdict in ((10, 0, "noise"), (5, 1, "worse")):
            outcome = run("diff", self.saved("old.json", result(row("apps/store/2", [was] * 2, [20, 20], 50))), new)
            self.assertEqual(outcome.status, status)
            self.assertRegex(outcome.output, rf"\| 45 ns \| {was} ns \| 10 ns .*\| {verdict} \|\n")
            self.assertRegex(outcome.output, r"\| 200 ns \|  \| 80 ns [| ]*\| other placement \|\n")

    def test_diff_sees_a_failure_in_any_placement(self) -> None:
        failed = row("apps/store/2", [1])
        failed.entries = [Entry("weft", "subject", error="it crashed")]
        self.assertEqual(run("diff", self.saved("a.json", BOTH), self.saved("b.json", result(failed))).status, 1)

    def test_a_result_with_no_crossing_times_opens_whole(self) -> None:
        self.assertEqual(load(UNPLACED).to_json(), UNPLACED.read_text())
        self.assertNotIn("crossing", run("report", UNPLACED).output)
        new = result(row("actors/ring/1", [1, 1]), row("actors/ring/2", [1e6, 1e6], crossing=200))
        for each in new.rows:
            each.scale = 0.01
        outcome = run("diff", UNPLACED, self.saved("new.json", new))
        self.assertEqual(outcome.status, 0)
        self.assertIn("1 better, 1 other placement.", outcome.output)
