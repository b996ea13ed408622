"""`guvectorize`, which broadcasts a function of arrays over their other axes.

Python works out the shapes and types of a call. All that touches elements is compiled, so views and
GPU arrays stay where they are.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _gufunc_loops, _operands, _signatures
from ._gufunc_loops import Step
from ._jit import Function, Settings
from ._layouts import Layout, Shape


class GUFunc:
    """A generalised ufunc. `py_func` is the plain function, and `signature` its layout."""

    __name__: str
    __qualname__: str

    def __init__(
        self,
        body: Callable[..., Any],
        types: Any,
        layout: str,
        settings: Settings,
        writable: Sequence[int | str] = (),
    ) -> None:
        kernel = Function(body, settings._replace(is_parallel=not settings.is_numba))
        functools.update_wrapper(self, kernel.py_func)
        self.py_func, self.signature = kernel.py_func, layout
        self._layout, self._settings = Layout.parse(layout), settings._replace(locals=())
        self.nin, self.nout = self._layout.inputs, len(self._layout.cores) - self._layout.inputs
        code = self.py_func.__code__
        self._names = code.co_varnames[: code.co_argcount]
        if len(self._names) != len(self._layout.cores):
            raise TypeError(
                f"`{self.__name__}` needs a parameter for each input and output of {layout!r}"
            )
        self._writable = {at for at, name in enumerate(self._names) if {at, name} & {*writable}}
        signatures = _signatures.parse(types)
        _signatures.check_arity(signatures, self.__name__, len(self._names))
        declared = [signature.declared()[1:] for signature in signatures]
        self._dtypes = [[np.dtype(name) for name, _ in each] for each in declared]
        self._kernel, self._boxed = kernel, self._find_boxed(declared)
        loop = _gufunc_loops.loop(kernel, self._names, self._layout, self._boxed)
        # Compiled code that calls this object calls the loop.
        self.__wrapped__ = Function(loop, self._settings)
        self._entries: dict[tuple[Step, ...], Function] = {}
        self._plan = functools.lru_cache(64)(self._make_plan)

    @property
    def types(self) -> list[str]:
        """The signatures, as a NumPy ufunc lists them: `dd->d`."""
        codes = ("".join(dtype.char for dtype in each) for each in self._dtypes)
        return [f"{each[: self.nin]}->{each[self.nin :]}" for each in codes]

    @property
    def ntypes(self) -> int:
        return len(self._dtypes)

    def _find_boxed(self, declared: Sequence[Sequence[tuple[str, int]]]) -> list[bool]:
        """For each parameter, whether it is a number that comes in an array of length 1."""
        boxed = []
        for position, core in enumerate(self._layout.cores):
            usual = len(core) or int(position >= self.nin)
            ranks = {each[position][1] for each in declared} or {usual}
            if ranks not in ({usual}, {usual or 1}):
                raise TypeError(
                    f"the type of `{self._names[position]}` must have {usual} dimensions "
                    f"for the layout {self.signature!r}"
                )
            boxed.append(ranks != {len(core)})
        return boxed

    def __call__(
        self,
        *arguments: Any,
        out: Any = None,
        axis: int | None = None,
        axes: Sequence[Any] | None = None,
        dtype: Any = None,
    ) -> Any:
        inputs, outputs = _operands.split(self.__name__, arguments, out, self.nin, self.nout)
        operands = [*inputs, *outputs]
        entry, shapes = self._plan(
            tuple([None if it is None else _operands.shape_of(it) for it in operands]),
            tuple([None if it is None else _operands.dtype_of(it) for it in operands]),
            tuple([_operands.may_overlap(it, outputs) for it in inputs]),
            tuple(self._layout.core_axes(axis, axes)),
            dtype,
        )
        for position, (operand, shape) in enumerate(zip(operands, shapes, strict=True)):
            if operand is None:
                operands[position] = shape
            elif not shape and position >= self.nin:
                operands[position] = operand[None]
            elif not shape and isinstance(operand, np.ndarray):
                operands[position] = operand[()]
        made = iter(entry(*operands))
        results = tuple([next(made) if it is None else it for it in outputs])
        return results[0] if len(results) == 1 else results or None

    def _make_plan(
        self,
        given: Sequence[Shape | None],
        own: Sequence[Any],
        overlaps: Sequence[bool],
        core_axes: Sequence[Shape],
        dtype: Any,
    ) -> tuple[Function, list[Shape]]:
        """What to call for operands of these shapes and types, and the shapes of all of them."""
        shapes, orders = self._layout.resolve(self._names, given, core_axes)
        has_loop = any(map(operator.gt, map(len, orders), map(len, self._layout.cores)))
        steps = []
        for position, wanted in enumerate(self._choose_dtypes(own, dtype)):
            is_input, had = position < self.nin, own[position]
            if is_input and overlaps[position]:
                # A conversion makes a copy, which stores to the outputs cannot change.
                wanted = had if wanted is None else wanted
            elif isinstance(had, np.dtype) and had == wanted:
                wanted = None
            needs_box = is_input and self._boxed[position] and not has_loop
            name = "" if wanted is None else wanted.name
            is_written = not is_input or (position in self._writable and bool(orders[position]))
            steps.append(Step(orders[position], name, had is None, needs_box, is_written))
        return self._entry(tuple(steps), has_loop), shapes

    def _choose_dtypes(self, own: Sequence[Any], asked: Any) -> Sequence[Any]:
        """The type that the kernel sees for each operand. `None` leaves one as it is."""
        inputs, outputs = own[: self.nin], own[self.nin :]
        if not self._dtypes:
            common = _operands.common_dtype(inputs) if asked is None else np.dtype(asked)
            return [None] * self.nin + [common if it is None else None for it in outputs]
        fitting = [
            each
            for each in self._dtypes
            if asked is None or all(it == np.dtype(asked) for it in each[self.nin :])
        ]
        chosen = _operands.choose_loop(self.__name__, fitting, inputs)
        for computed, given in zip(chosen[self.nin :], outputs, strict=True):
            if given is not None and not np.can_cast(computed, given, "same_kind"):
                raise TypeError(f"`{self.__name__}` gives {computed}, but `out` holds {given}")
        return chosen

    def _entry(self, steps: tuple[Step, ...], has_loop: bool) -> Function:
        if steps not in self._entries:
            callee = self.__wrapped__ if has_loop else self._kernel
            entry = _gufunc_loops.entry(callee, self._names, steps)
            self._entries[steps] = Function(entry, self._settings)
        return self._entries[steps]

    def __repr__(self) -> str:
        return f"<compiled function {self.__qualname__} {self.signature}>"

    def __reduce__(self) -> str:
        return self.__qualname__


def decorator(
    arguments: Sequence[Any], settings: Settings, writable: Sequence[int | str] = ()
) -> Callable[[Callable[..., Any]], GUFunc]:
    if len(arguments) not in (1, 2) or not isinstance(arguments[-1], str):
        raise TypeError('`guvectorize` takes a layout such as "(n),()->(n)", after any types')
    types = arguments[0] if len(arguments) == 2 else None
    return functools.partial(
        GUFunc, types=types, layout=arguments[-1], settings=settings, writable=writable
    )


def guvectorize(
    *types_and_layout: Any, check_bounds: bool = True, fastmath: bool = False
) -> Callable[[Callable[..., Any]], GUFunc]:
    """`@guvectorize([types,] layout)` broadcasts a function of arrays over their other axes.

    With the layout `"(n),()->(n)"`, the function takes a row, a number and a row to fill. An output
    `()` is an array of length 1. Without types, a new output has the common type of the inputs.
    Calls take `out=`, `axis=`, `axes=` and `dtype=`, as those of NumPy's generalised ufuncs do.
    """
    return decorator(types_and_layout, Settings(check_bounds, fastmath))
