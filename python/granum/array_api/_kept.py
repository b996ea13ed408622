"""An array keeps its latest slices and reshapings, since a loop takes the same few each round."""

from collections.abc import Hashable
from typing import Any

from ._graph import NONE_KEPT, Cell

_MOST_KEPT = 32
#: Marks an array that may be kept itself. If it kept others, `x = x[1:]` in a loop would build an
#: endless chain.
_NEVER_KEPT: dict[Hashable, Any] = {}


def name_of_slice(key: Any) -> Hashable:
    """What to keep `x[key]` under, if the key has a slice, and otherwise only Python's integers."""
    # Slices have no hash before Python 3.12.
    name: tuple[Any, ...] = ()
    has_slice = False
    for part in key if type(key) is tuple else (key,):
        if type(part) is slice:
            start, stop, step = part.start, part.stop, part.step
            if not (
                (start is None or type(start) is int)
                and (stop is None or type(stop) is int)
                and (step is None or type(step) is int)
            ):
                return None
            name += (slice, start, stop, step)
            has_slice = True
        elif type(part) is int:
            name += (part,)
        else:
            return None
    return name if has_slice else None


def keep(whole: Cell, name: Hashable, array: Any) -> None:
    """Keeps `array`, which is new and shares the memory of `whole`. A shape is its own name."""
    if whole.built is None:
        whole.built = {}
    array._cell.kept, array._cell.built = _NEVER_KEPT, whole.built
    kept = whole.kept
    if kept is not _NEVER_KEPT:
        if kept is NONE_KEPT or len(kept) >= _MOST_KEPT:
            kept = whole.kept = {}
        kept[name] = array
