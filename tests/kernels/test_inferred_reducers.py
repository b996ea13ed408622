"""A plain accumulator has the reducer that its body implies, or else there is a warning."""

import functools
import math
import sys
from typing import Annotated

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

pytestmark = [
    pytest.mark.usefixtures("compiled_and_debug"),
    pytest.mark.filterwarnings("error::granum.ResultWarning"),
]

X = np.random.default_rng(0).integers(-500, 500, 301).astype(float)
Float, Int = pk.Acc[float], pk.Acc[int]


def interpreted(step, n, start):
    return functools.reduce(lambda acc, i: step(i, acc), range(n), start)


def larger(a, b):
    if a >= b:
        return a
    return b


def mean_of_two(value):
    total = 0.0
    for _ in range(2):
        total += value / 2
    return total


def raise_to(acc: Float, value):
    if value > acc:
        acc = value


@pk.workunit
def extremes(i, a, b: Float, c: Float, d: Float, e: Float, f: Float, g: Int, h: Float, x):
    a = max([a, x[i]])
    if mean_of_two(x[i]) > b:
        b = mean_of_two(x[i])
    c = np.minimum(x[i], c)
    d = larger(d, x[i])
    raise_to(e, -x[i])
    for k in range(i % 3, len(x), 100):
        if k % 2 and f > x[k]:
            f = x[k]
    g = int(x[i]) if int(x[i]) >= g else g
    if x[i] <= h:
        return
    h = x[i]


@pytest.mark.oclgrind
def test_extremes_however_they_are_spelled_start_from_zero():
    for x in X, np.ones(1000), -np.ones(70), X[:0]:
        top, bottom = x.max(initial=0), x.min(initial=0)
        odd = min([0] + [x[k] for k in range(1, len(x), 2) if k % 100 < 3])
        expected = (top, top, bottom, top, -bottom, odd, top, top)
        assert pk.parallel_reduce(len(x), extremes, x=x) == expected


def test_flags_products_and_bits():
    @pk.workunit
    def several(i, found, either: Int, late: Int, product: Float, bits: Int, parity: Int, x, limit):
        if x[i] > limit:
            found = 1
        either = either or x[i] > limit
        for k in range(i, min(i + 40, len(x))):
            if not late and x[k] > limit:
                late = -7
                break
        product *= 2 if i % 8 == 0 else 1
        bits |= 1 << (i % 20)
        parity ^= i * i

    parity = functools.reduce(int.__xor__, (i * i for i in range(301)))
    for limit, hit in (400, 1), (500, 0):
        expected = (hit, hit, -7 * hit, 2.0**38, 2**20 - 1, parity)
        assert pk.parallel_reduce(301, several, x=X, limit=limit) == expected


@pytest.mark.parametrize(
    ("step", "starts"),
    [
        (lambda i, acc: max(acc, X[i]), [-math.inf, 0, 1e6]),
        (lambda i, acc: min(abs(X[i]) + 1, acc), [math.inf, 0.5]),
        (lambda i, acc: acc * (2 if i % 32 == 0 else 1), [1, 3, 0]),
        (lambda i, acc: acc and X[i] > -400, [True, 0]),
        (lambda i, acc: 1 if X[i] > 400 else acc, [0, -1, 5]),
    ],
)
def test_a_lambda_starts_from_the_initial_value(step, starts):
    for start in starts:
        for n in 301, 0:
            assert pk.parallel_reduce(n, step, start) == interpreted(step, n, start)


def test_a_product_without_an_initial_value_starts_from_one():
    assert pk.parallel_reduce(10, lambda i, acc: acc * (i + 1)) == math.factorial(10)


def test_a_def_may_return_the_new_values():
    def one(i, acc, x):
        return acc + x[i]

    def two(i, total, top: Float, x):
        total += 1
        return total + 1, x[i] if x[i] > top else top

    def same(i, acc, x):
        acc += x[i]
        return acc

    assert pk.parallel_reduce(301, one, x=X) == pk.parallel_reduce(301, same, x=X) == X.sum()
    assert pk.parallel_reduce(301, two, x=X) == (602, X.max())


