"""Random functions agree with NumPy. `python -m tests.random_functions` runs more of them."""

import os

import pytest

from random_functions.check import check, describe
from random_functions.functions import generate

COUNT = 12
DEVICE, SCHEDULE = os.environ.get("GRANUM_DEVICE"), os.environ.get("GRANUM_SCHEDULE")
# Each schedule takes seeds of its own, which tries more functions in the same time.
FIRST = COUNT * (SCHEDULE == "gpu")


@pytest.mark.skipif(DEVICE == "debug", reason="compares the compiler with the interpreter")
@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_function_agrees_with_the_interpreter(seed):
    case = generate(seed)
    problem = check(case)
    assert not problem, describe(case, problem)
