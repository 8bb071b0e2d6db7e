"""Run a shell script, then print its wall seconds and the peak resident kilobytes of its largest process.

On Linux a child inherits its parent's peak memory, so the parent must be a minimal process.
"""

import os
import sys
import time

if __name__ == "__main__":
    start_time = time.perf_counter()
    pid = os.posix_spawnp("bash", ["bash", "-o", "pipefail", "-ec", sys.argv[1]], os.environ)
    _, status, usage = os.wait4(pid, 0)
    print(time.perf_counter() - start_time, usage.ru_maxrss)
    sys.exit(status != 0)
