"""Views and launches that span the ranks of an MPI job.

Every rank imports this module before its first launch. That shares out each node's cores and GPUs,
and makes an uncaught exception on one rank end the job.
"""

from importlib.util import find_spec as _find_spec

if _find_spec("mpi4py") is None:
    raise ModuleNotFoundError('granum.mpi needs mpi4py: pip install "granum[mpi]"', name="mpi4py")

from . import _job
from ._launch import parallel_for, parallel_reduce, parallel_scan
from ._view import View

__all__ = ["View", "parallel_for", "parallel_reduce", "parallel_scan"]

_job.join()
