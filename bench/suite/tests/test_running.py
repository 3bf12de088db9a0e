import shlex
import sys
from pathlib import Path
from unittest import mock, skipIf

from ..cases import Case, Reading, Setup
from ..errors import Failure
from ..groups import service, workloads
from ..groups.apps import APPS
from ..groups.serving import Request, at_rate
from ..processes import CORES, serving
from ..programs import Program, Programs
from ..results import load
from ..runner import measure
from .support import TREE, Outcome, Test, run

PROGRAMS = [Program(name, "peer", ()) for name in "abc"]
SERVER = [sys.executable, str(Path(__file__).with_name("server.py"))]


class Options(Test):
    def test_a_filter_is_whole_parts_of_a_name(self) -> None:
        def names(*filters: str) -> list[str]:
            return [line.split()[0] for line in run("--list", *filters).output.splitlines()]

        self.assertEqual(names("ask")[:3], ["actors/ask/1", "actors/ask/2", "cluster/ask/64B"])
        self.assertEqual(names("ring/2", "actors/sk*/1"), ["actors/ring/2", "actors/skynet/1", "actors/skew/1"])
        self.assertEqual(len(names()), len(set(names())))

    def test_bad_options_are_refused_with_their_cause(self) -> None:
        self.assert_refused("no case matches 'pingpog'. The groups are: actors", "actors", "pingpog")
        self.assert_refused("no program called 'Java'", "actors", "--only", "Java")
        self.assert_refused("'0' is not a positive whole number", "--rounds", 0)
        self.assert_refused("'nan' is not a positive number", "--scale", "nan")
        self.assert_refused("bench-workloads has not been built", "ring", "--no-build", "--tree", self.folder)
        self.assert_refused("No closing quotation", "servers", "serve 'x")
        self.assert_refused("is empty", "servers", " ")
        self.assert_refused("does not start with /", "servers", "serve", "--path", "x")
        self.assert_refused("is not one line", "servers", "serve", "--header", "A: b\r\nC: d")
        self.assert_refused("No such file", "servers", "serve", "--body", self.folder / "absent")


class Turns(Test):
    def test_each_round_starts_with_another_program(self) -> None:
        order = []

        def turn(program: Program) -> Reading:
            order.append(program.name)
            return Reading({"time": len(order)})

        (row,) = measure(Case("a/b", "", PROGRAMS, turn), 3)
        self.assertEqual("".join(order), "abcbcacab")
        self.assertEqual(row.entries[0].samples, {"time": [1, 6, 8]})

    def test_each_further_metric_has_a_row_from_the_same_turns(self) -> None:
        case = Case("a/b", "", PROGRAMS, lambda _: Reading({"cpu": 1, "p99": 2}), "cpu", also=["p99"])
        found = [(row.name, row.entries[0].samples[row.metric]) for row in measure(case, 2)]
        self.assertEqual(found, [("a/b/cpu", [1, 1]), ("a/b/p99", [2, 2])])

    def test_checksums_that_differ_leave_no_figures(self) -> None:
        (row,) = measure(Case("a/b", "", PROGRAMS, lambda each: Reading({"time": 1}, str(each.name == "b"))), 1)
        self.assertEqual(row.measured(), [])
        self.assertIn("a gave False, b gave True", row.entries[0].error)

    def test_a_failure_spares_the_other_programs(self) -> None:
        def turn(program: Program) -> Reading:
            if program.name == "b":
                raise Failure("it crashed")
            return Reading({"time": 1})

        (row,) = measure(Case("a/b", "", PROGRAMS, turn), 2)
        self.assertEqual([entry.error for entry in row.entries], ["", "it crashed", ""])


class RealPrograms(Test):
    def measured(self, *arguments: object) -> Outcome:
        places = ["--tree", TREE, "--peers", self.folder, "--out", self.folder / "out"]
        return run(*arguments, "--no-build", "--rounds", 1, *places)

    def test_each_workload_gives_its_checksum_and_a_missing_peer_is_skipped(self) -> None:
        # A busy machine could exceed the limit of store-timeouts, and seem to move its cores at each turn.
        apps = [f"apps/{workload.name}" for workload in APPS if workload.name != "store-timeouts"]
        cases = ["savina", "strain/[!m]*", "actors/[!i]*", "tasks", *apps]
        with mock.patch.object(workloads, "crossing_time", return_value=50):
            outcome = self.measured(*cases, "--threads", 2, "--scale", 0.001)
        self.assertEqual(outcome.status, 0, outcome.errors)
        self.assertIn("Skipping Go: go-workloads has not been built", outcome.errors)
        rows = load(self.folder / "out.json").rows
        self.assertGreater(len(rows), 45)
        self.assertTrue(all(row.best("subject") for row in rows))
        self.assertEqual([row.name for row in rows if row.metric == "p99"], ["apps/tail/2"])

    @skipIf(len(CORES) < 2, "a crossing needs two cores")
    def test_the_crossing_time_is_measured_for_more_than_one_thread(self) -> None:
        cases = {case.name: case for case in workloads.tasks.cases(Setup(Programs(TREE, self.folder), self.folder))}
        self.assertIsNone(cases["spawn/1"].crossing)
        for name in ("spawn/2", "offload1/1"):
            crossing = cases[name].crossing
            assert crossing is not None
            self.assertGreater(crossing(), 0)

    def test_a_server_that_does_not_serve_is_named_with_its_own_words(self) -> None:
        outcome = self.measured("servers", "sh -c 'echo no licence; exit 3'", shlex.join([*SERVER, "missing"]))
        self.assertEqual(outcome.status, 1)
        self.assertIn("ended with status 3 before it listened:\nno licence", outcome.errors)
        self.assertIn("it answered / with 404", outcome.errors)

    def test_the_service_gives_the_right_answers(self) -> None:
        outcome = self.measured("service", "--threads", 2, "--scale", 0.02)
        self.assertEqual(outcome.status, 0, outcome.errors)
        rows = load(self.folder / "out.json").rows
        self.assertEqual([row.metric for row in rows if row.best("subject")].count("p99"), 3)

    def test_a_wrong_answer_fails_the_service(self) -> None:
        setup = Setup(Programs(TREE, self.folder), self.folder, scale=0.02)
        with self.assertRaisesRegex(Failure, "the answer is wrong"):
            next(service.cases(setup)).turn(Program("other", "peer", (*SERVER, "length")))

    def latencies(self, manner: str) -> dict[str, float]:
        with serving([*SERVER, manner]) as server:
            setup = Setup(Programs(TREE, self.folder), self.folder)
            return at_rate(setup, server, Request(connections=1), 400, 0.1, own_core=False).metrics

    def test_a_stall_counts_against_each_request_that_was_due(self) -> None:
        # 40 requests are due within 0.1 s, and the first stalls for 0.3 s. Timed from its send, only it is slow.
        self.assertGreater(self.latencies("stalling")["p50"], 0.2e9)

    def test_each_framing_is_timed_to_its_last_byte(self) -> None:
        for manner in ("length", "chunked", "closing"):
            with self.subTest(manner):
                self.assertGreater(self.latencies(manner)["p50"], 2e6)
