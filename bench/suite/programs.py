"""The programs that are measured, and how each is installed and built."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from .errors import Failure
from .processes import output_of

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "bench/peers"


@dataclass(frozen=True)
class Program:
    name: str
    role: str
    command: tuple[object, ...]
    target: str = ""  # Of CMake.
    recipe: str = ""  # A target of bench/peers/Makefile.

    def called(self, name: str, role: str = "") -> "Program":
        return replace(self, name=name, role=role or self.role)

    def given(self, *arguments: object) -> "Program":
        return replace(self, command=(*self.command, *arguments))

    def under(self, *prefix: object) -> "Program":
        return replace(self, command=(*prefix, *self.command))

    def on_epoll(self) -> "Program":
        return self.under("env", "WEFT_POLLER=epoll").called(f"{self.name}, epoll", "variant")


@dataclass(frozen=True)
class Programs:
    tree: Path  # weft's build tree.
    peers: Path  # Where the peers are built.

    def weft(self, target: str) -> Program:
        return Program("weft", "subject", (self.tree / "bin" / target,), target=target)

    def peer(self, name: str, recipe: str, *command: object) -> Program:
        """The command is by default the file that the recipe makes."""
        return Program(name, "peer", command or (self.peers / recipe,), recipe=recipe)

    def node(self, script: str) -> Program:
        return self.peer("Node", "node", "node", PEERS / "node" / script)

    def build_weft(self, targets: Iterable[str]) -> None:
        steps: list[list[str | Path]] = [[ROOT / "tests/install-packages", "build", "bench"]]
        if not (self.tree / "build.ninja").exists():
            steps.append(["cmake", "--preset", "release", "-B", self.tree, "--log-level=WARNING"])
        if targets := sorted(targets):
            steps.append(["cmake", "--build", self.tree, "--target", *targets])
        for step in steps:
            try:
                subprocess.run(step, cwd=ROOT, stdout=sys.stderr, check=True)
            except (OSError, subprocess.CalledProcessError) as error:
                raise Failure(f"cannot build weft: {error}") from None

    def build_peer(self, recipe: str) -> None:
        self.peers.mkdir(parents=True, exist_ok=True)
        out = os.path.relpath(self.peers, PEERS)  # make cannot take the spaces that a full path may have.
        output_of(["make", "--silent", "-C", PEERS, f"OUT={out}", f"{out}/{recipe}"], patience=None)

    def version(self, program: Program) -> str:
        """Fails if the program has not been built."""
        path = self.peers / f"{program.recipe}.version" if program.recipe else self.tree / "bin" / program.target
        if not path.exists():
            raise Failure(f"{program.recipe or program.target} has not been built in {path.parent}")
        return path.read_text().strip() if program.recipe else self.weft_version()

    def weft_version(self) -> str:
        release = re.findall(r"project\(weft\s+VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
        try:
            commit = [output_of(["git", "-C", ROOT, "describe", "--always", "--dirty"]).strip()]
        except Failure:
            commit = []
        compilers = "".join(path.read_text() for path in self.tree.glob("CMakeFiles/*/CMakeCXXCompiler.cmake"))
        compiler = " ".join(re.findall(r'CMAKE_CXX_COMPILER_(?:ID|VERSION) "(.+)"', compilers)[:2])
        return ", ".join([*release, *commit, compiler])
