"""The accumulators of random reductions and scans."""

import numpy as np

from .values import FLOATS, Place, Value, capacity, cast, epsilon, spelling


class Accumulator:
    def __init__(self, writer, reducer, kind, exact=False):
        self.writer, self.reducer, self.kind = writer, reducer, kind
        self.name = writer.fresh("acc")
        self.term = Place(None, capacity(kind, exact or reducer.endswith("Loc")))
        self.terms, self.bound = 0, 0.0
        is_extremum = kind in FLOATS and reducer not in ("Acc", "Prod")
        self.takes_nonfinite = is_extremum and writer.nonfinite and writer.chance(0.7)

    def parameter(self):
        return f"{self.name}: pk.{self.reducer}[{spelling(self.kind)}]"

    def write(self):
        writer = self.writer
        if self.takes_nonfinite:
            value = Value(writer.nonfinite.value(np.dtype(self.kind).type, 2), self.kind)
        else:
            value = writer.fitting(self.term, 3)
        value = value if self.kind in FLOATS else cast(value, self.kind)
        self.terms += writer.times * writer.data.size
        self.bound = max(self.bound, value.bound)
        if self.reducer == "Acc":
            writer.emit(f"{self.name} {writer.pick('+', '+', '-')}= {value.code}")
        elif self.reducer == "Prod":
            writer.emit(f"{self.name} *= {value.code} | 1")
        else:
            location = f", {writer.pick('i', '-i', writer.indices[-1])}"
            writer.emit(f"{self.name}.join({value.code}{location * self.reducer.endswith('Loc')})")

    def tolerance(self):
        if self.reducer != "Acc" or not self.term.capacity.error:
            return self.term.tolerance
        return self.terms * (self.term.tolerance + epsilon(self.kind) * self.terms * self.bound)
