"""What the tests share."""

import io
import os
import tempfile
import unittest
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from ..cli import main
from ..programs import ROOT
from ..results import Entry, Result, Row

TREE = Path(os.environ.get("WEFT_TREE", ROOT / "build/release"))


class Outcome(NamedTuple):
    status: object
    output: str
    errors: str


def run(*arguments: object) -> Outcome:
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as errors:
        try:
            status: object = main([str(argument) for argument in arguments])
        except SystemExit as refusal:
            status = refusal.code
    return Outcome(status, output.getvalue(), errors.getvalue())


def row(name: str, ours: Sequence[float], theirs: Sequence[float] = (), crossing: float = 0) -> Row:
    entries = [Entry("weft", "subject", {"time": list(ours)})]
    entries += [Entry("Go", "peer", {"time": list(theirs)})] if theirs else []
    for entry in entries if crossing else []:
        entry.samples["crossing"] = [crossing] * len(entry.samples["time"])
    return Row(name, "An operation.", "time", entries)


def result(*rows: Row) -> Result:
    return Result("2000-01-01", {"cores": "2"}, {"weft": "1"}, rows=list(rows))


class Test(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def saved(self, name: str, content: Result | str) -> Path:
        (self.folder / name).write_text(content if isinstance(content, str) else content.to_json())
        return self.folder / name

    def assert_refused(self, cause: str, *arguments: object) -> None:
        outcome = run(*arguments)
        self.assertEqual(outcome.status, 2, outcome)
        self.assertIn(cause, outcome.errors)
