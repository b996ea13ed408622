"""Settings for a run on Oclgrind, which reports races and bad accesses on standard error."""

import os

import numpy as np

from .case import PREAMBLE, Case
from .data import Array
from .forms import GPU_FORMS, GPU_REMARKS, GPU_TRACES, REMARKS
from .worker import REPORTED

#: A run fails unless it reaches all of these.
REQUIRED = frozenset([*GPU_FORMS, *GPU_REMARKS, *GPU_TRACES, *REMARKS])

RACE = f"""{PREAMBLE}

@pk.workunit
def kernel(i, shuffle, out0):
    out0[shuffle[i]] += 0
"""


def configure(cache):
    """Applies to the workers that start afterwards."""
    os.environ.update(GRANUM_DEVICE="oclgrind", GRANUM_SCHEDULE="gpu", OCLGRIND_DATA_RACES="1")
    # The optimiser makes instructions that Oclgrind cannot run, and would drop stray loads.
    os.environ["OCLGRIND_BUILD_OPTIONS"] = "-cl-opt-disable"
    # That option is no part of a cache key.
    os.environ["GRANUM_CACHE_DIR"] = cache


def notices_races(worker):
    """Silence means nothing unless a kernel that has a race is reported."""
    arguments = {"shuffle": Array(np.zeros(2, int)), "out0": Array(np.zeros(1))}
    problem = worker.check(Case(0, RACE, "for", [0], [2], arguments, {}, [])).problem
    return bool(problem) and problem.startswith(REPORTED) and "race" in problem
