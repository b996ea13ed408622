"""Arithmetic on rows and slices whose length is not written in the kernel."""

import numpy as np
import pytest

import granum as pk
from kernels.interpreter import agrees_with_the_interpreter as agrees

ROWS = 9


def random(*shape):
    return np.random.default_rng(shape).random(shape)


@pytest.mark.usefixtures("compiled_and_debug")
@pytest.mark.parametrize("width", [3, 70])
class TestShortAndLongRows:
    def test_expressions_are_summed_stored_and_named(self, width):
        def rows(i, a, b, out, totals):
            d = a[i] - b[0]
            d *= np.exp(-np.abs(d))
            out[i] = np.where(d > 0, d, np.clip(-a[i], -0.5, 0)) / np.linalg.norm(a[i] + 1)
            out[i, :] += (a[i] * 10).astype(np.int32) // 2
            totals[i, 0] = np.sum((a[i] - b[1]) ** 2) + (a[i] * 2) @ d + (a[i] + d)[-1]
            totals[i, 1] = (a[i] - b).max() + np.argmin(-a[i]) + np.any(a[i] > 0.99)
            totals[i, 2] = (a[i] + 1).mean() + a[i].std() + np.count_nonzero(d < 0)

        outputs = np.zeros((ROWS, width)), np.zeros((ROWS, 3))
        agrees(rows, ROWS, random(ROWS, width), random(2, width), *outputs)

    def test_a_store_reads_its_source_first(self, width):
        def shifts(i, a, b, c, order):
            a[i, 1:] = a[i, :-1]
            a[i, :-1] += a[i, 1:] * 2
            b[i, 1:-1] = b[i, :-2] - b[i, 2:]
            c[i] = c[i, order] + 1
            a[i], b[i] = a[i] + b[i], a[i] - b[i]

        def reverse(i, a):
            a[i] = a[i, ::-1]

        order = np.roll(np.arange(width), 1)
        agrees(shifts, ROWS, *random(3, ROWS, width), order)
        agrees(reverse, ROWS, random(ROWS, width))

    def test_a_store_reads_a_stretched_source_first(self, width):
        def normalise(i, a, m):
            a[i] = a[i] / a[i, 0:1]
            m[i] -= m[i, :, 2:3]
            m[i, 1:, :-1] = m[i, :-1, 1:]

        agrees(normalise, ROWS, random(ROWS, width), random(ROWS, 3, width))

    def test_products_and_sums_along_an_axis(self, width):
        def lines(i, m, x, out):
            out[i, 0] = m @ x[i] + x[i] @ m
            out[i, 1] = (m - m.mean(axis=0)).max(axis=1)
            x[i] = m @ (m @ x[i])

        agrees(lines, 2, random(width, width), random(2, width), np.zeros((2, 2, width)))

    @pytest.mark.once
    def test_a_value_does_not_see_later_writes(self, width):
        def clear(row):
            row[:] = 0
            return 1

        def doubled(row, is_wanted):
            if is_wanted:
                return row * 2
            return row + 0

        def late(i, a, b, out):
            out[i] = doubled(a[i], i % 2).sum() + np.sum(a[i] * 2 + clear(a[i]))
            for x in b[i] + 1:
                b[i, -1] += x

        agrees(late, ROWS, *random(2, ROWS, width), np.zeros(ROWS))


@pytest.mark.usefixtures("compiled_and_debug")
def test_slices_with_bounds_from_data():
    def sparse(i, starts, columns, values, x, y):
        low, high = starts[i], starts[i + 1]
        y[i] = np.sum(values[low:high] * x[columns[low:high]])

    def eliminate(i, a):
        for k in range(a.shape[1]):
            for row in range(k + 1, a.shape[1]):
                a[i, row, k:] = a[i, row, k:] - a[i, row, k] / a[i, k, k] * a[i, k, k:]

    starts, columns = np.array([0, 2, 3, 6]), np.int32([0, 2, 1, 0, 1, 2])
    agrees(sparse, 3, starts, columns, random(6), random(3), np.zeros(3))
    agrees(eliminate, 3, random(3, 4, 4) + 4 * np.eye(4))


@pytest.mark.once
@pytest.mark.parametrize("size", [3, 5])
def test_matrix_products(size):
    def square(i, a, b):
        a[i] = a[i] @ (b @ a[i] + 1)

    agrees(square, 2, random(2, size, size), random(size, size))


