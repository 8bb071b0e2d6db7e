"""Fuzz the record and model readers: `python tests/fuzz.py --minutes 10`.

Real streams of every kind are mutated, byte by byte, or field by field with the checksum recomputed, and
given to the commands that read them. Anything but a result or a clean error is a fault. One input for each
kind of fault is kept in --output-directory; after a crash, the failing input is its file `input`.
"""

import argparse
import copy
import faulthandler
import io
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgpack
import numpy as np
import zstandard

from bearpipe.cli.main import run_module
from bearpipe.errors import BearError
from bearpipe.jit.runtime import load_all_kernels
from bearpipe.serialization.codec import ArrayDecoder, pack_value
from bearpipe.serialization.framing import FORMAT_VERSION, encode_record, read_frames, read_records
from bearpipe.stages.dump import ALL_RECORDS
from bearpipe.utils.arrays import Array
from tests.support.shell import capture_stdout, write_csv

CPU_TIMEOUT_SECONDS = 10  # CPU time
MEMORY_LIMIT_BYTES = 4 << 30

# A table's name, its options for parse, and its options for build-models.
TABLES = {
    "mixed": ("-l y,kind --id id --frequency-column n", "--method chain"),
    "ranked": ("-l y -n mae --features x,town", "--method forest"),
    "classes": ("-l kind,flag --features x,gappy", "--method forest"),
    "grouped": ("-l y -n rmsle --group town --features x,gappy", "--method chain"),
    "timed": ("-l flag --time-column day --features x,day", "--method chain"),
    "bare": ("-l y --ignore id,x,gappy,town,day,kind,flag,n", "--method forest"),
}
# The commands that read each kind of stream. @ stands for the table's name.
READERS = {
    "schema": ["parse --schema input table.csv", "predict --schema input @.model table.csv"],
    "parsed": [
        "offset-analyse input",
        "offset-analyse input --summarise",
        "offset-analyse input --layout @.layout --shards 2",
        "predict @.model input",
    ],
    "summaries": ["offset-analyse input --combine"],
    "layout": ["offset-analyse @.parsed --layout input", "build-models @.blocks --layout input --time 10ms"],
    "binned": [
        "build-models input --time 10ms --method chain",
        "build-models input --time 10ms --method chain --bagging bootstrap",
        "build-models input --time 10ms --method forest",
    ],
    "models": ["merge-updates input", "select input"],
    "model": [
        "predict input table.csv --jobs 1",
        "predict input gaps.csv --jobs 1",
        "predict input @.parsed --jobs 1",
        "predict input gaps.csv --jobs 1 --explain",
        "predict input gaps.csv --jobs 1 --interval 0.9",
        "evaluate input",
        "evaluate input table.csv --jobs 1 --json",
        "describe input -v",
        "describe input -v --json",
    ],
}
INTEGERS = [-(2**63), -(2**31), -2, -1, 0, 1, 2, 3, 7, 254, 255, 256, 2**15, 2**31 - 1, 2**40, 2**63 - 1]
FLOATS = [np.nan, np.inf, -np.inf, 0.0, -1.0, 0.5, 2.0, 1e-320, 1e-30, 1e30, 1e308, -1e308]
OTHER_VALUES = [None, True, "", "\x1b[2J\n", "é", b"", [], {}, 2**64 - 1]
ENUM_GROUPS = [  # each may be swapped for another of its group
    ["feature", "label", "id", "ignore", "frequency", "group"],
    ["number", "text", "date", "empty", "month", "weekday", "hour"],
    ["mse", "mae", "rmsle", "log"],
    ["forest", "chain"],
    ["words", "numbers", "true"],
]


def write_seed_streams():
    rng, row_count = np.random.default_rng(0), 250
    x = rng.normal(size=row_count).round(2)
    columns = {
        "id": [f"row {index}" for index in range(row_count)],
        "x": x,
        "gappy": np.where(rng.random(row_count) < 0.2, np.nan, x.round() + rng.integers(0, 2, row_count)),
        "town": [f"town {index}" for index in np.digitize(x + rng.normal(size=row_count), [-1, 0, 0.5, 1])],
        "day": [str(np.datetime64("2024-01-01") + int(index)) for index in (40 * x).astype(int)],
        "y": np.exp(x) * (1 + rng.random(row_count)),
        "kind": [f"kind {index}" for index in np.digitize(x, [-0.5, 0.5])],
        "flag": (x > 0).astype(int),
        "n": rng.integers(1, 4, row_count),
    }
    write_csv("table.csv", columns)
    write_csv("gaps.csv", {**columns, "x": np.where(x > 0, x, np.nan)})
    for name, (parse_options, build_options) in TABLES.items():
        capture_stdout(
            """
            bearpipe parse table.csv $PARSING --schema-only > $T.schema
            bearpipe parse table.csv $PARSING > $T.parsed
            for copy in 1 2; do bearpipe offset-analyse --summarise $T.parsed; done > $T.summaries
            bearpipe offset-analyse --summarise $T.parsed | bearpipe offset-analyse --combine > $T.layout
            bearpipe offset-analyse $T.parsed --layout $T.layout --shards 2 > $T.blocks
            bearpipe offset-analyse $T.parsed > $T.binned
            bearpipe build-models $T.blocks --layout $T.layout $BUILDING --time 150ms > $T.models
            bearpipe select $T.models > $T.model
            """,
            T=name,
            PARSING=parse_options,
            BUILDING=build_options,
        )


