"""What a whole function has beyond a kernel: launches, and NumPy's types for whole arrays."""

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

import granum

from .._decorators import unwrap
from .._launching._launch import as_policy
from . import arrays, operators, teams
from .functions import OPERATOR_NAMES, numpy_ufunc
from .launching import launch
from .numbers import INTEGER_RANGE, TYPES, for_numpy, is_number, widened
from .program import Program

Function = Callable[..., Any]


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def _agrees_with_numpy(name: str, dtype: np.dtype[Any], operands: list[Any]) -> bool:
    """Whether NumPy's result for integers is right. Else they wrap or fail as single ones do."""
    if name in ("truediv", "matmul"):
        return True
    if dtype.kind == "b":
        return name in ("and", "or", "xor", "invert")
    low, high = INTEGER_RANGE[TYPES[dtype.type]]
    if any(type(it) is int and not low <= it <= high for it in operands):
        return False
    if name in ("floordiv", "mod"):
        return bool(np.all(operands[1]))
    return name not in ("pow", "lshift", "rshift") or bool(np.all(operands[1] >= 0))


def _on_arrays(name: str, *operands: Any) -> Any:
    """An operator of which an operand is an array."""
    plain = [np.asarray(it) if isinstance(it, list | tuple) else for_numpy(it) for it in operands]
    is_weak = [type(it) is int for it in plain]
    dtype = np.result_type(*(0 if weak else it for weak, it in zip(is_weak, plain, strict=True)))
    if dtype.kind not in "biu" or _agrees_with_numpy(name, dtype, plain):
        return operators.PYTHON[name](*plain)
    operator = operators.unary if len(operands) == 1 else operators.binary
    each = (old if weak else new for weak, old, new in zip(is_weak, operands, plain, strict=True))
    result = operators.elementwise(partial(operator, name), *each)
    return result.astype(dtype) if result.dtype.kind in "biu" else result


def _ufunc(function: np.ufunc, *operands: Any, **options: Any) -> Any:
    if not options and all(map(is_number, operands)):
        return numpy_ufunc(function)(*operands)
    if not options and function in OPERATOR_NAMES:
        return _on_arrays(OPERATOR_NAMES[function], *operands)
    plain = [for_numpy(it) if is_number(it) else widened(np.asarray(it)) for it in operands]
    takes_integers = any(signature.startswith("l") for signature in function.types)
    if not takes_integers and all(np.asarray(it).dtype.kind in "biu" for it in plain):
        plain = [np.asarray(it, np.float64) for it in plain]
    return function(*plain, **options)


def _numpys_own(function: Function, of_numbers: Function, *operands: Any, **options: Any) -> Any:
    if not options and all(map(is_number, operands)):
        return of_numbers(*operands)
    return function(*map(for_numpy, operands), **options)


class _ShortLaunches:
    """Stands for a workunit in `workunit[policy](...)`."""

    def __init__(self, program: Program, workunit: Any) -> None:
        self.program, self.workunit = program, workunit

    def __getitem__(self, policy: Any) -> Function:
        return partial(self._launch, as_policy(policy))

    def _launch(self, policy: Any, /, *positional: Any, **keywords: Any) -> Any:
        return launch("auto", policy, self.workunit, positional, keywords, program=self.program)


class WholeProgram(Program):
    def __init__(self) -> None:
        super().__init__()
        for pattern in "for", "reduce", "scan":
            self._meanings[getattr(granum, f"parallel_{pattern}")] = partial(self._launch, pattern)
        for function in np.clip, np.cross, np.dot, np.outer, np.where:
            self._meanings[function] = partial(_numpys_own, function, self._meanings[function])

    def _launch(self, pattern: str, /, *arguments: Any, **keywords: Any) -> Any:
        policy, workunit, *rest = arguments[1:] if isinstance(arguments[0], str) else arguments
        if hasattr(policy, "team"):
            return teams.nested(self, pattern, *arguments, **keywords)
        options = {"output" if pattern == "for" else "initial": value for value in rest}
        return launch(pattern, as_policy(policy), workunit, (), keywords, program=self, **options)

    def _meaning(self, target: Any) -> Any:
        if isinstance(target, np.ufunc) and target.nout == 1:
            return arrays.with_output(partial(_ufunc, target), target.nin)
        return super()._meaning(target)

    def subscripted(self, container: Any) -> Any:
        if callable(container) and isinstance(unwrap(container)[0], FunctionType):
            return _ShortLaunches(self, container)
        return super().subscripted(container)

    def combine(self, name: str, left: Any, right: Any) -> Any:
        has_array = _is_array(left) or _is_array(right)
        is_plain = (
            is_number(it) or isinstance(it, np.ndarray | list | tuple) for it in (left, right)
        )
        if has_array and all(is_plain):
            return _on_arrays(name, left, right)
        return super().combine(name, left, right)

    def apply(self, name: str, value: Any) -> Any:
        return _on_arrays(name, value) if _is_array(value) else super().apply(name, value)