@pytest.mark.once
def test_numpys_functions_in_their_corners():
    places = ((0, 1), (1, 2))

    def corners(i, a, large, out):
        out[i, :3] = np.cumsum(large[i])
        out[i, 3] = np.median(large[i])
        out[i, 4] = np.linalg.norm(a[i], -np.inf) + np.linalg.norm(a[i], 0)
        out[i, 5] = np.sum(large[places[i]])
        np.asarray(a[i], dtype=float)[0] = 5

    agrees(corners, 2, random(2, 3), np.full((2, 3), 2**30 + 1, np.int32), np.zeros((2, 6)))


@pytest.mark.once
def test_a_row_that_gets_no_arithmetic_is_never_compiled_for_its_length():
    def last(row):
        return row[len(row) - 1]

    @pk.workunit
    def walk(i, a, b, out):
        row = a[i]
        b[i] = row
        b[i] *= 2
        out[i] = a[i][0] + last(row) + row.sum() + row @ row + max(row) + row.shape[0]
        for x in row[1:]:
            out[i] += x

    sources = set()
    for width in 2, 3, 17, 2000:
        a, b, out = random(2, width), np.zeros((2, width)), np.zeros(2)
        sources.add(pk.source(walk, a=a, b=b, out=out))
    assert len(sources) == 1


@pytest.mark.once
def test_long_products_and_sums_along_an_axis_share_a_kernel():
    @pk.workunit
    def lines(i, m, x, out):
        out[i] = m @ x + m.sum(axis=1)

    sources = set()
    for rows in 17, 100, 2000:
        m, x, out = random(rows, 3), random(3), np.zeros((1, rows))
        lines[1](m, x, out)
        assert out[0] == pytest.approx(m @ x + m.sum(axis=1))
        sources.add(pk.source(lines, m=m, x=x, out=out))
    assert len(sources) == 1


@pytest.mark.once
def test_a_row_too_long_to_keep_does_not_decide_for_shorter_ones():
    @pk.workunit
    def smooth(i, a):
        a[i, 1:-1] = a[i, :-2] + a[i, 2:]

    with pytest.raises(ValueError, match="both sides"):
        smooth[1](np.ones((1, 2000)))
    smooth[1](a := np.ones((1, 100)))
    assert (a[0, 1:-1] == 2).all()


@pytest.mark.once
def test_only_a_short_or_named_row_is_compiled_for_its_length():
    @pk.workunit
    def distance(i, acc: pk.Acc[float], a):
        acc += np.sum((a[i] - a[0]) ** 2)

    sources = {}
    for rows, width in (5, 2), (5, 3), (8, 3), (5, 20), (6, 2000), (5, 2):
        a = pk.array(random(rows, width))
        assert distance[rows](a) == pytest.approx(((a.data - a[0]) ** 2).sum())
        sources[rows, width] = pk.source(distance, a=a)
    assert sources[5, 2] != sources[5, 3] == sources[8, 3] != sources[5, 20] == sources[6, 2000]


@pytest.mark.parametrize("n", [3, 300, 5000])
def test_a_named_row_may_have_any_length(n):
    def standardise(i, a, n):
        d = a[i, :n] - np.median(a[i, :n])
        counts = np.zeros(n // 2, np.int64)
        for k in np.argsort(d)[::3]:
            counts[k % len(counts)] += 1
        a[i, :n] = d / d[d > 0].mean() + counts.max()

    agrees(standardise, 3, random(3, n + 1), n)


@pytest.mark.once
def test_cross_products_of_the_rows_of_matrices():
    def cross(i, a):
        a[i] = np.cross(a[i], a[i].T)

    agrees(cross, 2, random(2, 3, 3))


@pytest.mark.once
def test_what_cannot_be_done_is_an_error():
    @pk.workunit
    def reshaped(i, a):
        a[i].reshape(-1)[0] = 1

    @pk.workunit
    def smooth(i, a, n):
        a[i, 1 : n - 1] = a[i, : n - 2] + a[i, 2:n]

    @pk.workunit
    def add(i, a, b):
        a[i] += b[i]

    @pk.workunit
    def scale(i, a, x, n):
        a[i] *= x[n : n + 1]

    with pytest.raises(ValueError, match="0 and 1"):
        scale[1](np.zeros((1, 40)), np.ones(3), 3)
    with pytest.raises(pk.TranslationError, match="1-D array"):
        reshaped[1](np.zeros((1, 3, 3)))
    with pytest.raises(ValueError, match="both sides"):
        smooth[1](np.zeros((1, 5)), 5)
    for width in 3, 30:
        with pytest.raises(ValueError, match=f"{width}"):
            add[1](np.zeros((1, width)), np.zeros((1, width + 1)))
