"""The command line of bench/run."""

import argparse
import math
import resource
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from . import changes, charts, page, results, runner, text
from .cases import Case, Setup
from .errors import Failure
from .groups import GROUPS, own_servers
from .programs import ROOT, Programs
from .results import Result
from .runner import say

FILTERS = "a group, a case, or a pattern: http, pingpong, 'actors/*/2'"
OTHER_COMMANDS = """other commands, each with its own --help:
  bench/run servers COMMAND...   compare HTTP servers of your own
  bench/run diff OLD NEW         tell change from noise, between two results
  bench/run report RESULT...     merge results, and write them as HTML, Markdown or SVG

groups: """


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def parse(word: str) -> float:
        try:
            if 0 < kind(word) < math.inf:
                return kind(word)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{word!r} is not a positive {'whole ' * (kind is int)}number")

    return parse


def matching(names: Sequence[str], filters: Sequence[str]) -> set[str]:
    """A filter is one or more whole parts of a name. One that matches nothing is a mistake."""
    found = set() if filters else set(names)
    for pattern in filters:
        if not (hits := {name for name in names if fnmatchcase(f"/{name}/", f"*/{pattern.strip('/')}/*")}):
            groups = ", ".join(dict.fromkeys(name.partition("/")[0] for name in names))
            raise Failure(f"no case matches {pattern!r}. The groups are: {groups}")
        found |= hits
    return found


def keep_only(cases: Sequence[Case], wanted: Sequence[str]) -> list[Case]:
    known = {program.name.lower() for case in cases for program in case.programs}
    if unknown := [name for name in wanted if name.lower() not in known]:
        raise Failure(f"these cases have no program called {unknown[0]!r}. They have: {'; '.join(sorted(known))}")
    names = {name.lower() for name in wanted} or known
    return [replace(case, programs=[each for each in case.programs if each.name.lower() in names]) for case in cases]


