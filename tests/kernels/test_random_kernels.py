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


@pytest.mark.skipif(DEVICE == "debug", reason="compares the compiler with the Debug space")
@pytest.mark.parametrize("first", range(FIRST, FIRST + COUNT, BATCH))
def test_a_batch_agrees_with_the_interpreter(first):
    verdicts = [(case, check(case)) for case in map(generate, range(first, first + BATCH))]
    reports = [describe(case, verdict.problem) for case, verdict in verdicts if verdict.problem]
    assert not reports, "\n".join(reports)
    if SCHEDULE == "cpu":
        assert sum("lanes" in verdict.reached for _, verdict in verdicts) >= BATCH / 2
