"""Makes an uncaught exception on one MPI rank end the whole job.

Otherwise the failed rank waits in `MPI_Finalize`, and the others wait for its messages.
"""

import atexit
import functools
import sys
import time
from types import ModuleType, TracebackType

from . import _native

#: An abort can overtake the text that `mpiexec` is still forwarding.
_SECONDS_TO_FORWARD = 0.2
#: How long a rank leaves it to the one that failed to report the error and end the job.
_SECONDS_TO_DEFER = 2.0


def from_another_rank(error: Exception, rank: int) -> Exception:
    """Marks the copy of an exception that another rank raised."""
    error.add_note(f"raised by rank {rank} of this call's communicator")
    vars(error)["_granum_is_copy"] = True
    return error


def end_job_on_failure() -> None:
    """Does nothing unless the program has started MPI through mpi4py, with several ranks."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.size > 1:
        _install(mpi)


@functools.cache
def _install(mpi: ModuleType) -> None:
    report = sys.excepthook

    def abort(
        kind: type[BaseException], error: BaseException, frames: TracebackType | None
    ) -> None:
        if mpi.Is_finalized():
            report(kind, error, frames)
            return
        world = mpi.COMM_WORLD
        try:
            if hasattr(error, "_granum_is_copy"):
                time.sleep(_SECONDS_TO_DEFER)
            error.add_note(f"on MPI rank {world.rank} of {world.size}")
            report(kind, error, frames)
            sys.stderr.flush()
            sys.stdout.flush()
            time.sleep(_SECONDS_TO_FORWARD)
        finally:
            world.Abort(1)

    def finish_launches() -> None:
        try:
            _native.fence()
        except Exception as error:
            abort(type(error), error, error.__traceback__)

    sys.excepthook = abort
    atexit.register(finish_launches)
