"""The machine that is measured, and the settings that make all tools use it alike."""

import os
import platform
import time
from pathlib import Path

_QUIET_INTERVAL = 0.004
_QUIET_LIMIT = 0.5


def threads() -> int:
    """The number of threads that every tool gets."""
    setting = os.environ.get("GRANUM_THREADS") or os.environ.get("OMP_NUM_THREADS")
    if setting:
        return int(setting.split(",")[0])
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):
        return count or 1
    return max(1, min(count or 1, quota // period))


def share_threads(count: int) -> None:
    """Gives each tool `count` threads. It must come before any of them starts its workers."""
    for name in ("GRANUM_THREADS", "NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS"):
        os.environ[name] = str(count)


def processor() -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.processor() or platform.machine())


def wait_until_quiet() -> None:
    """Returns once the worker threads of the last tool have stopped spinning."""
    deadline = time.perf_counter() + _QUIET_LIMIT
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(_QUIET_INTERVAL)
        if time.process_time() - before < 0.2 * _QUIET_INTERVAL:
            return
