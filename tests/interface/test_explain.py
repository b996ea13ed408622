"""`pk.explain` says what is done with each loop. `tests/system/test_run.py` has the command."""

import inspect
import os

import numpy as np
import pytest

import granum as pk

pytestmark = pytest.mark.skipif(
    os.environ.get("GRANUM_DEVICE") == "debug", reason="the Debug space compiles nothing"
)


@pk.workunit
def sums(i, a, y):
    for k in range(a.shape[1]):
        y[i] += a[i, k]


@pk.workunit
def running_sums(i, a):
    for k in range(1, a.shape[1]):
        a[i, k] += a[i, k - 1]


def remarks_on_loop(workunit, **arguments):
    """The lines under the heading of the loop, which is the workunit's first statement."""
    lines, first = inspect.getsourcelines(workunit)
    heading = f"{__file__}:{first + 2}: {lines[2].strip()}\n"
    return pk.explain(workunit, **arguments).split(heading)[1]


def test_what_was_done_stands_under_the_users_line():
    a, y = np.ones((50, 50)), np.zeros(50)
    assert "    promoted: an element of `y` " in remarks_on_loop(sums, a=a, y=y)
    assert not y.any()


def test_an_obstacle_names_the_array():
    remarks = remarks_on_loop(running_sums, a=np.ones((50, 50)))
    assert "may use the same element of `a`" in remarks or "needs `a` from the one" in remarks


def test_the_range_decides_whether_indices_are_checked():
    arguments = {"a": np.ones((50, 50)), "y": np.zeros(50)}
    assert "not proved in bounds" not in pk.explain(sums, 50, **arguments)
    assert "not proved in bounds" in pk.explain(sums, 51, **arguments)


def test_a_mistake_is_reported_as_at_a_launch():
    with pytest.raises(pk.TranslationError):
        pk.explain(sums, a=np.ones(50), y=np.zeros(50))


def test_overlapping_arrays_are_named_as_the_obstacle():
    a = np.ones((50, 50))
    assert "not given separate arrays" in pk.explain(sums, a=a, y=a[0])
    assert "not given separate arrays" not in pk.explain(sums, a=a, y=a[0].copy())


def test_the_workunit_and_every_loop_are_listed():
    @pk.workunit
    def two_loops(i, a):
        while a[i, 0] > 1:
            a[i, 0] /= 2
        while a[i, 1] < 1:
            print(a[i, 1])

    lines = pk.explain(two_loops, a=np.ones((9, 9), np.float32)).splitlines()
    assert lines[1].endswith(" schedule, a: float32")
    headings = [line.split(": ")[1].split()[0] for line in lines if line.startswith(__file__)]
    assert headings == ["def", "while", "while"]
