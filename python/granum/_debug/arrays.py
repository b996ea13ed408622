"""Reading and writing the elements of arrays, lists and tables, atomically or not.

Only one thread of a launch runs at a time, so an atomic is a read and a write.
"""

import operator
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any

import numpy as np

import granum

from .._dtypes import is_half
from .._interop import _foreign
from .._interop._obstacles import Obstacle
from .._language._intrinsics import saturated
from .functions import REPLACEMENTS
from .numbers import TYPES, Literal, Rounded, convert, is_number, strong
from .operators import binary, elementwise

_NEVER_ARRAYS = (ModuleType, str, list, tuple, np.generic, np.flatiter)


class ReadOnlyError(ValueError):
    """A store into `array`. The launch knows the argument's name and reports it."""

    def __init__(self, array: np.ndarray) -> None:
        super().__init__("the kernel writes an array that is read-only")
        self.array = array


class ForeignArray(np.ndarray[Any, Any]):
    """The elements of another library's array, or a part of them."""

    #: Called before a store. It raises if the store would not reach the original.
    before_store: Callable[[], None] | None = None

    @classmethod
    def of(cls, original: Any, array: np.ndarray, name: str | None) -> np.ndarray:
        foreign = array.view(cls)
        foreign.before_store = cache(
            partial(_foreign.before_stores, original, array, name or "array")
        )
        return foreign

    def __array_finalize__(self, parent: Any) -> None:
        if isinstance(parent, ForeignArray) and np.may_share_memory(self, parent):
            self.before_store = parent.before_store


class TypedList(list[Any]):
    """A local list whose annotation fixes the type of its items."""

    def __init__(self, items: Any, fit: Callable[[Any], Any]) -> None:
        super().__init__(map(fit, items))
        self.fit = fit

    def append(self, item: Any) -> None:
        super().append(self.fit(item))

    def extend(self, items: Any) -> None:
        super().extend(list(map(self.fit, items)))


def enter(value: Any, name: str | None = None) -> Any:
    """A value as a kernel holds it: any kind of array becomes a NumPy array on the same memory."""
    kind = type(value)
    if kind in TYPES:
        return value if kind is Rounded or TYPES[kind] is kind else TYPES[kind](value)
    if is_half(kind):
        return np.float32(value)
    if kind in (np.ndarray, ForeignArray) or callable(value) or isinstance(value, _NEVER_ARRAYS):
        return value
    if isinstance(value, granum.ViewType):
        return np.asarray(value)
    if not isinstance(value, np.ndarray) and _foreign.has_buffer(value):
        return np.asarray(memoryview(value))
    if not _foreign.is_array(value):
        return value
    array = _foreign.for_kernel(value)
    if isinstance(array, Obstacle):
        raise array.error(name)
    return ForeignArray.of(value, array, name)


def _checked(index: Any, extent: int, axis: int) -> Any:
    if isinstance(index, (slice, np.ndarray, list)):
        return index
    position = int(index) if isinstance(index, np.bool_) else operator.index(index)
    if not -extent <= position < extent:
        raise IndexError(f"index {position} is out of range for axis {axis} of extent {extent}")
    return position


def _position(container: Any, key: Any) -> Any:
    if isinstance(container, (list, tuple)):
        return _checked(key, len(container), 0)
    if not isinstance(container, np.ndarray) or isinstance(key, str):
        return key
    indices = key if isinstance(key, tuple) else (key,)
    if not all(is_number(index) or isinstance(index, slice) for index in indices):
        # A mask, `None` or `...` shifts the axes of the indices after it.
        return key
    if len(indices) > container.ndim:
        raise TypeError(f"{len(indices)} indices for an array of rank {container.ndim}")
    return tuple(map(_checked, indices, container.shape, range(container.ndim)))


def load(container: Any, key: Any) -> Any:
    return enter(container[_position(container, key)])


def _numpy_converts(value: Any, dtype: np.dtype[Any]) -> bool:
    """Whether this is an array that NumPy stores as a kernel would, and far faster."""
    is_array = isinstance(value, np.ndarray)
    return is_array and not is_half(dtype.type) and np.can_cast(value.dtype, dtype, "same_kind")


def store(container: Any, key: Any, value: Any) -> None:
    position = _position(container, key)
    if isinstance(container, TypedList):
        value = container.fit(value)
    elif isinstance(container, (np.ndarray, np.void)):
        if isinstance(container, ForeignArray) and container.before_store:
            container.before_store()
        if isinstance(container, np.ndarray) and not container.flags.writeable:
            raise ReadOnlyError(container)
        dtype = container.dtype[key].base if isinstance(key, str) else container.dtype
        if dtype.names is None and dtype.kind not in "mM" and not _numpy_converts(value, dtype):
            source = np.array(value) if isinstance(value, (list, tuple)) else value
            value = elementwise(partial(convert, kind=strong(dtype.type)), source)
    container[position] = int(value) if type(value) is Literal else value


def with_output(function: Callable[..., Any], arity: int) -> Callable[..., Any]:
    """`function`, with a ufunc's `out` after its `arity` operands."""

    def call(*operands: Any, out: Any = None, **keywords: Any) -> Any:
        if len(operands) == arity + 1:
            operands, out = operands[:-1], operands[-1]
        result = function(*operands, **keywords)
        if out is None:
            return result
        store(enter(out), (), result)
        return out

    return call


class Items:
    """Stands for a container in `container[key]`."""

    def __init__(self, container: Any) -> None:
        self.container = enter(container)

    def __getitem__(self, key: Any) -> Any:
        return load(self.container, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        store(self.container, key, value)


def _fetch(update: Callable[..., Any], array: Any, indices: Any, *operands: Any) -> Any:
    key = tuple(indices) if isinstance(indices, (list, tuple)) else indices
    old = load(array, key)
    # An integer element meets its operands as they are, since its type may not hold them.
    if not isinstance(old, np.integer):
        operands = tuple(convert(operand, type(old)) for operand in operands)
    store(array, key, update(old, *map(partial(_beside, old), operands)))
    return old


def _beside(old: Any, operand: Any) -> Any:
    """An integer in the type of an integer element if it fits, so that the two make no float."""
    fitted = saturated(operand, old.dtype)
    return fitted if fitted == operand else operand


def _wrapping(name: str, old: Any, operand: Any) -> Any:
    """NumPy would make a float of a uint64 and a negative NumPy integer, and lose the low bits."""
    is_mixed = isinstance(old, np.uint64) and isinstance(operand, np.signedinteger)
    return binary(name, old, int(operand) if is_mixed else operand)


def _extreme(choose: Callable[..., Any], old: Any, value: Any) -> Any:
    return choose(old, saturated(value, old.dtype))


def _divide(old: Any, divisor: Any) -> Any:
    return binary("truediv" if isinstance(old, np.inexact) else "floordiv", old, divisor)


_UPDATES: dict[str, Callable[..., Any]] = {
    **{f"fetch_{it}": partial(_wrapping, it) for it in ("add", "sub", "mul", "and", "or", "xor")},
    **{f"fetch_{it}": partial(binary, it) for it in ("mod", "lshift", "rshift")},
    "fetch_div": _divide,
    "fetch_min": partial(_extreme, REPLACEMENTS[min]),
    "fetch_max": partial(_extreme, REPLACEMENTS[max]),
    "add": partial(_wrapping, "add"),
    "increment": lambda old: binary("add", old, Literal(1)),
    "exchange": lambda _old, new: new,
    "compare_exchange": lambda old, expected, new: new if old == expected else old,
}
ATOMICS = {f"atomic_{name}": partial(_fetch, update) for name, update in _UPDATES.items()}
