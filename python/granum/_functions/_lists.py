"""Lists of numbers, which a whole function takes as arrays so that any length will do."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_array(items: object) -> NDArray[Any] | None:
    """The items of a list, if it has some and they are all floats or all 64-bit integers."""
    if type(items) is not list or (types := set(map(type, items))) not in ({float}, {int}):
        return None
    try:
        return np.array(items, np.float64 if types == {float} else np.int64)
    except OverflowError:
        return None
