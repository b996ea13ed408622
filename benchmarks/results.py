"""The figures of one run, their JSON form, and the ratios that follow from them."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

from .case import BANDWIDTH, Goal
from .measure import Row

FASTEST_PEER = "fastest peer"
#: The rivals of `pk.jit`.
PROGRAM_PEERS = ("numba-serial", "numba", "cupy")


class Figure(NamedTuple):
    """A measurement outside the table of kernels, with its target if it has one."""

    what: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""


def program_speedup(row: Row) -> float | None:
    """How many times as fast granum is as the best of `PROGRAM_PEERS`."""
    seconds = row.seconds
    theirs = [seconds[peer] for peer in PROGRAM_PEERS if peer in seconds]
    return min(theirs) / seconds["granum"] if theirs and "granum" in seconds else None


def _row(saved: Any) -> Row:
    """A file may have fields that rows do not."""
    return Row(**{it.name: saved[it.name] for it in fields(Row) if it.name in saved})


@dataclass
class Results:
    device: str
    driver: str
    kind: str
    processor: str
    threads: int
    is_small: bool
    #: The tools that ran, with their releases.
    releases: dict[str, str]
    peers: list[str]
    rows: list[Row] = field(default_factory=list)
    #: The whole programs: their speed, then their first calls.
    programs: list[Row] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: Overheads that could not be measured, and why.
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        threads = f", {self.threads} threads" * (self.kind == "cpu")
        small = "; small sizes, so the times mean little" * self.is_small
        return f"{self.device} ({self.driver}){threads}{small}"

    @property
    def bandwidth(self) -> float | None:
        """Bytes per second, read plus written, in the fastest copy by any tool."""
        copies = [row for row in self.rows if row.name == "copy"]
        rates = [(row.bytes_moved or 0) / time for row in copies for time in row.seconds.values()]
        return max(rates, default=None)

    def speedup(self, row: Row, rival: str) -> float | None:
        """How many times as fast granum is as a tool, `FASTEST_PEER` or `BANDWIDTH`."""
        seconds = row.seconds
        theirs = seconds.get(rival)
        if rival == FASTEST_PEER:
            theirs = min((seconds[peer] for peer in self.peers if peer in seconds), default=None)
        elif rival == BANDWIDTH and row.bytes_moved and self.bandwidth:
            theirs = row.bytes_moved / self.bandwidth
        return theirs / seconds["granum"] if theirs and "granum" in seconds else None

    def speedups(self, row: Row, rival: str) -> list[float]:
        """The `speedup` in each process that has one."""
        return [ratio for each in row.by_process() if (ratio := self.speedup(each, rival))]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        results = cls(**json.loads(path.read_text()))
        results.rows = list(map(_row, results.rows))
        results.programs = list(map(_row, results.programs))
        results.figures = [Figure(*figure) for figure in results.figures]
        for row in results.rows:
            row.goals = [Goal(*goal) for goal in row.goals]
        return results