@pytest.mark.oclgrind
def test_a_running_minimum_includes_the_initial_value():
    @pk.workunit
    def running(i, acc: pk.Acc[pk.int32], final, x, out):
        acc = min(acc, x[i])
        if final:
            out[i] = acc

    x, out = (1000 + X - np.arange(301)).astype(np.int32), np.zeros(301)
    for start in math.inf, 800, None:
        expected = np.minimum(np.minimum.accumulate(x), 0 if start is None else start)
        assert pk.parallel_scan(301, running, start, x=x, out=out) == expected[-1]
        assert_array_equal(out, expected)


@pytest.mark.oclgrind
@pytest.mark.parametrize("threads", [pk.AUTO, 3])
def test_teams_and_their_nested_reductions(threads):
    @pk.workunit
    def rows(team, top, a, out):
        r = team.league_rank()
        columns = pk.TeamThreadRange(team, a.shape[1])

        def flag(j, found):
            if a[r, j] > 470:
                found = 1

        high = pk.parallel_reduce(columns, lambda j, acc: max(acc, a[r, j]))
        low = pk.parallel_reduce(columns, lambda j, acc: min(acc, abs(a[r, j])), math.inf)
        found = pk.parallel_reduce(columns, flag)
        product = pk.parallel_reduce(columns, lambda j, acc: acc * 2, 3)
        if team.team_rank() == 0:
            out[r] = (high, low, found, product)
        if high > top:
            top = high

    a, out = X.reshape(7, 43), np.zeros((7, 4))
    assert pk.parallel_reduce(pk.TeamPolicy(7, threads), rows, a=a, out=out) == a.max()
    assert_array_equal(out.T, [a.max(1), abs(a).min(1), (a > 470).any(1), [3 * 2.0**43] * 7])


def last(i, acc, x):
    acc = x[i]


def capped(i, acc, x):
    if acc < 10:
        acc += x[i]


def horner(i, acc, x):
    return acc / 2 + x[i]


def counts_records(i, top, count: Int, x):
    if x[i] > top:
        top = x[i]
        count += 1


def compares_another(i, acc, x):
    if x[i] > acc:
        acc = x[i] - 1


def through_a_list(i, acc, x):
    held = [x[i], x[i]]
    held[i % 2] = acc
    acc += held[0]


def stops_early(i, acc, x):
    for k in range(i):
        if x[k] > acc:
            acc = x[k]
            break


@pytest.mark.parametrize(
    "body", [last, capped, horner, counts_records, compares_another, through_a_list, stops_early]
)
def test_any_other_update_warns(body):
    # As an error, the warning comes before the kernel is built.
    with pytest.raises(pk.ResultWarning, match="not updated as a sum") as raised:
        pk.parallel_reduce(301, body, x=X)
    assert "test_inferred_reducers.py" in str(raised.value)


@pytest.mark.parametrize(
    "step",
    [
        lambda i, acc: int(acc + X[i] / 3),
        lambda i, acc: int(acc * 1.01),
        lambda i, acc: np.uint8(acc + 1),
        lambda i, acc: np.uint32(acc * 3),
    ],
)
def test_a_cast_that_changes_the_running_value_warns(step):
    with pytest.raises(pk.ResultWarning, match="may be wrong"):
        pk.parallel_reduce(len(X), step, 100)


def test_a_cast_that_changes_nothing_is_still_a_sum():
    assert pk.parallel_reduce(100, lambda i, acc: int(acc + i * i), 7) == 7 + 328350


def test_joining_without_a_reducer_warns():
    with pytest.raises(pk.ResultWarning, match="has no reducer"):
        pk.parallel_reduce(3, lambda i, acc: acc.join(X[i]))


@pytest.mark.parametrize(
    ("reducer", "step"),
    [
        (pk.Max, lambda i, acc: X[i]),
        (pk.Max, lambda i, acc: acc + X[i]),
        (pk.Min, lambda i, acc: max(acc, X[i])),
        (pk.BOr, lambda i, acc: acc & i),
        (pk.LAnd, lambda i, acc: X[i] > 0),
        (pk.LOr, lambda i, acc: (acc and X[i] > 0) or not acc),
    ],
)
def test_a_body_that_contradicts_its_reducer_warns(reducer, step):
    with pytest.raises(pk.ResultWarning, match="may be wrong"):
        pk.parallel_reduce(len(X), step, reducer=reducer)


