"""A kernel with its launch."""

from dataclasses import dataclass

PREAMBLE = """\
import math
from dataclasses import dataclass

import numpy as np

import granum as pk"""


@dataclass(frozen=True)
class Teams:
    """The shape of a team. `None` is automatic."""

    threads: int | None
    lanes: int | None
    #: The bytes of scratch memory at each level.
    team_bytes: list


@dataclass(frozen=True)
class Case:
    seed: int
    #: A module that defines the workunit `kernel`.
    source: str
    pattern: str
    begin: list
    end: list
    arguments: dict
    #: By the name of an array or accumulator. Anything else must match exactly.
    tolerances: dict
    accumulators: list
    #: For a range too long for the interpreter: the parts that it runs, as `(begin, end)`.
    windows: tuple = ()
    #: With teams, the first axis is the league.
    teams: Teams | None = None
