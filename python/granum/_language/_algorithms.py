"""Kokkos' algorithms for use inside a kernel, with the same meaning for calls from plain Python."""

import bisect
from typing import Any


def inclusive_scan(team: Any, view: Any, size: int = -1) -> None:
    """Replaces the first `size` elements of a 1-D view, by default all, with their running sums.

    The whole team calls it, and waits for each other before and after.
    """
    team.team_barrier()
    if team.team_rank() == 0:
        for k in range(1, len(view) if size < 0 else size):
            view[k] += view[k - 1]
    team.team_barrier()


def lower_bound(view: Any, n: int, x: Any) -> int:
    """The first index among `n` sorted elements whose value is at least `x`, or else `n`."""
    return bisect.bisect_left(view, x, 0, max(int(n), 0))


def upper_bound(view: Any, n: int, x: Any) -> int:
    """The first index among `n` sorted elements whose value is above `x`, or else `n`."""
    return bisect.bisect_right(view, x, 0, max(int(n), 0))
