"""An anonymous temporary file for data that exceeds a memory limit."""

import os
import tempfile
import weakref
from collections.abc import Buffer, Iterator
from contextlib import contextmanager


@contextmanager
def _name_directory_in_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # `gettempdir` itself raises if no directory is usable.
        directory = tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp"
        error.filename = f"a temporary file in {directory} (set TMPDIR to move it)"
        raise


class TemporaryFile:
    """Random-access storage. Each OSError names the temporary directory and TMPDIR.

    Writes are unbuffered, so a failed write leaves no data that would fail again on closing.
    """

    def __init__(self) -> None:
        with _name_directory_in_errors():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write_bytes(self, offset: int, data: Buffer) -> None:
        """Write all of the contiguous `data` at `offset`."""
        remaining = memoryview(data).cast("B")
        with _name_directory_in_errors():
            while remaining:
                written_count = os.pwrite(self._file.fileno(), remaining, offset)
                remaining, offset = remaining[written_count:], offset + written_count

    def read_bytes(self, offset: int, byte_count: int) -> bytes:
        """Return `byte_count` bytes from `offset`. Raise EOFError if the file is shorter."""
        chunks, stop = [], offset + byte_count
        with _name_directory_in_errors():
            while offset < stop:
                if not (chunk := os.pread(self._file.fileno(), stop - offset, offset)):
                    raise EOFError(
                        f"temporary file: expected {stop} bytes, got end of file at offset {offset}"
                    )
                chunks.append(chunk)
                offset += len(chunk)
        return b"".join(chunks)

    def close(self) -> None:
        with _name_directory_in_errors():
            self._file.close()
