"""Exceptions from a running kernel: the lowest failing iteration's, with the Python line."""

import re
import traceback
from contextlib import contextmanager

import numpy as np
import pytest

import granum as pk


@contextmanager
def fails(kind, line, *numbers):
    """Expects an exception that shows this text of the kernel and mentions these numbers."""
    with pytest.raises(kind) as caught:
        yield
        pk.fence()
    shown = "".join(traceback.format_exception(caught.value))
    assert line in shown
    mentioned = re.findall(r"-?\d+", str(caught.value).splitlines()[0])
    assert all(str(number) in mentioned for number in numbers), shown


@pytest.mark.oclgrind
def test_the_lowest_bad_index_is_reported_and_nothing_outside_is_touched():
    @pk.workunit
    def scatter(i, where, out):
        out[where[i]] = 1

    where, memory = np.arange(3000), np.zeros(9000)
    where[[1234, 1235, 2900]] = 3007, -3001, 4000
    for _ in range(2):
        with fails(IndexError, "out[where[i]] = 1", 3007, 3000):
            pk.parallel_for(3000, scatter, where=where, out=memory[3000:6000])
    with fails(IndexError, "out[where[i]] = 1", -3001, 3000):
        pk.parallel_for(pk.RangePolicy(1235, 3000), scatter, where=where, out=memory[3000:6000])
    assert not memory[:3000].any() and not memory[6000:].any()
    pk.parallel_for(3000, scatter, where=np.arange(3000), out=memory[3000:6000])
    assert memory.sum() == 3000


def test_each_axis_is_checked_by_itself():
    @pk.workunit
    def total(i, j, acc, grid):
        acc += grid[i, j + 2]

    with fails(IndexError, "acc += grid[i, j + 2]", 21):
        pk.parallel_reduce(pk.MDRangePolicy([0, 0], [3, 20]), total, grid=np.ones((9, 21)))


def test_a_failure_in_a_helper_shows_the_helpers_line():
    def pick(k):
        choices = [1.0, 2.0, 3.0]
        return choices[k]

    @pk.workunit
    def running(i, acc, final, out):
        acc += pick(i // 10 * 2)
        if final:
            out[i] = acc

    with fails(IndexError, "return choices[k]", 4, 3):
        pk.parallel_scan(50, running, out=np.zeros(50))


@pytest.mark.oclgrind
def test_arithmetic_that_python_refuses():
    @pk.workunit
    def compute(i, which, x, out):
        if which == 0:
            out[i] = 7 // x[i]
        elif which == 1:
            out[i] = 7 % x[i]
        elif which == 2:
            out[i] = 2 ** (x[i] - 1)
        elif which == 3:
            out[i] = 1 << (x[i] - 1)
        else:
            for k in range(0, 5, x[i]):
                out[i] += x[k]

    x, out = np.ones(70, np.int64), np.zeros(70, np.int64)
    x[41] = 0
    cases = [
        (ZeroDivisionError, "7 // x[i]"),
        (ZeroDivisionError, "7 % x[i]"),
        (ValueError, "2 ** (x[i] - 1)"),
        (ValueError, "1 << (x[i] - 1)"),
        (ValueError, "range(0, 5, x[i])"),
    ]
    for which, (kind, line) in enumerate(cases):
        pk.parallel_for(41, compute, which=which, x=x, out=out)
        with fails(kind, line):
            pk.parallel_for(70, compute, which=which, x=x, out=out)


def test_assert_and_raise():
    @pk.workunit
    def validate(i, x):
        assert x[i] >= 0, "below 0"
        if x[i] > 99:
            raise OverflowError("above 99")

    pk.parallel_for(3, validate, x=np.array([0, 5, 99]))
    with fails(AssertionError, "assert x[i] >= 0", 0):
        pk.parallel_for(3, validate, x=np.array([0, -1, 100]))
    with fails(OverflowError, "raise OverflowError", 99):
        pk.parallel_for(3, validate, x=np.array([0, 100, -1]))


def test_a_local_that_the_path_taken_left_unassigned():
    @pk.workunit
    def last_of(i, lengths, out):
        for k in range(lengths[i]):
            last = k
        out[i] = last

    lengths, out = np.arange(40, 0, -1), np.zeros(40, np.int64)
    pk.parallel_for(40, last_of, lengths=lengths, out=out)
    assert out.tolist() == (lengths - 1).tolist()
    with fails(UnboundLocalError, "out[i] = last"):
        pk.parallel_for(40, last_of, lengths=lengths - 1, out=out)


def test_a_failing_iteration_leaves_a_loop_that_would_never_end():
    @pk.workunit
    def find_one(i, x, out):
        k = i
        while x[k] != 1:
            k += 1
        out[i] = k

    with fails(IndexError, "while x[k] != 1", 37):
        pk.parallel_for(37, find_one, x=np.zeros(37), out=np.zeros(37))


def test_a_queued_launch_reports_at_the_next_wait():
    @pk.workunit
    def overrun(i, view):
        view[i + 3] = 1

    view = pk.View([11])
    with fails(IndexError, "view[i + 3] = 1", 11):
        pk.parallel_for(11, overrun, view=view)
    pk.parallel_for(8, overrun, view=view)
    assert list(view)[3:] == [1] * 8


def test_a_failure_gives_its_iteration():
    @pk.workunit
    def gather(i, where, out):
        out[i] = out[where[i]]

    @pk.workunit
    def divide(i, j, by, out):
        out[i, j] = 7 // by[i, j]

    @pk.workunit
    def check(team: pk.TeamMember, where):
        assert where[team.league_rank()] < 300

    where, by = np.arange(300), np.ones((9, 50), int)
    where[[117, 250]], by[5, 31], by[7, 2] = 300, 0, 0
    with fails(IndexError, "in iteration 117"):
        pk.parallel_for(pk.RangePolicy(10, 300), gather, where=where, out=np.zeros(300))
    with fails(ZeroDivisionError, "in iteration (5, -19)"):
        pk.parallel_for(pk.MDRangePolicy([1, -50], [9, 0]), divide, by=by, out=by.copy())
    with fails(AssertionError, "in team 117"):
        pk.parallel_for(pk.TeamPolicy(300, 2), check, where=where)
