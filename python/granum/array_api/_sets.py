"""The distinct elements of an array, found by sorting it."""

from typing import NamedTuple

from . import _creation, _elementwise, _gather, _statistics
from ._array import Array, as_array
from ._creation import zeros
from ._gather import take
from ._manipulation import concat, flat, reshape
from ._sorting import argsort, sort
from ._types import BOOL, INT64


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def _order(x: Array) -> Array:
    """Sorts complex numbers too, by their real parts first."""
    if x._type.kind != "c":
        return argsort(x)
    order = argsort(_elementwise.imag(x))
    return take(order, argsort(take(_elementwise.real(x), order)))


def _group_starts(ascending: Array) -> Array:
    is_start = _creation.ones(ascending.shape, dtype=BOOL, device=ascending.device)
    is_start[1:] = ascending[1:] != ascending[:-1]
    return is_start


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct elements in ascending order, their first indices, the inverse and the counts."""
    x = as_array(x)
    order = _order(flat(x))
    ascending = take(flat(x), order)
    is_start = _group_starts(ascending)
    starts = _gather.true_places(is_start)
    inverse = zeros(x.size, dtype=INT64, device=x.device)
    _gather.put_rows(inverse[:, None], order, (_statistics.cumulative_sum(is_start) - 1)[:, None])
    counts = _statistics.diff(concat([starts, _creation.full(1, x.size, device=x.device)]))
    values, indices = take(ascending, starts), take(order, starts)
    return UniqueAll(values, indices, reshape(inverse, x.shape), counts)


def unique_counts(x: Array, /) -> UniqueCounts:
    """The distinct elements in ascending order, and how often each occurs."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The distinct elements in ascending order, and the indices that rebuild `x` from them."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: Array, /) -> Array:
    """The distinct elements in ascending order. Each NaN is distinct."""
    x = flat(as_array(x))
    ascending = take(x, _order(x)) if x._type.kind == "c" else sort(x)
    return take(ascending, _gather.true_places(_group_starts(ascending)))
