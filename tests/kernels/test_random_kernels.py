"""Random kernels agree with the Debug space. `python -m tests.random_kernels` runs more of them."""

import os

import pytest

from random_kernels.check import check, describe
from random_kernels.kernels import generate

BATCH, BATCHES = 25, 4
DEVICE, SCHEDULE = os.environ.get("GRANUM_DEVICE"), os.environ.get("GRANUM_SCHEDULE")
# Each driver and schedule takes seeds of its own, which tries more kernels in the same time.
FIRST = BATCH * BATCHES * ((DEVICE == "pocl") + 2 * (SCHEDULE == "gpu"))
# PoCL takes longer over each.
COUNT = BATCH * (BATCHES // 2 if DEVICE == "pocl" else BATCHES)


def suits_the_driver(case):
    """If teams are forced onto a work-group, PoCL 3 aborts on some of one thread, and takes
    minutes to build some with many barriers. The host back end and Oclgrind run those."""
    return not (DEVICE == "pocl" and SCHEDULE == "gpu" and case.teams)


@pytest.mark.skipif(DEVICE == "debug", reason="compares the compiler with the Debug space")
@pytest.mark.parametrize("first", range(FIRST, FIRST + COUNT, BATCH))
def test_a_batch_agrees_with_the_interpreter(first):
    cases = filter(suits_the_driver, map(generate, range(first, first + BATCH)))
    verdicts = [(case, check(case)) for case in cases]
    reports = [describe(case, verdict.problem) for case, verdict in verdicts if verdict.problem]
    assert not reports, "\n".join(reports)
    if SCHEDULE == "cpu":
        assert sum("lanes" in verdict.reached for _, verdict in verdicts) >= BATCH / 2
