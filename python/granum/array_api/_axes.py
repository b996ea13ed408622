"""Checks of the arguments that name axes and shapes."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ._memory import Shape

Axes: TypeAlias = int | tuple[int, ...]

#: The test for an abstract class is slow.
_SEQUENCES = (tuple, Sequence)


def one(axis: Any, rank: int) -> int:
    """An axis counted from the front."""
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        # It is both an `IndexError` and a `ValueError`.
        raise np.exceptions.AxisError(axis, rank)
    return int(axis % rank)


def several(axes: Any, rank: int) -> Shape:
    """Distinct axes in the order given. `None` is all of them."""
    if axes is None:
        return tuple(range(rank))
    if type(axes) is int:
        return (one(axes, rank),)
    found = tuple(one(axis, rank) for axis in (axes if isinstance(axes, _SEQUENCES) else [axes]))
    if len(set(found)) < len(found):
        raise ValueError(f"an axis is repeated in {axes}")
    return found


def only(axis: int | None, rank: int) -> int:
    """An axis that may be left out if there is just one."""
    if axis is None and rank != 1:
        raise ValueError(f"an array with {rank} axes needs the `axis` argument")
    return one(axis or 0, rank)


def integers(values: Any) -> Shape:
    """An integer or a sequence of them, as a tuple."""
    is_many = isinstance(values, _SEQUENCES) or getattr(values, "ndim", 0) > 0
    return tuple(map(operator.index, values if is_many else [values]))


def extents(shape: Any) -> Shape:
    found = integers(shape)
    if min(found, default=0) < 0:
        raise ValueError(f"a shape cannot have a negative extent: {found}")
    return found


def replaced(shape: Shape, axis: int, *extents: int) -> Shape:
    """`shape` with `extents` in place of one axis."""
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """The index that applies `key` to one axis."""
    return (*[slice(None)] * axis, key, ...)
