"""The compiled side of a generalised ufunc: a `prange` over the loop axes that calls its kernel.

The loop is generated as text, so that profiles and reports show the user's names. The helpers here
are compiled with it, for the ranks at hand.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from .._language._intrinsics import prange
from .._reflection._generated import define
from ._layouts import Layout, Shape


def _loop_shape(operand: Any, core_rank: int) -> Any:
    return np.shape(operand)[: np.ndim(operand) - core_rank]


def _unravel(position: Any, shape: Any) -> Any:
    index = [position // math.prod(shape[k + 1 :]) for k in range(len(shape))]
    return tuple([index[k] % shape[k] if k else index[k] for k in range(len(shape))])


def _stretched(a: int, b: int) -> int:
    if a != b and a != 1 and b != 1:
        raise ValueError(f"the lengths {a} and {b} cannot be broadcast together")
    return b if a == 1 else a


def _broadcast(a: Any, b: Any) -> Any:
    if len(a) == 0 or len(b) == 0:
        return a + b
    a, b = (1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b
    return tuple([_stretched(a[k], b[k]) for k in range(len(a))])


def _input_at(operand: Any, core_rank: int, index: Any) -> Any:
    shape = _loop_shape(operand, core_rank)
    if len(shape) == 0:
        return operand
    own = index[len(index) - len(shape) :]
    return operand[tuple([own[k] if shape[k] != 1 else 0 for k in range(len(shape))])]


def _output_at(operand: Any, index: Any) -> Any:
    return operand[index] if len(index) else operand


def _boxed(operand: Any) -> Any:
    """With a last axis of length 1, through which the kernel reaches a single number."""
    return operand[..., None] if isinstance(operand, np.ndarray) else np.array([operand])


_SCOPE = {
    "_np": np,
    "_math": math,
    "_prange": prange,
    **{
        it.__name__: it for it in (_loop_shape, _broadcast, _unravel, _input_at, _output_at, _boxed)
    },
}


def _define(name: str, parameters: Sequence[str], body: list[str], **scope: Any) -> FunctionType:
    name = name if name.isidentifier() else "gufunc"
    text = "\n    ".join([f"def {name}({', '.join(parameters)}):", *body]) + "\n"
    return define(name, text, "guvectorize", {**_SCOPE, **scope})


def loop(kernel: Any, names: Sequence[str], layout: Layout, boxed: Sequence[bool]) -> FunctionType:
    """Takes every input and output, with its core axes last. It checks that their shapes agree."""
    body = [
        f"{name} = _boxed({name})" if position < layout.inputs else f"{name} = {name}[..., None]"
        for position, name in enumerate(names)
        if boxed[position]
    ]
    ranks = [len(core) + box for core, box in zip(layout.cores, boxed, strict=True)]
    shapes = [f"_loop_shape({name}, {rank})" for name, rank in zip(names, ranks, strict=True)]
    body.append(f"_shape = {functools.reduce('_broadcast({}, {})'.format, shapes)}")
    agreements = [f"{shape} == _shape" for shape in shapes[layout.inputs :]]
    lengths = {axis: axis for core in layout.cores for axis in core if axis.isdigit()}
    for name, core in zip(names, layout.cores, strict=True):
        for position, axis in enumerate(core, -len(core)):
            length = f"{name}.shape[{position}]"
            if lengths.setdefault(axis, length) != length:
                agreements.append(f"{length} == {lengths[axis]}")
    if agreements:
        body.append(f"if not ({' and '.join(agreements)}):")
        body.append('    raise ValueError("the shapes of the arguments do not fit the layout")')
    parts = [f"_input_at({names[k]}, {ranks[k]}, _index)" for k in range(layout.inputs)]
    parts += [f"_output_at({name}, _index)" for name in names[layout.inputs :]]
    call = f"_kernel({', '.join(parts)})"
    # With no loop, the kernel's own array statements can be parallel.
    body += ["if len(_shape) == 0:", "    _index = ()", f"    {call}", "else:"]
    body.append("    for _trip in _prange(_math.prod(_shape)):")
    body += ["        _index = _unravel(_trip, _shape)", f"        {call}"]
    return _define(kernel.__name__, names, body, _kernel=kernel)


class Step(NamedTuple):
    """How one operand of a call from Python gets to the loop."""

    #: Its axes, with the core ones last.
    order: Shape
    #: NumPy's name for the type that it is converted to, or made in; or nothing.
    dtype: str
    #: Whether it is an output that the call makes. The argument is then its shape.
    is_new: bool
    #: Whether it is a number that must be put in an array of length 1.
    needs_box: bool
    #: Whether the function stores to it, so that a converted copy must be copied back.
    is_written: bool


def entry(callee: Any, names: Sequence[str], steps: Sequence[Step]) -> FunctionType:
    """Converts and allocates on the device of the call, and returns the outputs that it made.

    An output with no axes is an array of length 1 here.
    """
    body, operands, after, made = [], [], [], []
    for name, step in zip(names, steps, strict=True):
        operand, (order, dtype, is_new, needs_box, is_written) = name, step
        if is_new:
            body.append(f"{name} = _np.empty({name if order else 1}, _np.{dtype})")
            made.append(name if order else f"{name}[0]")
        elif dtype and not is_written:
            body.append(
                f"{name} = {name}.astype(_np.{dtype})" if order else f"{name} = _np.{dtype}({name})"
            )
        elif dtype:
            operand = f"_converted_{name}"
            body.append(f"{operand} = {name}.astype(_np.{dtype})")
            after.append(f"{name}[...] = {operand}")
        if needs_box:
            operand = f"_boxed({operand})"
        operands.append(operand if list(order) == sorted(order) else f"{operand}.transpose{order}")
    body += [f"_callee({', '.join(operands)})", *after]
    body.append(f"return ({''.join(f'{result}, ' for result in made)})")
    return _define(callee.__name__, names, body, _callee=callee)
