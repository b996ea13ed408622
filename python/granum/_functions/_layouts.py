"""The layout of a generalised ufunc, such as `(n),()->(n)`, and the shapes that follow from it.

Each operand has *core* axes, which the layout names. Its others are *loop* axes, which broadcast.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

Shape = tuple[int, ...]

_OPERAND = r"\((?:\w+(?:,\w+)*,?)?\)"
_OPERANDS = rf"{_OPERAND}(?:,{_OPERAND})*"


class Layout(NamedTuple):
    #: The names of the core axes of each input, and then of each output.
    cores: tuple[tuple[str, ...], ...]
    inputs: int

    @classmethod
    def parse(cls, text: str) -> Layout:
        compact = "".join(text.split())
        if not re.fullmatch(rf"{_OPERANDS}(->({_OPERANDS})?)?", compact):
            raise ValueError(f'{text!r} is not a layout such as "(n),()->(n)"')
        cores = (tuple(re.findall(r"\w+", it)) for it in re.findall(_OPERAND, compact))
        return cls(tuple(cores), compact.partition("->")[0].count("("))

    def core_axes(self, axis: int | None, axes: Sequence[Any] | None) -> list[Shape]:
        """Where each operand has its core axes, by NumPy's rules for `axis=` and `axes=`."""
        if axis is not None:
            if axes is not None:
                raise TypeError("give `axis` or `axes`, and not both")
            if len({name for core in self.cores for name in core}) != 1 or any(
                len(core) > 1 for core in self.cores
            ):
                raise TypeError("`axis` needs a layout with a single core axis; use `axes`")
            return [(axis,) * len(core) for core in self.cores]
        if axes is None:
            return [tuple(range(-len(core), 0)) for core in self.cores]
        found = [tuple(it) if isinstance(it, Sequence) else (it,) for it in axes]
        if len(found) == self.inputs:
            found += [()] * (len(self.cores) - self.inputs)
        if list(map(len, found)) != list(map(len, self.cores)):
            raise ValueError("`axes` must list the core axes of each input and output")
        return found

    def resolve(
        self, names: Sequence[str], shapes: Sequence[Shape | None], core_axes: Sequence[Shape]
    ) -> tuple[list[Shape], list[Shape]]:
        """Each operand's shape, and the order of its axes that puts the core ones last.

        An output that is yet to be made has `None` for a shape.
        """
        lengths = {name: int(name) for core in self.cores for name in core if name.isdigit()}
        loops = {}
        for name, shape, core, axes in zip(names, shapes, self.cores, core_axes, strict=True):
            if shape is None:
                continue
            if len(shape) < len(core):
                raise ValueError(f"`{name}` has shape {shape}, but needs axes ({','.join(core)})")
            ordered = [shape[axis] for axis in _order(len(shape), axes)]
            rank = len(shape) - len(core)
            loops[name] = tuple(ordered[:rank])
            for axis, length in zip(core, ordered[rank:], strict=True):
                if lengths.setdefault(axis, length) != length:
                    raise ValueError(
                        f"core dimension `{axis}` is {lengths[axis]}, but `{name}` has {length}"
                    )
        loop = np.broadcast_shapes(*loops.values())
        resolved, orders = [], []
        for position, (name, shape, core) in enumerate(zip(names, shapes, self.cores, strict=True)):
            if position >= self.inputs and loops.get(name, loop) != loop:
                raise ValueError(f"the output `{name}` has loop shape {loops[name]}, not {loop}")
            if unknown := [axis for axis in core if axis not in lengths]:
                raise ValueError(f"no input gives the length of `{unknown[0]}`, so pass `out=`")
            order = _order(len(loops.get(name, loop)) + len(core), core_axes[position])
            if shape is None:
                ordered = [*loop, *(lengths[axis] for axis in core)]
                shape = tuple(ordered[order.index(axis)] for axis in range(len(order)))
            resolved.append(shape)
            orders.append(order)
        return resolved, orders


def _order(rank: int, core_axes: Shape) -> Shape:
    last = normalize_axis_tuple(core_axes, rank)
    return (*(axis for axis in range(rank) if axis not in last), *last)
