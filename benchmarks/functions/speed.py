"""A whole program's speed under each tool.

The interpreter is too slow for the full problems. So each tool must agree with it on the small
problem, which has the same types, and with the first peer on the full one.
"""

from functools import partial
from typing import Any

import numpy as np

import granum as pk

from ..case import Run, Size
from ..measure import Row, Timed, compare, describe, interleave, several
from ..memories import CUDA, HOST, Memory
from ..overheads import Setting
from ..programs import PROGRAMS

#: Sums in another order differ in their last digits, and each time step builds on the last.
_TOLERANCE = 1e-8


def speed(name: str, setting: Setting) -> Row:
    program, size = PROGRAMS[name], setting.size
    memory = CUDA if size.on_gpu else HOST
    row = Row.untimed(f"jit-speed-{name}")
    small = program.arguments(Size(size.on_gpu, is_small=True))
    interpreted = several(program.function(*small.values()))
    full = program.arguments(size)

    def wait() -> None:
        pk.fence()
        memory.wait()

    def answers(run: Run) -> list[Any]:
        returned = run()
        wait()
        return [memory.get(each) for each in several(returned)]

    entrants, agreed, placed = {}, None, None
    for tool in _tools(setting):
        try:
            function = program.for_tool(tool, numba_cache=True)
            _check(answers(partial(function, *_place(small, memory))), interpreted)
            placed = placed or _place(full, memory)
            run = partial(function, *placed)
            if agreed is None:
                agreed = answers(run)
            else:
                _check(answers(run), agreed)
            entrants[tool] = Timed(run, wait)
        except Exception as error:
            row.errors[tool] = describe(error)
    row.samples = interleave(entrants, setting.rounds, row.errors)
    return row


def _tools(setting: Setting) -> list[str]:
    """The peers come first, because the first answer is the reference."""
    numba = ["numba-serial", "numba"] if "numba" in setting.tools else []
    return numba + [tool for tool in ("cupy", "granum", "unchecked") if tool in setting.tools]


def _place(arguments: dict[str, Any], memory: Memory) -> list[Any]:
    return [memory.put(it) if isinstance(it, np.ndarray) else it for it in arguments.values()]


def _check(found: Any, expected: Any) -> None:
    for ours, theirs in zip(found, expected, strict=True):
        compare(np.atleast_1d(ours), np.atleast_1d(theirs), _TOLERANCE)
