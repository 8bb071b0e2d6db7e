"""Temporary files, and the containers that spill to them."""

import errno
import os
import tempfile

import numpy as np
import pytest

from bearpipe.serialization.record import EndOfRows
from bearpipe.serialization.spool import Spool
from bearpipe.utils.disk_cache import DiskBackedCache
from bearpipe.utils.temporary_file import TemporaryFile


def round_trip_spool():
    spool = Spool(EndOfRows, 1)
    for index in range(3):
        spool.append(EndOfRows(index), 1)
    return [record.row_count for record in spool.drain()]


def round_trip_cache():
    cache = DiskBackedCache(5, 1)
    for index in range(3):
        cache[index] = np.full(5, index, np.float32)
    return [cache[index].mean() for index in range(3)]


@pytest.mark.parametrize("round_trip", [round_trip_spool, round_trip_cache])
def test_partial_reads_and_writes_are_completed(round_trip, monkeypatch):
    pread, pwrite = os.pread, os.pwrite
    monkeypatch.setattr(os, "pread", lambda descriptor, size, offset: pread(descriptor, min(size, 3), offset))
    monkeypatch.setattr(os, "pwrite", lambda descriptor, data, offset: pwrite(descriptor, data[:3], offset))
    assert round_trip() == [0, 1, 2]


@pytest.mark.parametrize("round_trip", [round_trip_spool, round_trip_cache])
@pytest.mark.parametrize("operation", ["tempfile.TemporaryFile", "os.pwrite", "os.pread"])
def test_a_failure_names_the_directory_and_tmpdir(round_trip, operation, tmp_path, monkeypatch):
    def raise_io_error(*arguments, **options):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with monkeypatch.context() as patch, pytest.raises(OSError) as caught:
        patch.setattr(operation, raise_io_error)
        round_trip()
    assert caught.value.filename == f"a temporary file in {tmp_path} (set TMPDIR to move it)"


def test_reading_past_the_end_raises():
    with pytest.raises(EOFError, match="expected 4 bytes"):
        TemporaryFile().read_bytes(0, 4)