def test_a_kernel_that_warns_still_runs():
    def position(i, acc, x):
        if x[i] == 7.5:
            acc = i

    x = np.arange(300) / 2
    with pytest.warns(pk.ResultWarning):
        assert pk.parallel_reduce(300, position, x=x) == 15


def test_serial_runs_any_update_without_a_warning():
    expected = interpreted(functools.partial(horner, x=X), 301, 0.0)
    assert pk.parallel_reduce(pk.RangePolicy(pk.Serial, 0, 301), horner, x=X) == expected


def test_a_returned_value_is_never_dropped_in_silence():
    def doubled(i, x):
        return 2 * x[i]

    def both(i, acc, x):
        acc += x[i]
        return x[i] > 0

    for launch in (
        lambda: pk.parallel_for(3, doubled, x=X),
        lambda: pk.parallel_for(3, lambda i: 2 * X[i]),
    ):
        with pytest.raises(pk.ResultWarning, match="returns is not used"):
            launch()
    with pytest.warns(pk.ResultWarning, match="returns is not used"):
        assert pk.parallel_reduce(301, both, x=X) == X.sum()
    count = np.zeros(1, int)
    pk.parallel_for(9, lambda i: pk.atomic_fetch_add(count, [0], 1))
    assert count[0] == 9


def test_an_integer_accumulator_warns_of_lost_fractions():
    def fractions(i, acc: Int):
        acc += 0.6

    def whole(i, acc: Int, x):
        acc += np.floor(x[i] / 4) + 2.0

    with pytest.raises(pk.ResultWarning, match="loses the fraction"):
        pk.parallel_reduce(1000, fractions)
    assert pk.parallel_reduce(301, whole, x=X) == (X // 4 + 2).sum()
    with pytest.raises(pk.ResultWarning, match=r"loses the fraction of 0\.5"):
        pk.parallel_reduce(301, whole, 0.5, x=X)


Top = Annotated[pk.Max[float], "m"]
VALUES = np.array([-5.0, -1, -3])


def test_annotated_types_keep_their_reducer():
    def peaks(i, a: Annotated[pk.Max[float], "m"], b: Top, c: "Annotated[Top, 1, 2]", x):
        a.join(x[i])
        b.join(x[i])
        c.join(x[i])

    assert pk.parallel_reduce(3, peaks, x=VALUES) == (-1, -1, -1)


def defined(tmp_path, text):
    path = tmp_path / "kernels.py"
    path.write_text(text)
    names = {"pk": pk}
    exec(compile(text, path, "exec"), names)
    return names


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the `type` statement")
def test_type_aliases_keep_their_reducer(tmp_path):
    text = """
type Top = pk.Max[float]
type Low[T] = pk.Min[T]
type Whole = Low[int]
def peaks(i, a: Top, b: Low[float], c: Whole, x):
    a.join(x[i])
    b.join(x[i])
    c.join(i)
"""
    result = pk.parallel_reduce(3, defined(tmp_path, text)["peaks"], x=VALUES)
    assert (result, type(result[2])) == ((-1, -5, 0), int)


def test_local_names_in_postponed_annotations_keep_their_reducer(tmp_path):
    text = """
from __future__ import annotations
def make(reducer):
    Best = reducer[float]
    @pk.workunit
    def best(i, acc: Best, x):
        acc.join(x[i])
    return best
"""
    make = defined(tmp_path, text)["make"]
    assert [make(reducer)[3](VALUES) for reducer in (pk.Max, pk.Min)] == [-1, -5]


def test_an_annotation_that_is_not_understood_never_means_a_sum():
    def joins(i, acc: "Missing", x):  # noqa: F821
        acc.join(x[i])

    def assigns(i, acc: "Missing", x):  # noqa: F821
        acc = max(acc, x[i])

    with pytest.raises((pk.TranslationError, TypeError), match="does not say how it is joined"):
        pk.parallel_reduce(3, joins, x=VALUES)
    with pytest.raises(pk.ResultWarning, match="not understood"):
        pk.parallel_reduce(3, assigns, x=VALUES)
