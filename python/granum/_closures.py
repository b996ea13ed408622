"""The free variables of a function."""

from contextlib import suppress
from types import CellType, FunctionType
from typing import Any


def cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def contents(cells: dict[str, CellType]) -> dict[str, Any]:
    """The values of those free variables that have one."""
    values = {}
    for name, cell in cells.items():
        with suppress(ValueError):
            values[name] = cell.cell_contents
    return values
