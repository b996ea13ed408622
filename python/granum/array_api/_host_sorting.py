"""Stable sorts along the last axis of a NumPy array, with NaN last.

NumPy's unstable `sort` is vectorised, and several times as fast as its stable one or its `argsort`.
So both functions here are built on it, and see to the order of equal elements themselves.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

#: For fewer elements, or shorter rows, the further passes cost more than they save.
_LEAST_SIZE, _LEAST_ROW = 1 << 10, 16


def sort(x: NDArray[Any]) -> NDArray[Any]:
    # The stable sort of bytes is a radix sort.
    if x.size == 0 or x.itemsize == 1:
        return np.sort(x, kind="stable")
    result = np.sort(x)
    if x.dtype.kind == "f":
        # Only zeros and NaNs can tie and yet differ. A mask keeps their order in each row.
        if _has_zero(result):
            result[result == 0] = x[x == 0]
        if np.isnan(result[..., -1]).any():
            result[np.isnan(result)] = x[np.isnan(x)]
    return result


def _has_zero(ascending: NDArray[Any]) -> bool:
    if ascending.ndim > 1:
        return bool((ascending == 0).any())
    place = ascending.searchsorted(ascending.dtype.type(0))
    return bool(place < len(ascending) and ascending[place] == 0)


def argsort(x: NDArray[Any]) -> NDArray[np.int64]:
    """Sorts words that each hold an element's leading bits, and below those its index."""
    length = x.shape[-1]
    # The stable sort of narrow types is a radix sort.
    if x.itemsize <= 2 or length < _LEAST_ROW or x.size < _LEAST_SIZE:
        return np.argsort(x, kind="stable").astype(np.int64, copy=False)
    if (x[..., :-1] <= x[..., 1:]).all():
        return np.broadcast_to(np.arange(length, dtype=np.int64), x.shape).copy()
    keys, index_bits = _keys(x), (length - 1).bit_length()
    least = keys.min()
    lost_bits = max(0, (int(keys.max()) - int(least)).bit_length() + index_bits - 64)
    words: NDArray[np.uint64] = np.subtract(
        keys, least, dtype=np.uint64, casting="unsafe", order="C"
    )
    if lost_bits:
        words >>= lost_bits
    words <<= index_bits
    words |= np.arange(length, dtype=np.uint64)
    words.sort()
    if lost_bits:
        _order_near_ties(words, keys, index_bits)
    words &= (1 << index_bits) - 1
    return words.view(np.int64)


def _keys(x: NDArray[Any]) -> NDArray[Any]:
    """Integers in the order of `x`, which are equal for both zeros and for all NaNs."""
    if x.dtype.kind != "f":
        return x
    with np.errstate(invalid="ignore"):
        values: NDArray[Any] = x + 0.0
    least = values.min()
    if np.isnan(least):
        values[np.isnan(values)] = np.nan
    bits = values.view(f"i{x.itemsize}")
    if not least >= 0:
        # The bits of negative floats count the other way.
        bits ^= (bits >> (8 * x.itemsize - 1)) & np.iinfo(bits.dtype).max
    return bits


def _order_near_ties(words: NDArray[np.uint64], keys: NDArray[Any], index_bits: int) -> None:
    """Sorts each run of words with the same leading bits by their whole keys."""
    length, flat = words.shape[-1], words.reshape(-1)
    continues = np.zeros(flat.size + 1, bool)
    np.less(flat[1:] ^ flat[:-1], 1 << index_bits, out=continues[1:-1])
    continues[::length] = False
    tied = np.flatnonzero(continues[:-1] | continues[1:])
    indices = (flat[tied] & ((1 << index_bits) - 1)).view(np.int64)
    whole, follows = np.take(keys, tied // length * length + indices), continues[tied]
    if (follows[1:] & (whole[1:] < whole[:-1])).any():
        flat[tied] = flat[tied[np.lexsort((whole, np.cumsum(~follows)))]]
