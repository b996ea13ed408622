"""What every measurement of an overhead is given."""

from typing import NamedTuple

from ..case import Size
from ..measure import Timed, interleave
from ..tools import Tool


class Setting(NamedTuple):
    size: Size
    #: The tools that started, by name.
    tools: dict[str, Tool]
    driver: str
    rounds: int

    def best(self, entrants: dict[str, Timed]) -> dict[str, float]:
        """Each entrant's seconds per call in its best round."""
        errors: dict[str, str] = {}
        samples = interleave(entrants, self.rounds, errors)
        if errors:
            raise RuntimeError("; ".join(f"{name}: {error}" for name, error in errors.items()))
        return {name: min(times) for name, times in samples.items()}
