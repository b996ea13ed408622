"""Random kernels agree with the Debug space. `python -m tests.random_kernels` runs more of them."""

import os

import pytest

from random_kernels.check import check, describe
from random_kernels.kernels import generate

BATCH = 50

pytestmark = pytest.mark.skipif(
    os.environ.get("GRANUM_DEVICE") == "debug", reason="compares the compiler with the Debug space"
)


def agree(seeds):
    """Checks these kernels, and returns how many have vector lanes."""
    verdicts = [(case, check(case)) for case in map(generate, seeds)]
    reports = [describe(case, verdict.problem) for case, verdict in verdicts if verdict.problem]
    assert not reports, "\n".join(reports)
    return sum(verdict.has_lanes for _, verdict in verdicts)


@pytest.mark.parametrize("first", range(0, 4 * BATCH, BATCH))
def test_a_batch_agrees_with_the_interpreter(first):
    with_lanes = agree(range(first, first + BATCH))
    if os.environ.get("GRANUM_SCHEDULE") == "cpu":
        assert with_lanes >= BATCH / 2
