"""Lists of numbers as the arguments of whole functions."""

import numpy as np
import pytest

import granum as pk


def summary(items):
    total = 0
    for item in items:
        total += item
    joined = items + [1]  # noqa: RUF005
    return total, items[-1], items[1:], joined, sorted(items), 2 in items, items


@pytest.mark.parametrize("kind", [int, float])
def test_one_translation_serves_every_length(kind):
    function = pk.jit(summary)
    lists = [[kind(7 * k % 5) for k in range(length)] for length in (1, 3, 2000)]
    for items in lists:
        assert function(items) == summary(items)
    assert len({pk.source(function, items) for items in lists}) == 1


def test_a_list_can_be_a_shape_or_be_unpacked():
    @pk.jit
    def make(shape):
        rows, columns = shape
        return np.full(shape, rows - columns)

    np.testing.assert_array_equal(make([2, 3]), np.full((2, 3), -1))


def test_the_items_may_change_type_between_calls():
    last = pk.jit(lambda items: items[-1] if len(items) else -1)
    for items in ([1, 2], [1.5, 2.5], [1, 2.5], [], (1, 2), [1, 3]):
        assert repr(last(items)) == repr(last.py_func(items))


def store(items):
    items[0] = 1


def append(items):
    items.append(1)


def extend(items):
    items += [1]


@pytest.mark.parametrize("change", [store, append, extend])
def test_a_change_that_the_caller_would_miss_is_refused(change):
    with pytest.raises(pk.TranslationError, match="cannot change a list that it is given"):
        pk.jit(change)([1, 2])
