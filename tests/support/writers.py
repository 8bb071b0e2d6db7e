"""Both ends of a shared pipe, since real mappers would need minutes to produce as many bytes.

`writers.py WRITER RECORD_COUNT` sends records of 2 to 4 MB. With no arguments, it lists the records received.
"""

import errno
import fcntl
import json
import os
import sys

from msgspec import field

from bearpipe.serialization.pipes import STDOUT, read_inputs, write_output
from bearpipe.serialization.record import Record


class PayloadRecord(Record):
    KIND = "load"

    writer: int = field(name="writer")
    number: int = field(name="number")
    data: bytes = field(name="data")


def build_payload(writer):
    return bytes([writer]) * (2_000_000 + 270_001 * writer)


def disable_pipe_locks():
    """Make `lockf` fail on stdout, as it does for pipes on macOS."""
    lockf = fcntl.lockf

    def lock_unless_stdout(file, operation):
        if file == STDOUT:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        lockf(file, operation)

    fcntl.lockf = lock_unless_stdout


def send_records(writer, record_count, options):
    if "--no-pipe-locks" in options:
        disable_pipe_locks()
    data = build_payload(writer)
    write_output(
        (PayloadRecord(writer, number, data) for number in range(record_count)), "--lines" in options
    )


def receive_records():
    received, expected = {}, [build_payload(writer) for writer in range(8)]
    for record in read_inputs([], [PayloadRecord]):
        assert record.data == expected[record.writer]
        received.setdefault(record.writer, []).append(record.number)
    print(json.dumps(received))


if __name__ == "__main__":
    if sys.argv[1:]:
        send_records(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
    else:
        receive_records()
