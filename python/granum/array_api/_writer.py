"""Writes the text of a workunit for an expression.

The text holds the structure of the expression and of the layout, but no size, stride or number.
So equal texts share one workunit, and a loop compiles once.
"""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

import granum

from .._decorators import Workunit
from .._native import Window
from .._reflection import _generated
from ._launches import Arrangement, Input, Written, workunit
from ._memory import Shape
from ._nodes import Applied, Node, Number, Stored


@functools.cache
def _compiled(name: str, text: str, contract: bool) -> Workunit:
    scope = {"np": np, "pk": granum, "__name__": __name__}
    return workunit(_generated.define(name, text, "array kernel", scope), contract)


def indented(lines: list[str]) -> list[str]:
    return ["    " + line for line in lines]


def innermost(runs: list[int], count: int) -> list[list[int]]:
    """Shares `runs` among at most `count` loops, of which only the first has several."""
    split = max(1, len(runs) - count + 1)
    return [runs[:split], *([run] for run in runs[split:])]


class Writer:
    """One kernel over `shape`, whose axes come in `groups`.

    Neighbours in a group merge into one *run* wherever every window steps evenly across both. The
    index along run 3 is called `i3`. An array is not indexed along a run where it is broadcast.
    """

    def __init__(
        self, shape: Shape, groups: Sequence[Sequence[int]], windows: Sequence[Window]
    ) -> None:
        self.arguments: dict[str, Any] = {}
        self.extents: list[int] = []
        #: The runs of each group.
        self.runs: list[list[int]] = []
        self._shape = shape
        self._order = [axis for group in groups for axis in group]
        self._strides = {window: self._broadcast_strides(window) for window in windows}
        #: The last axis of each run; `None` for the run that stands in for an empty group.
        self._ends: list[int | None] = []
        for group in groups:
            self._add_group([axis for axis in group if shape[axis] != 1])
        self._elements: dict[Window, str] = {}

    def _broadcast_strides(self, window: Window) -> list[int]:
        strides = [s if n != 1 else 0 for n, s in zip(window.shape, window.strides, strict=True)]
        return [0] * (len(self._shape) - len(strides)) + strides

    def _add_group(self, axes: list[int]) -> None:
        first = len(self.extents)
        for previous, axis in zip([None, *axes], axes, strict=False):
            extent = self._shape[axis]
            if previous is not None and all(
                strides[previous] == extent * strides[axis] for strides in self._strides.values()
            ):
                self.extents[-1] *= extent
                self._ends[-1] = axis
            else:
                self.extents.append(extent)
                self._ends.append(axis)
        if not axes:
            self.extents.append(1)
            self._ends.append(None)
        self.runs.append(list(range(first, len(self.extents))))

    def parameter(self, stem: str, value: Any) -> str:
        """Adds an argument, and gives its name."""
        name = f"{stem}{len(self.arguments)}"
        self.arguments[name] = value
        return name

    def reshaped(self, window: Window, *shape: int) -> str:
        """Adds a dense array as an argument of this shape, and gives its name."""
        arrange = None if window.shape == shape else operator.methodcaller("reshape", shape)
        return self.parameter("x", Input(window, arrange))

    def size(self, runs: list[int]) -> int:
        return math.prod(self.extents[run] for run in runs)

    def unravel(self, counter: str, runs: list[int]) -> list[str]:
        """The lines that set the indices of `runs` from a count of their elements."""
        lines, rest = [], counter
        for run in runs[:0:-1]:
            lines.append(
                f"q{run}, i{run} = divmod({rest}, {self.parameter('n', self.extents[run])})"
            )
            rest = f"q{run}"
        return [*lines, f"i{runs[0]} = {rest}"]

    def loops(self, groups: list[list[int]]) -> tuple[list[str], list[int], list[str]]:
        """One index for each list of runs: their names, their extents, and the lines to unravel."""
        names = [f"g{runs[0]}" for runs in groups]
        lines = [line for pair in zip(names, groups, strict=True) for line in self.unravel(*pair)]
        return names, [self.size(runs) for runs in groups], lines

    def element(self, window: Window) -> str:
        """The expression for the present element of one of the windows."""
        if window not in self._elements:
            strides = self._strides[window]
            moves = [end is None or strides[end] != 0 for end in self._ends]
            index = ", ".join(f"i{run}" for run, it in enumerate(moves) if it) or "0"
            name = self.parameter("x", Input(window, self._along_runs(window, moves)))
            self._elements[window] = f"{name}[{index}]"
        return self._elements[window]

    def _along_runs(self, window: Window, moves: list[bool]) -> Arrangement | None:
        if moves == [True] and len(window.shape) == 1:
            return None
        if all(moves) and window.shape == self._shape and self._order == sorted(self._order):
            is_ready = window.shape == tuple(self.extents)
            return None if is_ready else operator.methodcaller("reshape", self.extents)
        key = tuple(slice(None) if it else 0 for it in moves) + (() if any(moves) else (None,))
        # The arrangement outlives the writer and its windows.
        shape, order, extents = self._shape, self._order, self.extents

        def arrange(array: Any) -> Any:
            if array.shape != shape:
                array = np.broadcast_to(array, shape)
            return array.transpose(order).reshape(extents)[key]

        return arrange

    def evaluate(self, root: Node) -> list[str]:
        """The lines that leave the present element of `root` in `value`."""
        lines: list[str] = []
        names: dict[Node, str] = {}
        for node in root.walk():
            if isinstance(node, Number):
                code = self.parameter("s", Input(node))
            elif isinstance(node, Stored):
                code = self.element(node.window)
            elif isinstance(node, Applied):
                code = node.code.format(*[names[operand] for operand in node.operands])
            names[node] = "value" if node is root else f"t{len(names)}"
            lines.append(f"{names[node]} = {code}")
        return lines

    def finish(
        self, name: str, policy: Any, leading: list[str], lines: list[str], contract: bool = False
    ) -> Written:
        """The workunit with these `leading` parameters and this body."""
        name = f"array_{name}"
        header = f"def {name}({', '.join([*leading, *self.arguments])}):"
        kernel = _compiled(name, "\n    ".join([header, *lines]) + "\n", contract)
        return Written(kernel[policy], list(self.arguments.values()))
