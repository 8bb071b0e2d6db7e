"""Standard input and output as record streams, with many writers sharing one pipe."""

import fcntl
import io
import os
import select
import signal
import stat
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, cast

from bearpipe.errors import DataError, UsageError
from bearpipe.serialization.framing import encode_record, read_records
from bearpipe.serialization.record import Record

STDOUT = 1


def get_display_name(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def open_input(path: str) -> Iterator[io.BufferedReader]:
    """Open `path`, or stdin for "-". Raise DataError if stdin is closed."""
    # Importing polars sets SA_RESTART, under which a blocked read would never see Ctrl-C.
    signal.siginterrupt(signal.SIGINT, True)
    if path == "-":
        if sys.stdin is None:
            raise DataError("standard input is closed; name a file, or pipe the input in")
        yield cast(io.BufferedReader, sys.stdin.buffer)
    else:
        with open(path, "rb") as file:
            yield file


def read_inputs(paths: Sequence[str], types: Sequence[type[Record]]) -> Iterator[Any]:
    """Yield the records of each file in turn, or of standard input."""
    for path in paths or ["-"]:
        with open_input(path) as stream:
            if stream.isatty():
                raise UsageError(
                    "stdin is a terminal; pass FILE, or pipe in the records of the previous stage"
                )
            yield from read_records(stream, get_display_name(path), types)


def read_first_record[R: Record](path: str, expected_type: type[R]) -> R:
    """Return the first record of a schema or layout file."""
    record: R | None = next(read_inputs([path], [expected_type]), None)
    if record is None:
        raise DataError(f"{get_display_name(path)} is empty; it should hold a {expected_type.KIND}")
    return record


def reject_terminal_output(remedy: str = "redirect them to a file or a pipe") -> None:
    if os.isatty(STDOUT):
        raise UsageError(f"binary records are not written to a terminal; {remedy}")


@contextmanager
def _hold_lock_file(path: str) -> Iterator[None]:
    """Each holder removes the file, so a process that was waiting for it must retry with a new one."""
    while True:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink:
                try:
                    yield
                finally:
                    os.unlink(path)
                return


@contextmanager
def _lock_stdout() -> Iterator[None]:
    # flock will not do: processes that inherit one pipe share its open file, and so would share the lock.
    with ExitStack() as stack:
        try:
            fcntl.lockf(STDOUT, fcntl.LOCK_EX)
            stack.callback(fcntl.lockf, STDOUT, fcntl.LOCK_UN)
        except OSError:  # macOS has no record locks on pipes
            name = f"bearpipe-{os.getuid()}-{os.fstat(STDOUT).st_ino}.lock"
            stack.enter_context(_hold_lock_file(os.path.join(tempfile.gettempdir(), name)))
        yield


def write_output(records: Iterable[Record], lines: bool = False) -> None:
    """Write each record whole, however many processes share standard output."""
    if not lines:
        reject_terminal_output()
    for record in records:
        data = memoryview(encode_record(record, lines))
        with _lock_stdout():
            while data:
                data = data[os.write(STDOUT, data) :]


def exit_on_broken_pipe() -> None:
    """Exit as soon as the reader of stdout closes it, since a mapper may not write for minutes."""

    def wait_for_hangup() -> None:
        poll = select.poll()
        poll.register(STDOUT, select.POLLERR | select.POLLHUP)
        poll.poll()
        os._exit(128 + signal.SIGPIPE)

    if stat.S_ISFIFO(os.fstat(STDOUT).st_mode):
        threading.Thread(target=wait_for_hangup, daemon=True).start()
