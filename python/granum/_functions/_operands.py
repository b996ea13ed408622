"""The arguments of a ufunc's call from Python: their shapes and types, read without a copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._interop._obstacles import is_instance
from .._view import ViewType

#: Python's numbers take the type of the arrays beside them, as in NumPy.
_WEAK = (int, float, complex)


def as_operand(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder("="))
    return np.asarray(value) if isinstance(value, list | tuple | range) else value


def split(
    name: str, arguments: Sequence[Any], out: Any, inputs: int, outputs: int
) -> tuple[list[Any], list[Any]]:
    """The inputs and the outputs, with `None` for each output that is not given."""
    if not inputs <= len(arguments) <= inputs + (outputs if out is None else 0):
        raise TypeError(f"`{name}` takes {inputs} inputs, but got {len(arguments)} arguments")
    given = [*arguments[inputs:], *[None] * (inputs + outputs - len(arguments))]
    if out is not None:
        given = list(out) if isinstance(out, tuple) else [out]
    if len(given) != outputs:
        raise ValueError(f"`out` must have an entry for each of the {outputs} outputs of `{name}`")
    if any(it is None for it in arguments[:inputs]):
        raise TypeError(f"the inputs of `{name}` must be numbers or arrays, not None")
    for it in given:
        if it is not None and (isinstance(it, np.generic) or not hasattr(it, "shape")):
            raise TypeError(f"an output of `{name}` must be an array, not {type(it).__name__}")
    return [as_operand(it) for it in arguments[:inputs]], given


def shape_of(operand: Any) -> tuple[int, ...]:
    return tuple(operand.shape if hasattr(operand, "shape") else np.shape(operand))


def dtype_of(operand: Any) -> Any:
    """NumPy's dtype, or the class of one of Python's numbers."""
    if type(operand) is np.ndarray and operand.dtype.kind in "biufc":
        return operand.dtype
    if type(operand) in _WEAK:
        return type(operand)
    if is_instance(operand, "torch", "Tensor"):
        return np.dtype(str(operand.dtype).removeprefix("torch."))
    dtype = np.dtype(operand.dtype) if hasattr(operand, "dtype") else np.asarray(operand).dtype
    if dtype.kind in "OSU":
        raise TypeError(f"expected a number or an array of numbers, not {operand!r}")
    return dtype


def may_overlap(operand: Any, outputs: Sequence[Any]) -> bool:
    """Whether a store to one of the outputs could change an input."""
    return any(
        np.may_share_memory(it, operand)
        if isinstance(it, np.ndarray) and isinstance(operand, np.ndarray)
        else it is not None and _allocation(it) == _allocation(operand)
        for it in outputs
    )


def _allocation(array: Any) -> Any:
    """A number that an array shares with its slices."""
    if isinstance(array, ViewType):
        return array._window.memory
    if is_instance(array, "torch", "Tensor"):
        return array.untyped_storage().data_ptr()
    return array.data.mem.ptr if is_instance(array, "cupy", "ndarray") else id(array)


def common_dtype(dtypes: Sequence[Any]) -> np.dtype[Any]:
    return np.result_type(*(it if isinstance(it, np.dtype) else it() for it in dtypes))


def choose_loop(name: str, loops: Sequence[Sequence[Any]], inputs: Sequence[Any]) -> Sequence[Any]:
    """The types of the signature that the inputs have, or else of the first that holds them."""
    is_all_weak = not any(isinstance(it, np.dtype) for it in inputs)
    as_given = [np.dtype(it) for it in inputs] if is_all_weak else inputs
    for own, casting in (as_given, "equiv"), (as_given, "safe"), (inputs, "safe"):
        for loop in loops:
            if all(_fits(*pair, casting) for pair in zip(own, loop, strict=False)):
                return loop
    found = " and ".join(np.dtype(it).name for it in inputs)
    raise TypeError(f"no signature of `{name}` takes {found}; convert the arguments, or add one")


def _fits(own: Any, declared: np.dtype[Any], casting: Any) -> bool:
    if isinstance(own, np.dtype):
        return np.can_cast(own, declared, casting)
    return bool(np.result_type(own(), declared) == declared)
