"""datetime64 and timedelta64 in kernels, against NumPy's own scalars."""

import itertools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

in_both_spaces = pytest.mark.parametrize("space", [pk.Default, pk.Debug], ids=["compiled", "debug"])
TICKS = [0, 1, -1, 7, -7, 86_399, -90_001, np.iinfo(np.int64).min]
LEFT, RIGHT = np.array(list(itertools.product(TICKS, TICKS))).T.copy()


def agrees(space, body, inputs, outputs):
    expected = [output.copy() for output in outputs]
    with warnings.catch_warnings(action="ignore"):
        for i in range(len(outputs[0])):
            body(i, *inputs, *expected)
        pk.workunit(body)[pk.RangePolicy(space, 0, len(outputs[0]))](*inputs, *outputs)
    for output, wanted in zip(outputs, expected, strict=True):
        assert_array_equal(output, wanted, strict=True)


def blank(columns, dtype):
    return np.zeros((len(LEFT), columns), dtype)


def arithmetic(i, s, t, a, b, step, dates, spans, numbers):
    dates[i, 0] = s[i] + b[i]
    dates[i, 1] = a[i] + t[i]
    dates[i, 2] = t[i] - a[i] + step
    dates[i, 3] = s[i] + 3
    dates[i, 4] = t[i].astype("datetime64[D]")
    dates[i, 5] = np.datetime64("NaT") if s[i] < t[i] else np.datetime64(i, "h")
    spans[i, 0] = s[i] - t[i]
    spans[i, 1] = abs(a[i] - b[i]) + -a[i]
    spans[i, 2] = a[i] * 3 + 2.5 * b[i]
    spans[i, 3] = a[i] / (i % 5 - 2)
    spans[i, 4] = b[i] / 0.3
    spans[i, 5] = a[i] % b[i]
    spans[i, 6] = b[i] // 2
    spans[i, 7] = max(a[i], b[i])
    spans[i][8] = b[i]
    spans[i, 8] += np.timedelta64(90, "m")
    numbers[i, 0] = a[i] / b[i]
    numbers[i, 1] = a[i] // b[i]
    numbers[i, 2] = (t[i] - s[i]) / np.timedelta64(1, "h")
    numbers[i, 3] = b[i].astype(np.int64)
    numbers[i, 4] = np.isnat(s[i]) + 2 * (a[i] > 0) + 4 * (a[i] <= step)
    numbers[i, 5] = (s[i] < t[i]) + 2 * (s[i] <= t[i]) + 4 * (s[i] == t[i])
    numbers[i, 6] = (s[i] > t[i]) + 2 * (s[i] >= t[i]) + 4 * (s[i] != t[i])


@in_both_spaces
@pytest.mark.parametrize("left, right, stored", [("s", "s", "s"), ("h", "ms", "s")])
def test_arithmetic_with_mixed_units_and_nat(space, left, right, stored):
    inputs = [
        ticks.view(f"{kind}8[{unit}]")
        for kind in "Mm"
        for ticks, unit in ((LEFT, left), (RIGHT, right))
    ]
    outputs = blank(6, f"M8[{stored}]"), blank(9, f"m8[{stored}]"), blank(7, float)
    agrees(space, arithmetic, [*inputs, np.timedelta64(2, "m")], outputs)


CUTOFF = np.datetime64("2024-02-29T12:00")


def latest_before_cutoff(i, times, latest):
    best = times[i, 0]
    for j in range(1, times.shape[1]):
        if times[i, j] < CUTOFF and times[i, j] > best:
            best = times[i, j]
    for time in times[i]:
        if time == CUTOFF:
            best = time
    latest[len(latest) - 1 - i] = best


@in_both_spaces
def test_times_are_carried_through_loops(space):
    hours = np.random.default_rng(0).integers(-40, 40, (20, 6))
    times = CUTOFF.astype("M8[ns]") + hours.astype("m8[h]")
    with warnings.catch_warnings(action="ignore", category=pk.RaceWarning):
        agrees(space, latest_before_cutoff, [times], [np.zeros(20, "M8[ns]")])


@pk.workunit
def gaps(i, t, out):
    out[i] = (t[i + 1] - t[i]) / np.timedelta64(1, "D")


def test_a_pandas_column_of_dates():
    column = pytest.importorskip("pandas").Series(
        ["2024-02-28", "2024-03-01", None], dtype="M8[us]"
    )
    out = np.zeros(2)
    gaps[2](column, out)
    assert_array_equal(out, [2, np.nan])


def test_mistakes_are_refused():
    with pytest.raises(TypeError, match=r"`t`.*datetime64\[M\].*astype"):
        gaps[2](np.arange(3).astype("M8[M]"), np.zeros(2))
    dates = np.arange(3).astype("M8[D]")
    for body in (lambda i: dates[i] + dates[i]), (lambda i: dates[i] - dates[0]):
        with pytest.raises(TypeError, match="kinds of time"):
            pk.parallel_for(3, body, dates.copy())
