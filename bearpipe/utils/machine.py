"""The CPU and memory limits of this process."""

import functools
import os
import resource
from contextlib import suppress
from pathlib import Path

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")


@functools.cache
def _read_cgroup_settings(*file_names: str) -> list[list[int]]:
    """Return the integers in `file_names` for this process's cgroups and their ancestors, one list a cgroup.

    A cgroup is omitted if it lacks a file, or sets no limit ("max" or -1).
    """
    relative_paths = {Path()}
    with suppress(OSError):
        for line in _CGROUP_MEMBERSHIP_FILE.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            cgroup = Path(controllers, path.lstrip("/"))
            relative_paths |= {cgroup, *cgroup.parents}
    settings = []
    for relative_path in relative_paths:
        with suppress(OSError):
            fields = " ".join(
                (_CGROUP_ROOT / relative_path / name).read_text() for name in file_names
            ).split()
            if fields and all(field.isdigit() for field in fields):
                settings.append([int(field) for field in fields])
    return settings


def count_available_cpus() -> int:
    """Return the number of CPUs that the affinity mask and the cgroup (v1 or v2) quotas allow, rounded up."""
    quotas = _read_cgroup_settings("cpu.max") + _read_cgroup_settings("cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([os.process_cpu_count() or 1, *(-(-quota // period) for quota, period in quotas)])


def get_default_memory_limit() -> int:
    """Return the default of -g in bytes: three quarters of the lowest memory limit."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for file_name in ("memory.max", "memory.limit_in_bytes"):
        limits += [limit for (limit,) in _read_cgroup_settings(file_name)]
    return min(limit for limit in limits if limit > 0) * 3 // 4
