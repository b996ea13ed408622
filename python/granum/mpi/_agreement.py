"""Keeps the ranks in step when one of them fails or exits, so that none waits for ever.

Each collective call of `granum.mpi` has a round: one small reduction, which tells each rank if
all are making the same call, and if one has raised an exception. Exiting counts as a call.
"""

from __future__ import annotations

import atexit
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI

from .. import _abort, _native

_Result = TypeVar("_Result")
_NOBODY = np.iinfo(np.int64).max
_CALLS = (
    "exit",
    "View",
    "exchange",
    "scatter",
    "gather",
    "parallel_for",
    "parallel_reduce",
    "parallel_scan",
)

_groups: list[Group] = []


class Group:
    """The ranks of a communicator. Rounds use a private copy, apart from the user's calls."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm, self._rank, self._size = comm.Dup(), comm.rank, comm.size
        self._has_rounds = comm.size > 1
        #: The least over all ranks of: a failed rank, `call * size + rank`, and minus that.
        self._least = np.zeros(3, np.int64)
        self._round = MPI.Request()
        _groups.append(self)

    def run(self, call: str, work: Callable[[], _Result]) -> _Result:
        """Does this rank's `work`, launches included. If it raises on one rank, it does on all."""
        if not self._has_rounds:
            return work()
        failure = None
        try:
            result = work()
            _native.fence()
        except Exception as error:
            failure = error
        self._finish()
        self._start(call, has_failed=failure is not None)
        self._finish()
        if (rank := int(self._least[0])) == _NOBODY:
            return result
        sent = self._comm.bcast(failure, rank)
        raise _abort.from_another_rank(sent, rank) if failure is None else failure

    def wait(self, requests: list[MPI.Request]) -> None:
        """Waits for an exchange's messages. Its round may end later, so far ranks delay nothing."""
        if self._has_rounds:
            self._finish()
            self._start("exchange")
        while any(requests):
            if MPI.Request.Waitany([self._round, *requests]) == 0:
                self._finish()

    def _start(self, call: str, has_failed: bool = False) -> None:
        place = _CALLS.index(call) * self._size + self._rank
        self._least[:] = self._rank if has_failed else _NOBODY, place, -place
        self._round = self._comm.Iallreduce(MPI.IN_PLACE, self._least, MPI.MIN)

    def _disagreement(self) -> str | None:
        """Waits for the latest round. If the ranks disagreed in it, there are no more."""
        self._round.Wait()
        _, low, high = self._least.tolist()
        (call, rank), (other_call, other) = divmod(low, self._size), divmod(-high, self._size)
        if call == other_call:
            return None
        deed = "has exited" if _CALLS[call] == "exit" else f"calls `{_CALLS[call]}`"
        return f"MPI rank {rank} {deed}, while rank {other} calls `{_CALLS[other_call]}`"

    def _finish(self) -> None:
        if problem := self._disagreement():
            raise RuntimeError(f"{problem}; all ranks must make the same calls in the same order")

    def start_leaving(self) -> None:
        if self._has_rounds and not self._disagreement():
            self._start("exit")
        # Exit handlers that run later may still make collective calls.
        self._has_rounds = False

    def close(self) -> None:
        # The other ranks may go on for long, and `Wait` would keep a core busy.
        while not self._round.Test():
            time.sleep(0.001)
        self._has_rounds = False
        self._comm.Free()


def _close_group(comm: Any, key: int, group: Group) -> None:
    if group in _groups:
        _groups.remove(group)
        group.close()


_GROUP = MPI.Comm.Create_keyval(delete_fn=_close_group)


def group_of(comm: MPI.Intracomm) -> Group:
    """Collective, the first time."""
    group: Any = comm.Get_attr(_GROUP)
    if group is None:
        comm.Set_attr(_GROUP, group := Group(comm))
    return group  # type: ignore[no-any-return]


def _leave(*_: object) -> None:
    leaving, _groups[:] = list(_groups), []
    for group in leaving:
        group.start_leaving()
    for group in leaving:
        group.close()


def watch_for_exits() -> None:
    """Collective over all ranks."""
    group_of(MPI.COMM_WORLD)
    atexit.register(_leave)
    # A program may call `MPI.Finalize` itself, which first deletes these attributes.
    MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=_leave), None)