def decode_body(value):
    """Return a body's fields with arrays decoded. A nested packed model becomes a 1-tuple."""
    if isinstance(value, dict) and "dtype" in value:
        return ArrayDecoder()(Array, value).copy()
    if isinstance(value, dict):
        return {key: decode_body(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return (decode_body(msgpack.unpackb(value, strict_map_key=False)),)
    return [decode_body(item) for item in value] if isinstance(value, list) else value


def encode_body(value):
    if isinstance(value, dict):
        return {key: encode_body(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return pack_value(encode_body(value[0]))
    return [encode_body(item) for item in value] if isinstance(value, list) else value


def encode_frame(kind, key, body):
    crc32 = zlib.crc32(f"{kind}\t{key}\t".encode() + body)
    return msgpack.packb({"version": FORMAT_VERSION, "kind": kind, "key": key, "crc32": crc32, "body": body})


def iterate_fields(value, path=()):
    """Yield each field's path (without list indices), container and key."""
    if isinstance(value, tuple):
        yield from iterate_fields(value[0], path)
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            child_path = (*path, key if isinstance(key, str) else "")
            yield child_path, value, key
            yield from iterate_fields(item, child_path)


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        position = rng.randrange(min(len(data), rng.choice([80, len(data)])) or 1)
        span = rng.choice([1, 1, 1, 4, 50, len(data)])
        data[position : position + span] = rng.choice(
            [b"", rng.randbytes(min(span, 50)), data[position : position + span] * 2]
        )
    return bytes(data)


def mutate_array(array, rng):
    choice, axis = rng.random(), rng.randrange(array.ndim)
    if choice < 0.6 and array.size:
        neighbor = array.flat[rng.randrange(array.size)].item() + rng.choice([-1, 1])
        value = rng.choice([neighbor, rng.choice(FLOATS if array.dtype.kind == "f" else INTEGERS)])
        array.flat[rng.choice([rng.randrange(array.size), -1, slice(None)])] = np.array(value).astype(
            array.dtype
        )
        return array
    if choice < 0.85:
        order = list(range(array.shape[axis]))
        return array.take(np.array(rng.choice([[], order[1:], order[:1], order[::-1], order * 2]), int), axis)
    if choice < 0.93:
        return rng.choice(
            [array.T, array.ravel(), array[None], array.astype(rng.choice(["u1", "i8", "f4", "f8"]))]
        )
    wire = msgpack.unpackb(pack_value(array))
    key = rng.choice(list(wire))
    return wire | {key: mutate_value(wire[key], rng)}


def mutate_value(value, rng):
    if value is None or rng.random() < 0.05:
        return copy.deepcopy(rng.choice([*OTHER_VALUES, 0, 1, 0.5, np.zeros(3)]))
    if isinstance(value, np.ndarray):
        return mutate_array(value, rng)
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return rng.choice([max(value - 1, -(2**63)), min(value + 1, 2**64 - 1), 2**64 - 1, *INTEGERS])
    if isinstance(value, float):
        return rng.choice(FLOATS)
    if isinstance(value, str):
        return rng.choice(
            next((group for group in ENUM_GROUPS if value in group), ["", "x", "0", "a\tb\n", "é" * 999])
        )
    if isinstance(value, list):
        return copy.deepcopy(rng.choice([[], value[1:], value[:-1], value[::-1], value + value[-1:]]))
    if isinstance(value, dict) and value:
        moved = value.pop(key := rng.choice(list(value)))
        return value | ({mutate_value(key, rng): moved} if rng.random() < 0.5 and type(key) is int else {})
    return mutate_bytes(pack_value(encode_body(value)), rng)


def truncate_sequences(fields, rng):
    """Truncate every list and array of one length to the same new length, keeping them consistent."""
    shapes = [
        (
            container,
            key,
            container[key].shape if isinstance(container[key], np.ndarray) else (len(container[key]),),
        )
        for _, container, key in iterate_fields(fields)
        if isinstance(container[key], np.ndarray | list)
    ]
    old_length, new_length = (
        rng.choice([length for *_, shape in shapes for length in shape] or [0]),
        rng.randrange(3),
    )
    for container, key, shape in reversed(shapes):
        slices = tuple(slice(new_length if length == old_length else None) for length in shape)
        container[key] = container[key][slices if len(slices) > 1 else slices[0]]


class Stream:
    def __init__(self, path):
        self.data = Path(path).read_bytes()
        self.frames = list(read_frames(io.BufferedReader(io.BytesIO(self.data)), path))
        records = read_records(io.BufferedReader(io.BytesIO(self.data)), path, ALL_RECORDS)
        self.encodings = [
            self.data,
            b"".join(encode_record(record, lines=True) for record in records),
            zstandard.compress(self.data),
        ]

    def mutate_stream(self, rng, other):
        choice, frames = rng.random(), list(self.frames)
        position = rng.randrange(len(frames))
        if choice < 0.1:
            return mutate_bytes(rng.choice(self.encodings), rng)
        if choice < 0.2:
            frames[position] = frames[position]._replace(body=mutate_bytes(frames[position].body, rng))
        elif choice < 0.25:
            frames[position : position + rng.randrange(2)] = rng.choices(
                frames + other.frames, k=rng.randrange(3)
            )
        else:
            kind = rng.choice(sorted({frame.kind for frame in frames}))
            position = rng.choice([index for index, frame in enumerate(frames) if frame.kind == kind])
            fields = decode_body(frames[position].body)
            if choice < 0.35:
                truncate_sequences(fields, rng)
            for _ in range(rng.choice([1, 1, 1, 2, 3]) - (choice < 0.35)):
                # By path, so that a long list is sampled no more often than a single field.
                candidates = list(iterate_fields(fields))
                path = rng.choice(sorted({field[0] for field in candidates}))
                _, container, key = rng.choice([field for field in candidates if field[0] == path])
                with suppress(TypeError):  # the new key of a map was itself a list or a map
                    container[key] = mutate_value(container[key], rng)
            frames[position] = frames[position]._replace(body=encode_body(fields))
        return b"".join(encode_frame(*frame) for frame in frames)


class CpuTimeout(BaseException):
    pass


def _raise_timeout(*_):
    raise CpuTimeout


def run_in_process(command):
    """Run a command in this process. Return "result", "clean error", or the exception."""
    name, *arguments = command.split()
    signal.setitimer(signal.ITIMER_PROF, CPU_TIMEOUT_SECONDS)
    faulthandler.dump_traceback_later(12 * CPU_TIMEOUT_SECONDS, exit=True)  # a signal cannot stop a kernel
    try:
        run_module(f"bearpipe {name}", f"bearpipe.cli.{name.replace('-', '_')}", ["-q", *arguments])
    except BearError:
        return "clean error"
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in polars is no Exception
        return error
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        faulthandler.cancel_dump_traceback_later()
    return "result"


def run_fuzzer(seconds, rng, kinds):
    """Return the number of inputs with each outcome."""
    streams = {(table, kind): Stream(f"{table}.{kind}") for table in TABLES for kind in kinds}
    outcomes, faults, deadline = Counter(), set(), time.monotonic() + seconds
    while time.monotonic() < deadline:
        table, kind = rng.choice(list(streams))
        Path("input").write_bytes(
            streams[table, kind].mutate_stream(rng, streams[rng.choice(list(TABLES)), kind])
        )
        command = "dump input" if rng.random() < 0.1 else rng.choice(READERS[kind]).replace("@", table)
        result = run_in_process(command)
        outcomes[result if isinstance(result, str) else "fault"] += 1
        if not isinstance(result, str):
            frames = [
                item for item in traceback.extract_tb(result.__traceback__) if "bearpipe" in item.filename
            ]
            location = " < ".join(f"{Path(item.filename).name}:{item.lineno}" for item in frames[:-4:-1])
            if (location, type(result)) not in faults:
                faults.add((location, type(result)))
                saved_path = shutil.copy("input", f"fault-{len(faults)}")
                print(
                    f"bearpipe {command.replace('input', saved_path)}: {location}: {result!r:.150}",
                    file=sys.stderr,
                )
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=READERS, default=list(READERS))
    parser.add_argument("--output-directory", help="default: a new temporary one")
    args = parser.parse_args()
    output_directory = Path(args.output_directory or tempfile.mkdtemp(prefix="bearpipe-fuzz-")).resolve()
    output_directory.mkdir(exist_ok=True)
    os.chdir(output_directory)
    os.environ.update(NUMBA_BOUNDSCHECK="1", BEARPIPE_CACHE=str(output_directory / "kernels"))
    load_all_kernels()
    write_seed_streams()
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    signal.signal(signal.SIGPROF, _raise_timeout)
    faulthandler.enable()
    warnings.simplefilter("ignore")
    outcomes = run_fuzzer(60 * args.minutes, random.Random(args.seed), args.kinds)
    print(f"{outcomes.total():,} inputs in {output_directory}: {dict(outcomes)}", file=sys.stderr)
    sys.exit(1 if outcomes["fault"] else 0)


if __name__ == "__main__":
    main()
