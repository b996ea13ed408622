"""Launches the array library's kernels, and remembers those that were written for an expression.

Writing a kernel's text costs several times its launch. The text, the policy and most arguments
depend only on the form of the expression and the layout of its target, so an expression that comes
again only fills in its own arrays and numbers.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from .._decorators import Workunit, make_workunit
from .._native import ViewBase, Window
from .._policies import MDRangePolicy, RangePolicy
from .._spaces import ExecutionSpace, defaults
from ._nodes import Node, Number, Stored

Arrangement: TypeAlias = Callable[[NDArray[Any]], NDArray[Any]]

_MOST_REMEMBERED = 1024


def workunit(body: Callable[..., Any], contract: bool = False) -> Workunit:
    """A kernel whose indices are right by construction, by default with no fused operation."""
    return make_workunit(body, check_bounds=False, contract=contract)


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

    def __init__(self, written: Written, sources: tuple[Any, ...]) -> None:
        self.start = written.start
        self.constants = [None if type(it) is Input else it for it in written.arguments]
        inputs = [(slot, it) for slot, it in enumerate(written.arguments) if type(it) is Input]
        #: For each input, its place among the arguments and among the sources.
        self.numbers = [
            (slot, sources.index(it.source)) for slot, it in inputs if type(it.source) is Number
        ]
        self.arrays = [
            (slot, sources.index(it.source), it.arrange)
            for slot, it in inputs
            if type(it.source) is Window
        ]


_recipes: dict[tuple[Any, ...], _Recipe] = {}


def run(
    write: Callable[..., Written],
    root: Node,
    target: Stored | None,
    device: ExecutionSpace,
    *options: Any,
) -> Any:
    """Launches `write(root, target's window, device, *options)`, which must not look at values."""
    window = target and target.window
    sources: tuple[Any, ...] = (root.sources or (root,)) + (window,)
    layout, place = target and target.form, sources.index(window)
    # An enum is slow to hash.
    key = write, root.form, layout, place, id(device), id(defaults.space), options
    recipe = _recipes.get(key)
    if recipe is None:
        if len(_recipes) >= _MOST_REMEMBERED:
            _recipes.clear()
        recipe = _recipes[key] = _Recipe(write(root, window, device, *options), sources)
    arguments = recipe.constants.copy()
    for slot, place in recipe.numbers:
        arguments[slot] = sources[place].value
    for slot, place, arrange in recipe.arrays:
        view = arguments[slot] = ViewBase()
        view._window = sources[place].derive(arrange) if arrange else sources[place]
    return recipe.start(*arguments)
