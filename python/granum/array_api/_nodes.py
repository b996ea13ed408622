"""Element-wise expressions. A node never changes, and its operands broadcast to its shape."""

from typing import Any

from .._native import Window
from . import _memory, _operations
from ._memory import Shape
from ._types import Type


class Node:
    __slots__ = ("below", "dtype", "shape", "windows")

    dtype: Type
    shape: Shape
    #: Every node that this one depends on, each after its own operands.
    below: tuple["Node", ...]
    #: The arrays that the expression reads, each once.
    windows: tuple[Window, ...]

    def walk(self) -> tuple["Node", ...]:
        return (*self.below, self)

    def is_fortran(self) -> bool:
        """Whether the result is best laid out in Fortran's order, as its inputs are."""
        if len(self.shape) < 2:
            return False
        whole = [window for window in self.windows if window.shape == self.shape]
        return bool(whole) and all(map(_memory.is_fortran, whole))


class Stored(Node):
    __slots__ = ("layout", "window")

    def __init__(self, window: Window) -> None:
        self.window, self.dtype, self.shape, self.below = window, window.dtype, window.shape, ()
        self.windows, self.layout = (window,), (self.dtype, self.shape, window.strides)


class Number(Node):
    """A NumPy scalar, which reaches a kernel as an argument. It may be all that an array holds."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value, self.dtype, self.shape, self.below = value, value.dtype, (), ()
        self.windows = ()


class Applied(Node):
    """`code`, with `{0}`, `{1}` and so on for the operands."""

    __slots__ = ("code", "operands")

    def __init__(self, code: str, operands: list[Node], dtype: Type, shape: Shape) -> None:
        self.code, self.operands, self.dtype, self.shape = code, operands, dtype, shape
        below: tuple[Node, ...] = ()
        windows: tuple[Window, ...] = ()
        for operand in operands:
            if below and (operand.below or operand in below):
                below = tuple(dict.fromkeys((*below, *operand.below, operand)))
            else:
                below += (*operand.below, operand)
            for window in operand.windows:
                if window not in windows:
                    windows += (window,)
        self.below, self.windows = below, windows


def cast(node: Node, dtype: Type) -> Node:
    """`node` in another type."""
    if node.dtype == dtype:
        return node
    return Applied(_operations.cast(node.dtype, dtype), [node], dtype, node.shape)
