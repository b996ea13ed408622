"""Runs a workload."""

from __future__ import annotations

from .._decorators import Decorator
from .._spaces import ExecutionSpace, ExecutionSpaceInstance, running_main


def execute(space: ExecutionSpace | ExecutionSpaceInstance, workload: object) -> None:
    """Runs the workload's `main` with `space` as the default, and then its callbacks in order.

    `main` is Python, with PyKokkos' additions: a member, `printf` or a math function may be named
    bare, and a value assigned to an annotated local or member takes that type.
    """
    from ._main import rewritten

    cls = type(workload)
    methods = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}

    def marked(role: Decorator) -> list[str]:
        return [n for n, value in methods.items() if getattr(value, "_granum_role", None) is role]

    mains = marked(Decorator.KokkosMain)
    if not mains:
        raise TypeError(f"execute needs an object with a @pk.main method, not {cls.__name__}")
    with running_main(space):
        rewritten(methods[mains[-1]], cls)(workload)
    for name in marked(Decorator.KokkosCallback):
        getattr(workload, name)()
