"""`reducer=`, and keywords that name the accumulator."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

pytestmark = [
    pytest.mark.usefixtures("compiled_and_debug"),
    pytest.mark.filterwarnings("error::granum.ResultWarning"),
]

# Few values, so that the extremes tie.
X = np.random.default_rng(1).integers(3, 40, 1200) * 2 + 1
NOWHERE = 2**63 - 1


def add(i, acc: pk.Acc[int], x):
    acc += x[i]


def multiply(i, acc: pk.Acc[int], x):
    acc *= x[i]


def lowest(i, acc: pk.Acc[float], x):
    if x[i] < acc:
        acc = x[i]


def highest(i, acc: pk.Acc[pk.int32], x):
    acc = max(acc, -x[i])


def common_bits(i, acc: pk.Acc[int], x):
    acc &= x[i]


def any_bits(i, acc: pk.Acc[pk.uint8], x):
    acc |= x[i]


def every(i, acc: pk.Acc[pk.bool], x):
    acc = acc and x[i] != 79


def some(i, acc: pk.Acc[pk.bool], x):
    acc |= x[i] == 79


def first_low(i, acc: pk.Acc[float], x):
    if x[i] < acc.val:
        acc.val = x[i]
        acc.loc = i


def first_high(i, acc: pk.Acc[int], x):
    if x[i] > acc.val:
        acc.val, acc.loc = x[i], i


def span(i, acc: pk.Acc[float], x):
    acc.min_val = min(acc.min_val, x[i])
    if x[i] > acc.max_val:
        acc.max_val = x[i]


def located_span(i, acc: pk.Acc[float], x):
    if x[i] < acc.min_val:
        acc.min_val, acc.min_loc = x[i], i
    if x[i] > acc.max_val:
        acc.max_val, acc.max_loc = x[i], i


def located(x):
    return x.min(), x.argmin(), x.max(), x.argmax()


CASES = [
    (pk.Sum, add, np.sum, 0),
    (pk.Prod, multiply, np.prod, 1),
    (pk.Min, lowest, np.min, math.inf),
    (pk.Max, highest, lambda x: -x.min(), -(2**31)),
    (pk.BAnd, common_bits, np.bitwise_and.reduce, -1),
    (pk.BOr, any_bits, np.bitwise_or.reduce, 0),
    (pk.LAnd, every, lambda x: (x != 79).all(), True),
    (pk.LOr, some, lambda x: (x == 79).any(), False),
    (pk.MinLoc, first_low, lambda x: located(x)[:2], (math.inf, NOWHERE)),
    (pk.MaxLoc, first_high, lambda x: located(x)[2:], (-(2**63), NOWHERE)),
    (pk.MinMax, span, lambda x: located(x)[::2], (math.inf, -math.inf)),
    (pk.MinMaxLoc, located_span, located, (math.inf, NOWHERE, -math.inf, NOWHERE)),
]


@pytest.mark.parametrize(("reducer", "body", "expected", "identity"), CASES)
def test_each_reducer_starts_at_its_identity(reducer, body, expected, identity):
    assert isinstance(reducer, pk.Reducer)
    for n in 1, 9, 1200:
        assert pk.parallel_reduce(n, body, reducer=reducer, x=X) == expected(X[:n])
    empty = pk.parallel_reduce(0, body, reducer=reducer, x=X)
    assert empty == identity
    assert isinstance(empty, type(identity))


def test_results_have_the_members_of_the_accumulator():
    low = pk.parallel_reduce(1200, first_low, reducer=pk.MinLoc, x=X)
    both = pk.parallel_reduce(1200, located_span, reducer=pk.MinMaxLoc, x=X)
    assert (low.val, low.loc) == located(X)[:2]
    assert (both.min_val, both.min_loc, both.max_val, both.max_loc) == located(X)


@pytest.mark.oclgrind
def test_the_lowest_location_wins_a_tie_in_a_box():
    @pk.workunit
    def peak(i, j, acc: pk.Acc[float], a):
        if a[i, j] > acc.val:
            acc.val, acc.loc = a[i, j], i * a.shape[1] + j

    a = np.asfortranarray(X.reshape(30, 40))
    box = pk.MDRangePolicy([0, 0], [30, 40])
    assert pk.parallel_reduce(box, peak, reducer=pk.MaxLoc, a=a) == (a.max(), a.argmax())


@pytest.mark.oclgrind
@pytest.mark.parametrize("threads", [pk.AUTO, 4])
def test_teams_and_nested_reductions_take_reducers(threads):
    @pk.workunit
    def rows(team, acc: pk.Acc[float], a, out):
        r = team.league_rank()
        row, columns = a[r], pk.TeamThreadRange(team, a.shape[1])
        found = pk.parallel_reduce(columns, located_span, reducer=pk.MinMaxLoc, x=row)
        low, at = pk.parallel_reduce(columns, first_low, reducer=pk.MinLoc, x=row)
        lanes = pk.ThreadVectorRange(team, len(row))
        has_top = pk.parallel_reduce(lanes, some, reducer=pk.LOr, x=row)
        bits = pk.parallel_reduce(columns, any_bits, 128, reducer=pk.BOr, x=row)
        if team.team_rank() == 0:
            out[r] = (low, at, found.max_val, found.max_loc, has_top, bits)
        if found.min_val + r % 3 < acc.val:
            acc.val, acc.loc = found.min_val + r % 3, r

    a, out = X[:200].reshape(5, 40), np.zeros((5, 6))
    best = pk.parallel_reduce(pk.TeamPolicy(5, threads), rows, reducer=pk.MinLoc, a=a, out=out)
    assert best == located(a.min(1) + np.arange(5) % 3)[:2]
    for row, found in zip(a, out, strict=True):
        assert_array_equal(found, [*located(row), 79 in row, 128 | np.bitwise_or.reduce(row)])


def test_a_scan_takes_a_reducer():
    def running(i, acc: pk.Acc[int], final, x, out):
        if -x[i] > acc:
            acc = -x[i]
        if final:
            out[i] = acc

    out = np.zeros(1200)
    assert pk.parallel_scan(1200, running, reducer=pk.Max, x=X, out=out) == -X.min()
    assert_array_equal(out, np.maximum.accumulate(-X))


def test_a_parameter_named_reducer_keeps_its_keyword():
    def scaled(i, acc, reducer):
        acc += reducer

    assert pk.parallel_reduce(5, scaled, reducer=3) == 15


def test_a_keyword_may_name_the_accumulator():
    assert [pk.parallel_reduce(9, add, acc=it, x=X) - X[:9].sum() for it in (0.0, 5)] == [0, 5]
    assert pk.parallel_reduce(9, lowest, acc=0.0, reducer=pk.Min, x=X) == X[:9].min()
    assert pk.parallel_reduce(9, lowest, 2, reducer=pk.Min, x=X) == 2


def test_what_is_not_a_reducer_is_refused():
    with pytest.raises(TypeError, match=r"pk\.Max"):
        pk.parallel_reduce(9, add, reducer=max, x=X)
    with pytest.raises(TypeError, match="initial value"):
        pk.parallel_reduce(9, span, 1, reducer=pk.MinMax, x=X)
