"""Concurrent mappers with an empty kernel cache. Compilation is too slow for `make test`."""

import os
import sys
from pathlib import Path

from tests.fanning import BIN_PENGUINS, with_own_mounts
from tests.support.shell import ROOT, capture_stdout, run_script

PIPELINE_TEMPLATE = """
    for worker in 0 1 2 3 4 5 6 7; do bearpipe build-models --work 8 --worker $worker/8 binned & done |
        bearpipe merge-updates | bearpipe select -s {}
"""


def assert_cold_start_matches_warm(script, cache_directory):
    capture_stdout(f"{BIN_PENGUINS} > binned; {PIPELINE_TEMPLATE.format('warm')}")
    result = run_script(script)
    assert result.returncode == 0, result.stderr.decode()
    assert b"compiling kernels" in result.stderr
    assert Path("cold.bear.zst").read_bytes() == Path("warm.bear.zst").read_bytes()
    assert {path.suffix for path in Path(cache_directory).iterdir()} == {".o", ".lock"}


def test_concurrent_mappers_populate_empty_cache_and_replace_truncated_entry():
    assert_cold_start_matches_warm(
        f"export BEARPIPE_CACHE=cache; {PIPELINE_TEMPLATE.format('cold')}", "cache"
    )
    object_path = min(Path("cache").glob("*.o"), key=os.path.getsize)
    original_bytes = object_path.read_bytes()
    object_path.write_bytes(original_bytes[:-100])
    capture_stdout(PIPELINE_TEMPLATE.format("recompiled"), BEARPIPE_CACHE="cache")
    assert Path("recompiled.bear.zst").read_bytes() == Path("warm.bear.zst").read_bytes()
    assert object_path.read_bytes() != original_bytes[:-100]


def test_read_only_installation_and_home_compile_to_temporary_directory():
    script = f"""
        for directory in {ROOT} {sys.prefix}; do mount --bind -o ro $directory $directory; done
        mkdir home; mount -t tmpfs -o ro none home
        for directory in $(find {ROOT}/bearpipe -name '*.o' -printf '%h\\n' | sort -u); do
            mount -t tmpfs -o ro none $directory
        done
        export HOME=$PWD/home; unset XDG_CACHE_HOME BEARPIPE_CACHE
        {PIPELINE_TEMPLATE.format("cold")}
    """
    assert_cold_start_matches_warm(with_own_mounts(script), "bearpipe-cache-0")