def write(path: Path, content: str) -> None:
    """Through a second file, so that an interrupt leaves the earlier content."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(content, encoding="utf-8")
        partial.replace(path)
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}") from None


def add_run_options(parser: argparse.ArgumentParser, rounds: int) -> None:
    add = parser.add_argument
    add("--rounds", type=positive(int), default=rounds, help="turns for each program (default: %(default)s)")
    add("--scale", type=positive(float), default=1, help="multiplies sizes and durations")
    add("--out", type=Path, metavar="NAME", help="write NAME.json and NAME.html (default: in build/results)")
    add("--tree", type=Path, default=ROOT / "build/release", help="weft's build tree (default: build/release)")
    add("--peers", type=Path, default=ROOT / "build/peers", help="where the peers are built (default: build/peers)")
    building = parser.add_mutually_exclusive_group().add_argument
    building("--build-only", action="store_true", help="install and build, and measure nothing")
    building("--no-build", action="store_true", help="measure what is already built")


def setup_of(options: argparse.Namespace, scratch: Path) -> Setup:
    return Setup(Programs(options.tree.resolve(), options.peers.resolve()), scratch, options.scale)


def execute(cases: Sequence[Case], setup: Setup, options: argparse.Namespace, result: Result) -> int:
    """Saves after each case, so that an interrupt loses only one."""
    cases = runner.prepare(cases, setup.programs, not options.no_build, result)
    if options.build_only:
        return 0
    if not cases:
        raise Failure("nothing is left to measure")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    stamp = time.strftime("%Y-%m-%d-%H%M%S")
    name = str(options.out or ROOT / "build/results" / stamp).removesuffix(".json").removesuffix(".html")
    try:
        for place, row in runner.measure_all(cases, options.rounds):
            say(f"{place} {text.summary(row)}")
            result.rows.append(replace(row, scale=setup.scale))
            write(Path(f"{name}.json"), result.to_json())
    finally:
        if result.rows:
            write(Path(f"{name}.html"), page.html(result))
            say(f"Wrote {name}.json and {name}.html")
    if failed := dict.fromkeys(row.name for row in result.rows if any(entry.error for entry in row.entries)):
        say(f"Failed: {', '.join(failed)}")
    return int(bool(failed))


def suite(arguments: Sequence[str], scratch: Path) -> int:
    parser = argparse.ArgumentParser(
        "bench/run",
        description="Installs, builds and measures weft and its peers, and writes JSON and an HTML report.",
        epilog=OTHER_COMMANDS + " ".join(group.name for group in GROUPS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("filters", nargs="*", metavar="FILTER", help=FILTERS)
    add("--quick", action="store_true", help="only the main cases, in about two minutes")
    add("--list", action="store_true", help="name the cases, and run nothing")
    add("--only", action="append", default=[], metavar="PROGRAM", help="run only this program; repeatable")
    add("--threads", action="append", type=positive(int), help="of the workloads (default: 1 and 2); repeatable")
    add_run_options(parser, rounds=3)
    options = parser.parse_intermixed_args(arguments)

    setup = replace(setup_of(options, scratch), threads=options.threads or Setup.threads)
    cases = [replace(case, name=f"{group.name}/{case.name}") for group in GROUPS for case in group.cases(setup)]
    cases = [case for case in cases if case.quick or not options.quick]
    chosen = matching([case.name for case in cases], options.filters)
    cases = keep_only([case for case in cases if case.name in chosen], options.only)
    if options.list:
        print("\n".join(f"{case.name:36} {case.about}" for case in cases))
        return 0
    methods = {group.name: group.method for group in GROUPS}
    return execute(cases, setup, options, replace(runner.new_result(), methods=methods))


def servers(arguments: Sequence[str], scratch: Path) -> int:
    parser = argparse.ArgumentParser("bench/run servers", description=own_servers.__doc__)
    add = parser.add_argument
    add("commands", nargs="+", metavar="COMMAND", help="starts a server on 127.0.0.1, at {port} or at $PORT")
    add("--path", default="/", help="what to ask for (default: /)")
    add("--header", action="append", default=[], help="'Name: value'; repeatable")
    add("--body", type=Path, help="a file to POST")
    add("--connections", type=positive(int), default=64, help="(default: %(default)s)")
    add("--rate", type=positive(int), default=1000, help="requests a second, for latency (default: %(default)s)")
    add_run_options(parser, rounds=5)
    options = parser.parse_intermixed_args(arguments)

    setup = setup_of(options, scratch)
    request = own_servers.request_of(options.path, options.header, options.body, options.connections)
    result = replace(runner.new_result(), methods={"servers": own_servers.METHOD})
    status = execute(own_servers.cases(setup, options.commands, request, options.rate), setup, options, result)
    print("\n".join(map(changes.against_first, result.rows)), end="")
    return status


def diff(arguments: Sequence[str], _: Path) -> int:
    description = "Compares two results. The status is 1 if a case is worse beyond noise."
    parser = argparse.ArgumentParser("bench/run diff", description=description)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    options = parser.parse_args(arguments)
    table, worse = changes.compare(results.load(options.old), results.load(options.new))
    print(table, end="")
    return int(worse > 0)


def report(arguments: Sequence[str], _: Path) -> int:
    writers: dict[str, Callable[[Result], str]] = {
        ".json": Result.to_json,
        ".html": page.html,
        ".md": text.markdown,
        ".svg": lambda result: charts.leads(result.rows),
    }
    description = (
        "Merges results. A later case replaces an earlier one, unless the cores had another placement. "
        "With no --out, prints Markdown."
    )
    parser = argparse.ArgumentParser("bench/run report", description=description)
    add = parser.add_argument
    add("results", nargs="+", type=Path, metavar="RESULT")
    add("--filter", action="append", default=[], help=f"{FILTERS}; repeatable")
    add("--out", action="append", default=[], type=Path, help=f"a file that ends in {' '.join(writers)}; repeatable")
    add("--update", type=Path, metavar="PAGE", help="replace these groups in a generated page such as docs/figures.md")
    options = parser.parse_intermixed_args(arguments)

    result = results.merge([results.load(path) for path in options.results])
    chosen = matching([row.name for row in result.rows], options.filter)
    result.rows = [row for row in result.rows if row.name in chosen]
    for path in options.out:
        if path.suffix not in writers:
            raise Failure(f"the name {path} does not end in one of {', '.join(writers)}")
        if not (content := writers[path.suffix](result)):
            raise Failure(f"cannot draw {path}: no case has both weft and a peer")
        write(path, content)
    if options.update:
        write(options.update, text.updated(options.update.read_text(encoding="utf-8"), result))
    if not options.out and not options.update:
        print(text.markdown(result), end="")
    return 0


def main(arguments: Sequence[str]) -> int:
    commands = {"servers": servers, "diff": diff, "report": report}
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="weft-bench-") as scratch:
            if arguments and arguments[0] in commands:
                return commands[arguments[0]](arguments[1:], Path(scratch))
            return suite(arguments, Path(scratch))
    except BrokenPipeError:
        return 141
    except (Failure, OSError) as failure:
        print(f"bench/run: {failure}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
