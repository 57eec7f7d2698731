"""Run a command, then print its seconds and peak KiB as a last line.

Linux counts the memory of a process's parent into its peak, so the parent must be as small as this one.
"""

import os
import sys
import time

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\n{time.perf_counter() - started} {usage.ru_maxrss}")
sys.exit(bool(status))
