"""Atomic file replacement."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def attribute_errors(path: str | os.PathLike[str], alias: str | None = None) -> Iterator[None]:
    """Make an OSError that names no file, or names `alias`, name `path`."""
    try:
        yield
    except OSError as error:
        if error.filename in (None, alias):
            error.strerror = error.strerror or str(error)  # polars gives only a message
            error.filename = os.fspath(path)
        raise


@contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` on success. A failure leaves `path` unchanged.

    A device or FIFO cannot be replaced, and is written in place. An OSError names `path`.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        with attribute_errors(path), open(path, "wb") as device:
            yield device
        return
    target_path = os.path.realpath(path)
    temporary_path = os.path.join(os.path.dirname(target_path), f".bearpipe-{secrets.token_hex(8)}.tmp")
    try:
        with attribute_errors(path, temporary_path):
            with open(temporary_path, "xb") as file:
                if os.path.exists(target_path):
                    os.chmod(temporary_path, os.stat(target_path).st_mode)
                yield file
            os.replace(temporary_path, target_path)
    finally:
        with suppress(OSError):
            os.unlink(temporary_path)
