"""Repeats a binary operation on operands of forms that have been through its checks before.

On small arrays, promoting types and broadcasting shapes take several times as long as the
arithmetic. Their outcome depends on the forms alone, so a loop pays for them in its first round.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _graph, _types
from ._graph import MOST_OPERATIONS, Cell
from ._memory import Shape
from ._nodes import Applied, Number, Stored
from ._types import Type

_MOST_REMEMBERED = 1 << 12

_blank = object.__new__


@dataclass(frozen=True, slots=True)
class _Step:
    code: str
    #: The type that a number is converted to.
    operands: Type
    result: Type
    shape: Shape
    #: The result's where the operands have no source in common, if that is known.
    form: object


#: By the function, `for_views`, the device, and an array's form or a number's class in a tuple.
_steps: dict[tuple[Any, ...], _Step] = {}


def remember(function: str, operands: Sequence[Any], for_views: bool, result: Cell) -> None:
    """Notes how `result` was made, if it took cells as they were and only converted numbers."""
    node = result.node
    cells = [it for it in operands if type(it) is Cell]
    if not cells or (
        len(cells) == 1 and _depends_on_number(function, cells[0].node.dtype, node.dtype)
    ):
        return
    assert isinstance(node, Applied)
    key: list[Any] = [function, for_views, id(result.device)]
    for operand, taken in zip(operands, node.operands, strict=True):
        if type(operand) is not Cell:
            key.append((type(operand),))
        elif operand.node is taken:
            key.append(taken.form)
        else:
            return
    are_apart = len(node.sources) == sum(len(it.sources) or 1 for it in node.operands)
    if len(_steps) >= _MOST_REMEMBERED:
        _steps.clear()
    form = node.form if are_apart else None
    _steps[tuple(key)] = _Step(node.code, node.operands[0].dtype, node.dtype, node.shape, form)


def _depends_on_number(function: str, operand: Type, result: Type) -> bool:
    """Some exponents have code of their own, and integers are compared exactly."""
    return function == "pow" or (result.kind == "b" and operand.kind in "biu")


def repeat(function: str, x: Any, y: Any, for_views: bool) -> Cell | None:
    """The deferred result for cells and numbers, unless the step is new or a chain needs a cut."""
    key: tuple[Any, ...]
    with _graph.lock:
        if type(x) is not Cell:
            if type(y) is not Cell:
                return None
            cell = y
            first, second = None, y.node
            key = function, for_views, id(y.device), (type(x),), second.form
        elif type(y) is not Cell:
            cell = x
            first, second = x.node, None
            key = function, for_views, id(x.device), first.form, (type(y),)
        else:
            if y.uses or y.is_grown or y.device is not x.device:
                return None
            cell = x
            first, second = x.node, y.node
            key = function, for_views, id(x.device), first.form, second.form
        step = _steps.get(key)
        if step is None or cell.uses or cell.is_grown:
            return None

        first = first or Number(_types.number(x, step.operands))
        second = second or Number(_types.number(y, step.operands))
        sources, added = first.sources or (first,), second.sources or (second,)
        form, operations = step.form, first.operations + second.operations + 1
        for source in added:
            if source in sources:
                form = None
        if form is None or operations > MOST_OPERATIONS:
            node = Applied(step.code, (first, second), step.result, step.shape)
            if not _graph.fits(node):
                return None
        else:
            # The constructor would work out the form again, which takes as long as all the rest.
            # The form fixes the number of sources, so they fit as they did before.
            node = _blank(Applied)
            node.code = step.code
            node.operands = first, second
            node.dtype = step.result
            node.shape = step.shape
            node.form = form
            node.sources = sources + added
            node.operations = operations
        cell = Cell(node, cell.device)
        # A deferred operand's arrays are watched already.
        is_watched = (type(first) is not Stored or first.window.watch()) and (
            type(second) is not Stored or second.window.watch()
        )
        cell.defer(node, is_watched)
        return cell
