"""Element-wise expressions. A node never changes, and its operands broadcast to its shape.

Expressions are hash-consed: two have the same `form` only if they differ in nothing but their
arrays' memory and their numbers' values. So whatever was worked out for one holds for the other,
and finding it again takes one look-up, however long the expression is.
"""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

from .._native import Window
from . import _memory, _operations
from ._memory import Shape
from ._types import Type

_MOST_FORMS = 1 << 14

_forms: dict[Hashable, int] = {}
_unused_forms = itertools.count(1)
_are_fortran: dict[object, bool] = {}


def _new_form(structure: Hashable) -> int:
    """No number is given twice, so forgetting them only makes the caches miss."""
    if len(_forms) >= _MOST_FORMS:
        _forms.clear()
        _are_fortran.clear()
    return _forms.setdefault(structure, next(_unused_forms))


class Node:
    __slots__ = ("dtype", "form", "operations", "shape", "sources")

    dtype: Type
    shape: Shape
    #: A number, or for a `Number` the class of its value.
    form: object
    #: The windows and the `Number`s that the expression reads, each once. A `Number` leaves itself
    #: out, since a cycle would wait for the garbage collector.
    sources: tuple[Any, ...]
    #: No fewer than the operations in the expression.
    operations: int

    @property
    def windows(self) -> list[Window]:
        """The arrays that the expression reads, each once."""
        return [source for source in self.sources if type(source) is Window]

    def walk(self) -> list["Node"]:
        """This node and all that it depends on, each once and after its own operands."""
        done: dict[Node, None] = {}
        stack: list[tuple[Node, bool]] = [(self, False)]
        while stack:
            node, is_expanded = stack.pop()
            if is_expanded or type(node) is not Applied:
                done[node] = None
            elif node not in done:
                stack.append((node, True))
                stack += [(operand, False) for operand in reversed(node.operands)]
        return list(done)

    def is_fortran(self) -> bool:
        """Whether the result is best laid out in Fortran's order, as its inputs are."""
        answer = _are_fortran.get(self.form)
        if answer is None:
            whole = [window for window in self.windows if window.shape == self.shape]
            answer = _are_fortran[self.form] = bool(whole) and all(map(_memory.is_fortran, whole))
        return answer

    def reads(self, memory: int) -> bool:
        """Whether one of the windows has this `memory`."""
        for source in self.sources:  # noqa: SIM110 (a generator takes twice as long)
            if type(source) is Window and source.memory == memory:
                return True
        return False


class Stored(Node):
    __slots__ = ("window",)

    def __init__(self, window: Window) -> None:
        self.window = window
        self.sources = (window,)
        self.operations = 0
        self.dtype = dtype = window.dtype
        self.shape = shape = window.shape
        layout = dtype, shape, window.strides
        self.form = _forms.get(layout) or _new_form(layout)


def blank(shape: Shape, dtype: Type, is_fortran: bool = False) -> Stored:
    """New memory, all of which kernels must write."""
    return Stored(_memory.allocate(shape, dtype, is_fortran))


class Number(Node):
    """A NumPy scalar, which reaches a kernel as an argument. It may be all that an array holds."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value
        self.dtype = value.dtype
        self.shape = self.sources = ()
        self.operations = 0
        self.form = type(value)


class Applied(Node):
    """`code`, with `{0}`, `{1}` and so on for the operands."""

    __slots__ = ("code", "operands")

    def __init__(self, code: str, operands: Sequence[Node], dtype: Type, shape: Shape) -> None:
        self.code, self.operands, self.dtype, self.shape = code, operands, dtype, shape
        parts: list[object] = [code]
        sources: tuple[Any, ...] = ()
        operations = 1
        for operand in operands:
            parts.append(operand.form)
            operations += operand.operations
            if not sources:
                sources = operand.sources or (operand,)
                continue
            for position, source in enumerate(operand.sources or (operand,)):
                if source in sources:
                    parts.append((position, sources.index(source)))
                else:
                    sources += (source,)
        self.sources, self.operations = sources, operations
        structure = tuple(parts)
        self.form = _forms.get(structure) or _new_form(structure)


def cast(node: Node, dtype: Type) -> Node:
    """`node` in another type."""
    if node.dtype == dtype:
        return node
    return Applied(_operations.cast(node.dtype, dtype), [node], dtype, node.shape)
