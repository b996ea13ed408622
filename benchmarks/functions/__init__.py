"""The targets of `pk.jit`. A comparison gives a row of times, and an overhead yields figures."""

from functools import partial

from ..case import Size
from ..programs import PROGRAMS
from .call import call_time
from .fresh import after_many_calls, first_call, with_more_steps
from .speed import speed

_TIME_LOOPS = ("heat", "fdtd", "n-body", "network", "conjugate-gradients", "k-means")

COMPARISONS = {
    **{f"jit-speed-{name}": partial(speed, name) for name in PROGRAMS},
    **{f"jit-first-{name}": partial(first_call, name) for name in PROGRAMS},
}
FUNCTION_OVERHEADS = {
    "jit-call": call_time,
    "jit-memory-calls": after_many_calls,
    **{f"jit-memory-steps-{name}": partial(with_more_steps, name) for name in _TIME_LOOPS},
}


def parts(size: Size) -> list[str]:
    """Those that apply to this kind of device."""
    if size.on_gpu:
        return [f"jit-speed-{name}" for name, each in PROGRAMS.items() if each.is_array_code]
    return [*COMPARISONS, *FUNCTION_OVERHEADS]
