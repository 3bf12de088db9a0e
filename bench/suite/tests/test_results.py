from xml.etree import ElementTree

from ..results import Entry, load
from .support import Test, result, row, run

USUAL = result(row("actors/ring/1", [10, 11, 9], [40, 41, 39]), row("tasks/spawn/1", [20, 20], [10, 10]))


class SavedResults(Test):
    def test_a_result_is_read_back_however_an_editor_saved_it(self) -> None:
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            (self.folder / "a.json").write_text(USUAL.to_json().replace(",", ",\r\n"), encoding)
            self.assertEqual(load(self.folder / "a.json"), USUAL)

    def test_a_bad_file_is_refused_with_its_cause(self) -> None:
        self.assert_refused("cannot read", "report", self.folder / "absent.json")
        text = USUAL.to_json()
        for content, cause in {
            "": "is not JSON",
            text[:-30]: "is not JSON",
            "[]": "is not a result of bench/run",
            text.replace('"rows"', '"lines"'): "'rows' is missing",
            text.replace('"peer"', '"friend"'): "'friend' is not a role",
            text.replace('"time"', '"speed"'): "'speed' is not a metric",
            text.replace('"2"', "2"): "2 is not text",
            **{text.replace("[20,20]", bad): "not positive numbers" for bad in ("[]", "[0]", "[NaN]", '["1"]')},
        }.items():
            with self.subTest(cause):
                self.assert_refused(cause, "report", self.saved("bad.json", content))

    def test_a_later_case_replaces_an_earlier_one(self) -> None:
        later = result(row("actors/ring/1", [5], [40]), row("http/plaintext", [7]))
        run("report", self.saved("a.json", USUAL), self.saved("b.json", later), "--out", self.folder / "c.json")
        self.assertEqual(load(self.folder / "c.json").rows, [later.rows[0], USUAL.rows[1], later.rows[1]])

    def test_two_machines_are_not_merged(self) -> None:
        other = self.saved("b.json", USUAL.to_json().replace('"2"', '"64"'))
        self.assert_refused("different machines (cores: 2 and 64)", "report", self.saved("a.json", USUAL), other)

    def test_markdown_has_medians_and_ratios(self) -> None:
        output = run("report", self.saved("a.json", USUAL)).output
        self.assertIn("| ring/1 | 10 ns | 40 ns | 4.0x |", output)
        self.assertIn("| spawn/1 | 20 ns | 10 ns | 0.50x |", output)

    def test_an_update_replaces_or_adds_its_groups_and_keeps_the_others(self) -> None:
        page = self.folder / "page.md"
        run("report", self.saved("a.json", USUAL), "--out", page)
        later = result(row("actors/ring/1", [5], [40]), row("http/plaintext", [7]))
        later.versions["weft"] = "2"
        run("report", self.saved("b.json", later), "--update", page)
        machine, actors, tasks, http = page.read_text().split("\n## ")[1:]
        self.assertIn("cores: 2", machine)
        self.assertRegex(actors, r"(?s)^actors\n.*\| ring/1 \| 5 ns \| 40 ns \| 8.0x \|\n\nweft's version: 2\.\n$")
        self.assertRegex(tasks, r"(?s)^tasks\n.*\| spawn/1 \| 20 ns .*weft's version: 1\.\n$")
        self.assertRegex(http, r"(?s)^http\n.*\| plaintext \| 7 ns .*weft's version: 2\.\n$")

    def test_an_update_keeps_the_versions_of_peers_that_it_did_not_run(self) -> None:
        page, first, later = self.folder / "page.md", result(*USUAL.rows), result(*USUAL.rows)
        first.versions |= {"Go": "1.24", "Node": "20 | [lts]"}
        later.versions |= {"Go": "1.26", "nginx": "1.22"}
        run("report", self.saved("a.json", first), "--out", page)
        run("report", self.saved("b.json", later), "--update", page)
        self.assertIn("|---|\n| Go | 1.26 |\n| Node | 20 \\| \\[lts] |\n| nginx | 1.22 |\n\n", page.read_text())

    def test_an_update_leaves_a_handwritten_page_alone(self) -> None:
        page = self.saved("page.md", prose := "# Notes\n\n## actors\n\nprose\n")
        self.assert_refused("--update needs a page", "report", self.saved("a.json", USUAL), "--update", page)
        self.assertEqual(page.read_text(), prose)

    def test_a_name_stays_text(self) -> None:
        odd = row('<i>/<i>"&|', [1], [2])
        odd.entries += [Entry("<i>", "peer", {"time": [1]}), Entry("c", "peer", error="<i>")]
        outputs = [self.folder / f"out.{kind}" for kind in ("html", "svg", "md")]
        run("report", self.saved("a.json", result(odd)), *(f"--out={path}" for path in outputs))
        self.assertNotIn("<i>", outputs[0].read_text())
        self.assertIn(odd.name, ElementTree.parse(outputs[1]).getroot().itertext())
        self.assertIn(r'| \<i>"&\| |', outputs[2].read_text())

    def test_an_unknown_kind_of_output_is_refused(self) -> None:
        self.assert_refused("does not end in", "report", self.saved("a.json", USUAL), "--out", self.folder / "a.png")

    def test_diff_tells_change_from_noise_and_drift(self) -> None:
        usual, doubled = [100, 102, 98], [200, 204, 196]
        old = result(*(row(f"a/{name}", usual, usual) for name in ("worse", "drift", "noise", "failed")))
        new = result(row("a/worse", doubled, usual), row("a/drift", doubled, doubled), row("a/noise", [90, 130, 105]))
        new.rows.append(row("a/failed", usual))
        new.rows[-1].entries = [Entry("weft", "subject", error="it crashed")]
        outcome = run("diff", self.saved("old.json", old), self.saved("new.json", new))
        self.assertEqual(outcome.status, 1)
        for name, verdict in (("worse", "worse"), ("drift", "drift"), ("noise", "noise"), ("failed", "worse")):
            self.assertRegex(outcome.output, rf"\| a/{name} .*\| {verdict} \|\n")
        self.assertEqual(run("diff", self.folder / "old.json", self.folder / "old.json").status, 0)
        new.rows[0].scale = 4
        self.assert_refused("different scales: 1 and 4", "diff", self.folder / "old.json", self.saved("new.json", new))
        self.assert_refused("no case in common", "diff", self.folder / "old.json", self.saved("other.json", USUAL))
