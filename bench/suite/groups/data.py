"""Compression, cryptography, JSON and regular expressions beside other libraries, and weft-pack beside pigz."""

import gzip
import time
from collections.abc import Iterator
from functools import partial
from itertools import product

from ..cases import Case, Group, Reading, Setup, self_timed, size_name
from ..errors import Failure
from ..processes import started
from ..programs import Program
from . import inputs

SECONDS = 0.05
TINY, SMALL, LARGE, HUGE = 100, 10**4, 10**6, 10**7
METHOD = "The mean time of a call on a loop, after warming up. A name has the operation, the data and its size."

BLOCKING = "Node's calls are its synchronous ones, which block its loop. weft may use every core for a large input."
OUTPUT = "The compressors differ, and so do the sizes of their output, which the HTML report shows."
DECODED = "Node starts from a decoded string and does not encode its result. It has no structs, so it makes objects."
STRUCTS = (
    "simdjson is its On-Demand parser, and RapidJSON its Writer, both compiled for this processor and with code for "
    "each struct. Unlike weft, that code checks no integer's range and no repeated key. RapidJSON reuses its output "
    "buffer, and does not check that strings are UTF-8."
)
BACKTRACKS = "Node's engine backtracks, so a pattern can take exponential time. RE2's time is linear."

# An operation, the kinds of data, and the sizes.
CODECS = [
    ("gzip", ["text"], [TINY, SMALL, LARGE, HUGE]),
    ("gzip", ["records", "noise"], [LARGE]),
    ("gunzip", ["text"], [TINY, SMALL, LARGE, HUGE]),
    ("gunzip", ["records"], [LARGE]),
    ("gzip-flow", ["records"], [SMALL, HUGE]),
    ("gunzip-flow", ["records"], [SMALL, HUGE]),
    ("gzip-events", ["records"], [SMALL]),
]
CIPHERS = [
    ("sha256", ["noise"], [TINY, SMALL, LARGE, 10 * HUGE]),
    *((name, ["noise"], [TINY, LARGE]) for name in ("sha512", "hmac", "aes-256-gcm", "chacha20-poly1305", "base64")),
    ("ed25519", ["noise"], [TINY]),
]
DOCUMENTS = [
    ("parse", ["records"], [TINY, SMALL, LARGE, HUGE]),
    ("parse", ["indented", "numbers", "posts"], [LARGE]),
    ("parse-struct", ["records"], [TINY, SMALL, LARGE]),
    ("parse-struct", ["numbers", "posts"], [LARGE]),
    ("write", ["records"], [TINY, LARGE]),
    ("write-struct", ["records", "numbers", "posts"], [LARGE]),
]
PATTERNS = [(name, ["log"], [TINY, LARGE]) for name in ("test", "find-all", "replace", "split")]
QUICK = {"gzip/text/1MB", "gunzip/text/1MB", "sha256/noise/1MB", "parse/records/1MB"}

Table = list[tuple[str, list[str], list[int]]]


def expand(table: Table) -> Iterator[tuple[str, str, str, int]]:
    for operation, kinds, sizes in table:
        for kind, size in product(kinds, sizes):
            yield f"{operation}/{kind}/{size_name(size)}", operation, kind, size


def codec_cases(table: Table, setup: Setup) -> Iterator[Case]:
    def turn(operation: str, kind: str, size: int, program: Program) -> Reading:
        path = inputs.file(setup, kind, size)
        path = inputs.packed(setup, path) if operation.startswith("gunzip") else path
        reading = self_timed([*program.command, operation, path, SECONDS * setup.scale])
        if operation.startswith("gzip"):
            return Reading(reading.metrics | {"output": float(reading.checksum or 0)})
        return reading

    programs = [setup.programs.weft("bench-codecs"), setup.programs.node("codecs.js")]
    for name, operation, kind, size in expand(table):
        notes = [BLOCKING] * (operation.count("-flow") + operation.count("-events") == 0)
        notes += [OUTPUT] * operation.startswith("gzip")
        about = f"One call of {operation}."
        yield Case(name, about, programs, partial(turn, operation, kind, size), notes=notes, quick=name in QUICK)


def compression_cases(setup: Setup) -> Iterator[Case]:
    def pack(level: int, program: Program) -> Reading:
        path = inputs.file(setup, "text", 2 * HUGE)
        option = f"-{level}" if program.name == "pigz" else f"--level={level}"
        start = time.perf_counter_ns()
        with started([*program.command, option, "--stdout", path]) as process:
            output = process.finish()
        elapsed = time.perf_counter_ns() - start
        if gzip.decompress(output) != path.read_bytes():
            raise Failure("its output is not its input, compressed")
        return Reading({"time": elapsed, "output": len(output)})

    yield from codec_cases(CODECS, setup)
    tools = [setup.programs.weft("weft-pack"), setup.programs.peer("pigz", "pigz", "pigz")]
    for level in (1, 6):
        about = f"The whole program weft-pack or pigz at level {level}, on all cores."
        yield Case(f"pack-{level}/text/20MB", about, tools, partial(pack, level), notes=[OUTPUT])


def text_cases(table: Table, note: str, setup: Setup) -> Iterator[Case]:
    def turn(operation: str, kind: str, size: int, program: Program) -> Reading:
        return self_timed([*program.command, kind, operation, inputs.file(setup, kind, size), SECONDS * setup.scale])

    programs = [setup.programs.weft("bench-json"), setup.programs.node("json.js")]
    for_structs = {
        "parse-struct": [setup.programs.peer("simdjson", "simdjson")],
        "write-struct": [setup.programs.peer("RapidJSON", "rapidjson")],
    }
    for name, operation, kind, size in expand(table):
        about, further = f"One call of {operation}.", for_structs.get(operation, [])
        notes = [note, *[STRUCTS] * len(further)]
        load = partial(turn, operation, kind, size)
        yield Case(name, about, [*programs, *further], load, notes=notes, quick=name in QUICK)


compression = Group("compression", METHOD, compression_cases)
crypto = Group("crypto", METHOD, partial(codec_cases, CIPHERS))
json = Group("json", METHOD, partial(text_cases, DOCUMENTS, DECODED))
regex = Group("regex", METHOD, partial(text_cases, PATTERNS, BACKTRACKS))
