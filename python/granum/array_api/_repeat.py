"""`repeat`, which with an array of counts searches their running totals."""

from . import _axes, _gather, _statistics
from ._array import Array, as_array
from ._creation import arange
from ._gather import take
from ._manipulation import broadcast_to, expand_dims, flat, reshape
from ._searching import searchsorted


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    """Each slice along an axis so many times in a row. With no axis, as if `x` were flat."""
    x = flat(as_array(x)) if axis is None else as_array(x)
    axis = _axes.one(axis or 0, x.ndim)
    extent = x.shape[axis]
    if isinstance(repeats, int):
        (count,) = _axes.extents(repeats)
        spread = broadcast_to(
            expand_dims(x, axis + 1), _axes.replaced(x.shape, axis, extent, count)
        )
        return reshape(spread, _axes.replaced(x.shape, axis, extent * count), copy=True)
    counts = broadcast_to(_gather.as_indices(repeats), (extent,))
    if _statistics.any(counts < 0):
        raise ValueError("an element cannot be repeated a negative number of times")
    starts = _statistics.cumulative_sum(counts, include_initial=True)
    places = arange(int(starts[-1]), device=x.device)
    return take(x, searchsorted(starts[1:], places, side="right"), axis=axis)
