"""Makes a process a good member of its job: it takes its share of the node, and fails with all."""

import os
from collections import Counter
from fractions import Fraction

from mpi4py import MPI

from .. import _abort, _native
from . import _agreement


def join() -> None:
    """Collective over all ranks."""
    if MPI.COMM_WORLD.size == 1:
        return
    # Exit handlers run in reverse, and a launch that has failed must end the job first.
    _agreement.watch_for_exits()
    _abort.end_job_on_failure()
    node = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED)
    rank, affinities = node.rank, node.allgather(_affinity())
    node.Free()
    if len(affinities) == 1:
        return
    if not (os.environ.get("GRANUM_THREADS") or os.environ.get("OMP_NUM_THREADS")):
        os.environ["GRANUM_THREADS"] = str(share_of_cores(rank, affinities, _quota(affinities)))
    if (gpus := _count_gpus()) > 1:
        _native.select_gpu(rank % gpus)


def share_of_cores(rank: int, affinities: list[set[int]], quota: int | None) -> int:
    """A rank's threads, if each core is split among the ranks that may run on it."""
    users = Counter(core for affinity in affinities for core in affinity)
    share = int(sum(Fraction(1, users[core]) for core in affinities[rank]))
    return max(1, share if quota is None else min(share, quota // len(affinities)))


def _affinity() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def _quota(affinities: list[set[int]]) -> int | None:
    """The cores' worth of time that a container allows, if the ranks could use more."""
    if not hasattr(os, "sched_setaffinity"):
        return None
    # A rank that is bound to a few cores would see those, and not the quota.
    own = _affinity()
    os.sched_setaffinity(0, set().union(*affinities))
    cores, allowed = len(_affinity()), _native.available_cpus()
    os.sched_setaffinity(0, own)
    return allowed if allowed < cores else None


def _count_gpus() -> int:
    """The GPUs of the driver that serves the GPU spaces."""
    kinds = [(kind, driver) for _, kind, driver in _native.devices(True)]
    return kinds.count(kinds[0]) if kinds and kinds[0][0] == "gpu" else 0
