"""A scan across ranks: each reduces its part, then scans it from the earlier ranks' total."""

from typing import Any

from mpi4py import MPI

from .. import _native
from .._decorators import unwrap
from .._launching._reductions import Partial
from .._policies import RangePolicy
from .._random import RandomPool
from ._agreement import Group


def scan(
    part: RangePolicy,
    workunit: Any,
    initial: Any,
    arguments: dict[str, Any],
    comm: MPI.Intracomm,
    group: Group,
) -> Partial:
    """Scans this rank's `part` of the range, and returns the total up to its end."""

    def launch(pattern: str, policy: RangePolicy, carry: Any = None) -> Partial:
        return group.run(
            "parallel_scan",
            lambda: _native.launch_part(pattern, policy, workunit, arguments, initial, carry),
        )

    # Both passes must draw the same random numbers.
    values = [*arguments.values(), *getattr(unwrap(workunit)[1], "__dict__", {}).values()]
    epochs = [(value, value._epoch) for value in values if isinstance(value, RandomPool)]
    own = launch("scan_total", part)
    for pool, epoch in epochs:
        pool._epoch = epoch

    earlier = comm.exscan(own.parts, own.join)
    if earlier is None:
        return launch("scan", part)
    # A scan starts from the identity, so it runs one index sooner and joins the total in there.
    sooner = RangePolicy(part.space, part.begin - 1, max(part.begin, part.end))
    sooner._request = part._request
    return launch("scan", sooner, (part.begin, *earlier))
