"""Launches the array library's kernels, and remembers those that were written for an expression.

Writing a kernel's text costs several times its launch. The text, the policy and most arguments
depend only on the structure of the expression and the layout of its arrays, so an expression that
comes again only fills in its own arrays and numbers.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from .._decorators import Workunit, make_workunit
from .._native import ViewBase, Window
from .._policies import MDRangePolicy, RangePolicy
from .._spaces import ExecutionSpace, defaults
from ._nodes import Applied, Node, Number, Stored

Arrangement: TypeAlias = Callable[[NDArray[Any]], NDArray[Any]]

_MOST_REMEMBERED = 1024


def workunit(body: Callable[..., Any]) -> Workunit:
    """A kernel whose indices are right by construction, and which rounds after every operation."""
    return make_workunit(body, check_bounds=False, contract=False)


def launch(
    kernel: Workunit, device: ExecutionSpace, extents: Sequence[int], *arguments: Any
) -> Any:
    """Runs `kernel` over a box of indices. Windows are among the possible arguments."""
    return kernel[box(device, extents)](*map(argument, arguments))


def box(device: ExecutionSpace, extents: Sequence[int]) -> Any:
    """The policy for all indices below `extents`."""
    if device is defaults.space:
        return tuple(extents)
    if len(extents) == 1:
        return RangePolicy(device, 0, extents[0])
    return MDRangePolicy(device, [0] * len(extents), extents)


def argument(value: Any) -> Any:
    """`value` as a launch takes it."""
    if type(value) is not Window:
        return value
    view = ViewBase()
    view._window = value
    return view


class Input(NamedTuple):
    """An argument that belongs to one expression: a number, or an array in some arrangement."""

    source: Number | Window
    arrange: Arrangement | None = None


class Written(NamedTuple):
    """A workunit with its policy, and its arguments. Each is an `Input` or a constant."""

    start: Callable[..., Any]
    arguments: list[Any]


class _Recipe:
    """What was `Written`, with the places of its inputs, so that it keeps no array alive."""

    def __init__(self, written: Written, places: dict[Any, int]) -> None:
        self.start = written.start
        self.constants = [None if type(it) is Input else it for it in written.arguments]
        self.gaps = [
            (slot, places[it.source], it.arrange)
            for slot, it in enumerate(written.arguments)
            if type(it) is Input
        ]


_recipes: dict[tuple[Any, ...], _Recipe] = {}


def run(
    write: Callable[..., Written],
    root: Node,
    target: Window | None,
    device: ExecutionSpace,
    *options: Any,
) -> Any:
    """Launches `write(root, target, device, *options)`, which must not look at any value."""
    # An enum is slow to hash.
    key = [write, id(device), id(defaults.space), options]
    key.append(target and (target.dtype, target.shape, target.strides))
    places: dict[Any, int] = {target: 0}
    values: list[Any] = [target]
    for node in root.walk():
        place, value = len(values), None
        if type(node) is Applied:
            key.append(node.code)
            key += map(places.get, node.operands)
        elif type(node) is Stored:
            value = node.window
            place = places.setdefault(value, place)
            key += node.layout, place
        elif type(node) is Number:
            value = node.value
            key.append(type(value))
        places[node] = place
        values.append(value)

    recipe = _recipes.get(structure := tuple(key))
    if recipe is None:
        if len(_recipes) >= _MOST_REMEMBERED:
            _recipes.clear()
        recipe = _recipes[structure] = _Recipe(write(root, target, device, *options), places)
    arguments = recipe.constants.copy()
    for slot, place, arrange in recipe.gaps:
        arguments[slot] = argument(values[place].derive(arrange) if arrange else values[place])
    return recipe.start(*arguments)
