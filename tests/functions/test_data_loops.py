"""Searches, tables and ragged rows mean the same in serial code as in the interpreter."""

import random

import numpy as np
import pytest

import granum as pk
from random_kernels.data import Array
from random_kernels.data_loops import DataLoop
from random_kernels.shapes import shaped_case


def outcome(function, case):
    arguments = {
        name: value.fresh()[0] if isinstance(value, Array) else value
        for name, value in case.arguments.items()
    }
    try:
        function(**arguments)
    except IndexError:
        return "IndexError"
    return arguments["out"]


@pytest.mark.parametrize("seed", [seed for seed in range(40) if seed % 5 < 4])
def test_a_loop_over_data_agrees_with_the_interpreter(seed, tmp_path):
    case = shaped_case(seed, seed, DataLoop(random.Random(seed), for_simulator=True))
    names, path = ", ".join(case.arguments), tmp_path / f"seed_{seed}.py"
    loop = f"for i in range({case.begin[0]}, {case.end[0]}):\n        kernel(i, {names})"
    path.write_text(f"{case.source.replace('@pk.workunit', '')}\ndef main({names}):\n    {loop}\n")
    scope = {"__name__": path.stem}
    exec(compile(path.read_text(), path, "exec"), scope)
    found, expected = outcome(pk.jit(scope["main"]), case), outcome(scope["main"], case)
    np.testing.assert_array_equal(found, expected, case.source)


@pytest.mark.parametrize("first", [-1, 0, 50])
def test_an_index_that_one_trip_leaves_for_the_next(first):
    def trailing(x, place):
        for t in range(1, len(x)):
            x[t] = x[place] + 1
            place = t - 1
        return x

    if first > 9:
        with pytest.raises(IndexError):
            pk.jit(trailing)(np.arange(10.0), first)
    else:
        expected = trailing(np.arange(10.0), first)
        assert pk.jit(trailing)(np.arange(10.0), first).tolist() == expected.tolist()
