"""Repeats a binary operation on operands of forms that have been through its checks before.

On small arrays, promoting types and broadcasting shapes take several times as long as the
arithmetic. Their outcome depends on the forms alone, so a loop pays for them in its first round.
A stencil even has the same operands each round, and so takes the very nodes that it built before.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _graph, _types
from ._graph import MOST_OPERATIONS, Cell, Device
from ._memory import Shape
from ._nodes import Applied, Number, Stored
from ._types import Type

_MOST_REMEMBERED = 1 << 12
#: For each sliced array.
_MOST_BUILT = 256
#: Two equal numbers of one of these classes have the same bits, unless they are zeros.
_PLAIN_NUMBERS = frozenset({int, float, np.float32, np.float64})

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


def remember(function: str, operands: Sequence[Any], for_views: bool, result: Cell) -> bool:
    """Notes how `result` was made, if it took cells as they were and only converted numbers.

    Returns whether `repeat` should make it again. That shares equal parts of an expression, and a
    loop needs one kernel only if its first round shares them too.
    """
    node = result.node
    cells = [it for it in operands if type(it) is Cell]
    if not cells or (
        len(cells) == 1 and _depends_on_number(function, cells[0].node.dtype, node.dtype)
    ):
        return False
    assert isinstance(node, Applied)
    key: list[Any] = [function, for_views, id(result.device)]
    for operand, taken in zip(operands, node.operands, strict=True):
        if type(operand) is not Cell:
            key.append((type(operand),))
        elif operand.node is taken:
            key.append(taken.form)
        else:
            return False
    are_apart = len(node.sources) == sum(len(it.sources) or 1 for it in node.operands)
    if len(_steps) >= _MOST_REMEMBERED:
        _steps.clear()
    form = node.form if are_apart else None
    _steps[tuple(key)] = _Step(node.code, node.operands[0].dtype, node.dtype, node.shape, form)
    return cells[0].built is not None


def _depends_on_number(function: str, operand: Type, result: Type) -> bool:
    """Some exponents have code of their own, and integers are compared exactly."""
    return function == "pow" or (result.kind == "b" and operand.kind in "biu")


def repeat(function: str, x: Any, y: Any, for_views: bool) -> Cell | None:
    """The deferred result for cells and numbers, unless the step is new or a chain needs a cut."""
    name: tuple[Any, ...]
    with _graph.lock:
        if type(x) is not Cell:
            if type(y) is not Cell:
                return None
            cell, first, second = y, None, y.node
            built = y.built if type(x) in _PLAIN_NUMBERS and x else None
            name = function, for_views, type(x), x, second
        elif type(y) is not Cell:
            cell, first, second = x, x.node, None
            built = x.built if type(y) in _PLAIN_NUMBERS and y else None
            name = function, for_views, first, type(y), y
        else:
            if y.uses or y.is_grown or y.device is not x.device:
                return None
            cell, first, second = x, x.node, y.node
            built = x.built if x.built is y.built else None
            name = function, for_views, first, second
        if cell.uses or cell.is_grown:
            return None
        node = built.get(name) if built else None
        if node is None:
            node = _build(function, for_views, cell.device, first, second, x if second else y)
            if node is None:
                return None
            if built is not None:
                if len(built) >= _MOST_BUILT:
                    built.clear()
                built[name] = node
        cell = Cell(node, cell.device)
        cell.built = built
        # A deferred operand's arrays are watched already.
        is_watched = (type(first) is not Stored or first.window.watch()) and (
            type(second) is not Stored or second.window.watch()
        )
        cell.defer(node, is_watched)
        return cell


def _build(
    function: str, for_views: bool, device: Device, first: Any, second: Any, number: Any
) -> Applied | None:
    """The node for a step that is remembered. `number` stands for an operand that is `None`."""
    left = (type(number),) if first is None else first.form
    right = (type(number),) if second is None else second.form
    step = _steps.get((function, for_views, id(device), left, right))
    if step is None:
        return None
    if first is None:
        first = Number(_types.number(number, step.operands))
    elif second is None:
        second = Number(_types.number(number, step.operands))
    sources, added = first.sources or (first,), second.sources or (second,)
    form, operations = step.form, first.operations + second.operations + 1
    for source in added:
        if source in sources:
            form = None
    if form is None or operations > MOST_OPERATIONS:
        node = Applied(step.code, (first, second), step.result, step.shape)
        return node if _graph.fits(node) else None
    # The constructor would work out the form again, which takes as long as all the rest. The form
    # fixes the number of sources, so they fit as they did before.
    node = _blank(Applied)
    node.code = step.code
    node.operands = first, second
    node.dtype = step.result
    node.shape = step.shape
    node.form = form
    node.sources = sources + added
    node.operations = operations
    return node
