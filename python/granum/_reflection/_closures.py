"""What a function keeps of the scope that defined it: its free variables and annotations."""

import sys
from contextlib import suppress
from types import CellType, FunctionType
from typing import Any, ForwardRef, get_args


def cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def contents(cells: dict[str, CellType]) -> dict[str, Any]:
    """The values of those free variables that have one."""
    values = {}
    for name, cell in cells.items():
        with suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def annotations_of(function: FunctionType) -> dict[str, Any]:
    """`__annotations__`, with text for those that Python 3.14 cannot evaluate when asked."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        found = get_annotations(function, format=Format.FORWARDREF)
        if unknown := [name for name, value in found.items() if _has_gap(value)]:
            texts = get_annotations(function, format=Format.STRING)
            found |= {name: texts[name] for name in unknown}
        return found
    return function.__annotations__


def _has_gap(annotation: object) -> bool:
    parts = annotation if isinstance(annotation, list) else get_args(annotation)
    return isinstance(annotation, ForwardRef) or any(map(_has_gap, parts))
