"""Teams, their scratch memory and their nested patterns.

The threads of a team take turns in the order of their ranks, each running up to its next barrier.
So a run is the same every time, and nothing needs a lock. A thread has one vector lane.
"""

from __future__ import annotations

import itertools
import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import CellType, CodeType
from typing import TYPE_CHECKING, Any

import numpy as np

import granum

from .._reflection._closures import cells_of, contents
from .bodies import Body
from .numbers import convert, is_number, strong
from .rewrite import total_of

if TYPE_CHECKING:
    from .program import Program

# Each is a thread of the operating system. No GPU allows more.
_LARGEST_TEAM = 1024


class _Abandoned(BaseException):
    """Unwinds a thread whose team has failed."""


def team_size(policy: granum.TeamPolicy) -> int:
    if policy.team_size > _LARGEST_TEAM:
        limit = f"the Debug space allows at most {_LARGEST_TEAM}"
        raise ValueError(f"the policy asks for teams of {policy.team_size} threads, but {limit}")
    return max(policy.team_size, 1)


class Team:
    def __init__(self, policy: granum.TeamPolicy, league_rank: int) -> None:
        self.policy, self.league_rank, self.size = policy, league_rank, team_size(policy)
        #: For each body of a `single`, the variables that each of its runs assigned.
        self.assigned: dict[CodeType, list[dict[str, Any]]] = defaultdict(list)
        #: What the threads have in common, by the order in which each asks for it.
        self.shared: list[Any] = []
        self._turns = [threading.Semaphore(0) for _ in range(self.size)]
        self._running = list(range(self.size))
        self._failure: BaseException | None = None

    def run(self, body: Callable[[Member], None]) -> None:
        others = []
        try:
            for rank in self._running[1:]:
                thread = threading.Thread(target=self._work, args=(body, rank), daemon=True)
                thread.start()
                others.append(thread)
        except RuntimeError as error:
            # Those that did start must still take their turn, to see the failure and end.
            self._failure = error
            del self._running[len(others) + 1 :]
        self._turns[0].release()
        self._work(body, 0)
        for thread in others:
            thread.join()
        if self._failure:
            raise self._failure

    def _work(self, body: Callable[[Member], None], rank: int) -> None:
        try:
            with suppress(_Abandoned), np.errstate(all="ignore"):
                self._await_turn(rank)
                body(Member(self, rank))
        except BaseException as error:
            self._failure = self._failure or error
        finally:
            self._running.remove(rank)
            self._pass_turn(rank)

    def _await_turn(self, rank: int) -> None:
        self._turns[rank].acquire()
        if self._failure:
            raise _Abandoned

    def _pass_turn(self, rank: int) -> None:
        if self._running:
            following = next((other for other in self._running if other > rank), self._running[0])
            self._turns[following].release()

    def barrier(self, rank: int) -> None:
        self._pass_turn(rank)
        self._await_turn(rank)


class Member:
    """One thread's view of its team: the first argument of a team's workunit."""

    def __init__(self, team: Team, rank: int) -> None:
        self._team, self._rank = team, rank
        self._requests = itertools.count()
        self._singles: Counter[CodeType] = Counter()

    def league_rank(self) -> int:
        return self._team.league_rank

    def league_size(self) -> int:
        return self._team.policy.league_size

    def team_rank(self) -> int:
        return self._rank

    def team_size(self) -> int:
        return self._team.size

    def team_barrier(self) -> None:
        self._team.barrier(self._rank)

    def team_scratch(self, level: int) -> _Scratch:
        policy = self._team.policy
        size = policy._team_scratch[level] + self._team.size * policy._thread_scratch[level]
        return _Scratch(size, self.share)

    def thread_scratch(self, level: int) -> _Scratch:
        return _Scratch(self._team.policy._thread_scratch[level], lambda make: make())

    def run_once(self, function: Any) -> None:
        """Runs `function` on the first thread, and gives the others the locals that it assigned."""
        code = function.__code__
        cells = cells_of(function)
        runs = self._team.assigned[code]
        if self._rank == 0:
            before = _variables(cells)
            function()
            after = _variables(cells).items()
            runs.append({name: value for name, value in after if value is not before.get(name)})
        elif self._singles[code] < len(runs):
            for name, value in runs[self._singles[code]].items():
                cells[name].cell_contents = value
        self._singles[code] += 1

    def share(self, make: Callable[[], Any]) -> Any:
        """One object for the whole team, made by the first thread that gets here."""
        position, shared = next(self._requests), self._team.shared
        if position == len(shared):
            shared.append(make())
        return shared[position]


def _variables(cells: dict[str, CellType]) -> dict[str, Any]:
    """The numbers in these cells. An accumulator is left out: each thread has its own."""
    held = contents(cells)
    numbers = {name: value for name, value in held.items() if is_number(value)}
    return {name: numbers[name] for name in numbers if held.get(total_of(name)) is None}


@dataclass
class _Scratch:
    size: int
    provide: Callable[[Callable[[], Any]], Any]

    def allocate(self, shape: tuple[int, ...], element: type) -> Any:
        needed = math.prod(shape) * np.dtype(element).itemsize
        if needed > self.size:
            raise ValueError(f"{needed} bytes of scratch are needed; the policy gives {self.size}")
        return self.provide(lambda: np.zeros(shape, element))


@dataclass
class Untyped:
    """A scratch view that waits for its element type, which the annotation of its local gives."""

    allocate: Callable[[type], Any]


def scratch_view(kind: type | None, memory: _Scratch, *extents: Any) -> Any:
    shape = tuple(convert(extent, int) for extent in extents) or (0,)
    view = Untyped(partial(memory.allocate, shape))
    return view if kind is None else view.allocate(strong(kind))


def _own_indices(policy: Any) -> list[tuple[int, ...]]:
    bounds = [convert(bound, int) for bound in policy.bounds]
    axes = map(range, bounds) if isinstance(policy, granum.TeamThreadMDRange) else [range(*bounds)]
    indices = list(itertools.product(*axes))
    if isinstance(policy, granum.ThreadVectorRange):
        return indices
    share = -(-len(indices) // policy.team.team_size())
    return indices[share * policy.team.team_rank() :][:share]


def nested(program: Program, pattern: str, /, *arguments: Any, **keywords: Any) -> Any:
    """`parallel_for`, `parallel_reduce` or `parallel_scan` inside a team."""
    policy, target, *initial = arguments[1:] if isinstance(arguments[0], str) else arguments
    rank = len(policy.bounds) if isinstance(policy, granum.TeamThreadMDRange) else 1
    body = Body(program, pattern, target, rank, keywords, *initial, is_nested=True)
    is_joint = pattern != "for" and not isinstance(policy, granum.ThreadVectorRange)
    totals = policy.team.share(body.accumulators) if is_joint else body.accumulators()
    if is_joint:
        # After a barrier the threads run in order, and so do their stretches of the range.
        policy.team.team_barrier()
    with program.streams.nested():
        for indices in _own_indices(policy):
            program.streams.start(indices)
            body(indices, totals)
    if is_joint:
        policy.team.team_barrier()
    values = [total.result(body.initial if total is totals[0] else None) for total in totals]
    return tuple(values) if len(values) > 1 else next(iter(values), None)


def single(program: Program, who: Any, target: Any) -> None:
    if isinstance(who, granum.PerThread):
        program.callee(target)()
    else:
        who.value.run_once(program.callee(target))
