"""Lists hold references, and generators bind their names when Python's do."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import granum as pk

from .interpreter import agrees_with_the_interpreter

GRID = np.arange(16.0).reshape(4, 4)
TABLE = [[1.0, 2.0], [3.0, 4.0]]


def agree(*cases):
    """Each case is a function of a number from 0 to 11, and gives some numbers."""

    def kernel(i, out):
        for row, case in enumerate(cases):
            for column, number in enumerate(case(i)):
                out[row, i, column] = number

    agrees_with_the_interpreter(kernel, 12, np.zeros((len(cases), 12, 6)))


def refusal(kernel, *arguments):
    with pytest.raises(pk.TranslationError) as caught:
        pk.workunit(kernel)[2](np.ones((2, 2)), *arguments)
    return caught.value.code


def test_rows_are_swapped():
    def constants(i):
        a = [[1.0, 2.0], [3.0, 4.0]]
        a[0], a[1] = a[1], a[0]
        return a[1][0], a[0][1]

    def through_a_name(i):
        a = [[1, 2], [3, 4], [5, 6]]
        spare = a[i % 3]
        a[i % 3] = a[i // 4]
        a[i // 4] = spare
        spare[1] += 10
        return a[0][1], a[1][1], a[2][1]

    def named_rows(i):
        first, second = [1, 2], [3.5, 4]
        a = [first, second]
        a[0], a[i % 2] = a[i % 2], a[0]
        a[0][0] = 9
        return first[0], second[0], a[1][1]

    def arrays(i):
        a = [np.full(3, 1.0), np.full(3, 2.0)]
        a[0], a[i % 2] = a[i % 2], a[0]
        a[0] += a[1] * 2
        return (a[0] + a[1])[2], len(a[0] * 2)

    def three_levels(i):
        a = [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
        a[0][i % 2], a[1][0] = a[1][0], a[0][i % 2]
        old = a[0]
        a[0] = [old[1], [i, i]]
        old[1][0] = 50
        return a[0][0][0], a[0][1][1], a[1][0][0], old[0][0]

    def annotated(i):
        a: list[list[float]] = [[1, 2], [3, 4]]
        a[0], a[i % 2] = a[i % 2], a[0]
        return a[0][0], a[1][0], np.trace(a), np.sum(a)

    agree(constants, through_a_name, named_rows, arrays, three_levels, annotated)


def test_elimination_with_pivoting():
    @pk.workunit
    def solve(i, systems, out):
        a = [[systems[i, r, c] for c in range(5)] for r in range(4)]
        for k in range(4):
            p = max(range(k, 4), key=lambda r: abs(a[r][k]))
            a[k], a[p] = a[p], a[k]
            pivot = a[k]
            a[k] = [x / pivot[k] for x in pivot]
            for r in range(4):
                if r != k:
                    a[r] = [x - a[r][k] * y / pivot[k] for x, y in zip(a[r], pivot, strict=True)]
        for r, row in enumerate(a):
            out[i, r] = row[4]

    systems, out = np.random.default_rng(0).normal(size=(100, 4, 5)), np.zeros((100, 4))
    solve[100](systems, out)
    assert_allclose(out, np.linalg.solve(systems[..., :4], systems[..., 4:])[..., 0], rtol=1e-9)


def test_tuples_in_a_list_are_values():
    def replaced(i):
        stack = [(0, 0)] * 4
        stack[0] = (5, 1)
        top = stack[0]
        stack[0] = (7, 7)
        return top[0], stack[0][0]

    def bisection(i):
        stack, size, total = [(0, 0)] * 16, 1, 0
        stack[0] = (0, i + 1)
        while size:
            size -= 1
            span = stack[size]
            if span[1] - span[0] == 1:
                total += span[0] ** 2
                continue
            stack[size] = (span[0], sum(span) // 2)
            stack[size + 1] = (sum(span) // 2, span[1])
            size += 2
        return (total,)

    def index_and_distance(i):
        best = [(0, math.inf)] * 3
        best[i % 3] = (i % 4, 0.5)
        node, distance = best[i % 3]
        return GRID[node, 1], distance

    def as_index(i):
        cells = [(0, 1), (2, 3)]
        return (GRID[cells[i % 2]] + 1,)

    def in_order(i):
        pairs = sorted([(3, 1), (i % 5, 2), (1, 3)])
        return pairs[0][1], pairs[1][1], pairs[2][1]

    agree(replaced, bisection, index_and_distance, as_index, in_order)


def test_a_stored_list_is_shared():
    def named(i):
        a, row = [[0, 0], [0, 0]], [0, 0]
        a[i % 2] = row
        row[0] = 5
        a[0][1] = 6
        return a[0][0], a[1][0], row[1]

    def twice(i):
        a = [[1, 2], [3, 4]]
        a[0] = a[i % 2]
        a[0][0] = 9
        return a[0][0], a[1][0]

    def in_a_loop(i):
        a, row = [[0, 0] for _ in range(4)], [0, 0]
        for k in range(i):
            row[0] += k
            a[k % 4] = row
            if k % 3 == 2:
                row = [k, k]
        return [row[0] for row in a]

    def between_lists(i):
        a, b = [[1, 2], [3, 4]], [[5, 6], [7, 8], [9, 10]]
        b[i % 3] = a[1]
        a[1][0] = 0
        return b[0][0], b[1][0], b[2][0]

    def slices(i):
        a = [[1, 2], [3, 4], [5, 6]]
        b = a[:]
        b[0][0] = 7
        b[1] = [8, 8]
        a[1:] = a[:2]
        a[1][1] = i
        return a[0][0], a[0][1], a[2][0], b[1][0], b[2][0]

    def repeated(i):
        a = [[0] * 2] * 3
        a[i % 3] = [1, 1]
        a[0][0] = 5
        return a[0][0], a[1][0], a[2][0]

    def perhaps(i):
        a, kept = [[1, 2], [3, 4]], None
        for k in range(i):
            if k % 4 == 2:
                kept = a[k % 2]
            a[k % 2] = [k, k]
        return a[0][0], a[1][0], -1 if kept is None else kept[0]

    def copied_from_outside(i):
        a = [row[:] for row in TABLE]
        a[i % 2][0] = 7
        return a[0][0], a[1][0]

    def either(i):
        a, other, row = [[1, 2], [3, 4]], [[0, 0], [0, 0]], [5, 6]
        b = a[::-1] if i % 2 else other
        if i % 3:
            row = b[0]
        row[0] = 9
        return a[1][0], b[0][0], row[1]

    agree(named, twice, in_a_loop, between_lists, slices, repeated, perhaps, copied_from_outside)
    agree(either)


@dataclass
class Bag:
    items: list


def test_growing_a_list_shows_through_every_name():
    def add(items, item):
        items += [item]

    def numbers(i):
        a = [1, 2]
        b, bag, copy = a, Bag(a), a[:]
        a += [i]
        a *= 2
        b[0] = 7
        return len(b), a[0], bag.items[5], len(copy)

    def empty(i):
        a, other = [], []
        add(a, i)
        add(a, 2)
        return len(a), a[0], len(other)

    def records(i):
        a = [Bag([1])]
        b = a
        add(a, Bag([i]))
        return len(b), b[1].items[0]

    def concatenated(i):
        a = b = [1, 2]
        a = a + [i]  # noqa: RUF005
        return len(a), len(b)

    agree(numbers, empty, records, concatenated)


def test_a_generator_takes_its_first_iterable_at_once():
    def bound(i):
        n = i
        g = (k for k in range(n))
        n = 5
        return (sum(g),)

    def rebound(i):
        row = GRID[i % 4]
        row = (v * 2 for v in row)
        row = (v + 1 for v in row)
        return (sum(row),)

    def the_rest_later(i):
        items, scale, n = [1, 2], 1, 1
        g = (v * scale for v in items for _ in range(n))
        items[0], scale, n = 5, 10, i
        return (sum(g),)

    def same_name(i):
        x = [1, i]
        return sum(x for x in x), [x + 1 for x in x][1]

    def closures(i):
        late = [lambda: k + i for k in range(3)]
        early = [lambda k=k: k + i for k in range(3)]
        return late[0](), early[0]()

    agree(bound, rebound, the_rest_later, same_name, closures)


def test_what_a_kernel_cannot_share_is_refused():
    def longer_row(i, x):
        a = [[1, 2], [3, 4]]
        row = a[0]
        row += [5]
        x[i, 0] = len(a[0])

    def shorter_row(i, x):
        a = [[1, 2], [3, 4]]
        a[0] = [5]
        x[i, 0] = len(a[0])

    def shorter_slice(i, x):
        a = [1, 2, 3]
        a[:2] = [5]
        x[i, 0] = len(a)

    def part_of_an_argument(i, x):
        a = [np.zeros(2), np.zeros(2)]
        a[0] = x[i]
        a[0][0] = 5

    def argument_changes(i, x):
        a = [np.zeros(2), np.zeros(2)]
        a[0] = x[i]
        x[i, 0] = 5
        x[i, 1] = a[0][0]

    def lists_and_arrays(i, x):
        a = [[0.0, 0.0], [0.0, 0.0]]
        a[0] = np.ones(2)
        x[i, 0] = len(a[0] * 2)

    def changed_in_an_earlier_trip(i, x):
        a, b = np.zeros(1), np.ones(1)
        chosen = a if i else b
        for k in range(len(x)):
            x[i, k] = a[0]
            chosen[0] = 5.0

    for kernel in longer_row, part_of_an_argument, argument_changes, changed_in_an_earlier_trip:
        assert refusal(kernel) == "aliasing"
    assert refusal(shorter_row) == refusal(shorter_slice) == "shape-mismatch"
    assert refusal(lists_and_arrays) == "type-conflict"


@pytest.mark.usefixtures("compiled_and_debug")
def test_a_list_grows_in_place_in_every_space():
    def kernel(i, out):
        a = [1, 2]
        b = a
        a += (3,)
        a *= 2
        out[i] = len(b)

    agrees_with_the_interpreter(kernel, 2, np.zeros(2))


def test_rows_of_a_large_list_are_swapped_by_little_code():
    def kernel(i, out):
        a = [[0.0] * 150 for _ in range(150)]
        a[1][i] = 5
        a[i], a[1] = a[1], a[i]
        out[i] = a[i][i] + 2 * a[1][i]

    assert len(pk.source(pk.workunit(kernel), 4, out=np.zeros(4))) < 20000
    agrees_with_the_interpreter(kernel, 4, np.zeros(4))
