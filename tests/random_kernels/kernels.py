"""A whole random kernel with its launch, made from a seed."""

import functools
import random as random_module

import numpy as np

from .case import PREAMBLE, Case
from .data import Data
from .shapes import shaped_case
from .statements import Statements
from .values import FLOATS, Place, Value, capacity, cast, epsilon, spelling

SHAPED_EVERY = 4


class Accumulator:
    def __init__(self, writer, reducer, kind, exact=False):
        self.writer, self.reducer, self.kind = writer, reducer, kind
        self.name = writer.fresh("acc")
        self.term = Place(None, capacity(kind, exact or reducer.endswith("Loc")))
        self.terms, self.bound = 0, 0.0

    def parameter(self):
        return f"{self.name}: pk.{self.reducer}[{spelling(self.kind)}]"

    def write(self):
        writer = self.writer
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


def _accumulator(writer):
    reducer = writer.pick("Acc", "Acc", "Acc", "Prod", "Min", "Max", "MinLoc", "MaxLoc")
    floats = {"Acc": [float] * 3, "Prod": []}.get(reducer, [float, np.float32])
    return Accumulator(writer, reducer, writer.pick(int, np.int32, np.uint64, *floats))


def _store(writer, place):
    if writer.chance(0.7):
        writer.emit(f"{place.spell()} = {writer.stored(place)}")
    else:
        writer.update(place)


def _finish(writer, outputs):
    """Stores every output once more, so that the locals matter."""
    for place in outputs.values():
        _store(writer, place)


def _write_loop(writer, outputs, accumulators, statements):
    writer.places += outputs.values()
    writer.effects += [accumulator.write for accumulator in accumulators]
    writer.effects += [writer.atomic()] if writer.chance(0.12) else []
    writer.effects += [functools.partial(_store, writer, place) for place in outputs.values()]
    writer.leave = lambda: writer.emit("return")
    writer.block(statements)
    for accumulator in accumulators:
        accumulator.write()
    _finish(writer, outputs)


def _write_scan(writer, outputs, accumulator, statements):
    """Only the final pass has effects, and it changes nothing that the sum depends on."""
    writer.effects += [accumulator.write]
    writer.block(statements // 2)
    is_inclusive = writer.chance(0.5)
    if is_inclusive:
        accumulator.write()
    frozen = [Place(place.spell, place.capacity, writable=False) for place in writer.places]
    with writer.under("if final:", places=[*frozen, *outputs.values()], effects=[]):
        kind = np.dtype(accumulator.kind).type
        sums, _ = writer.data.array("sums", kind, writer.data.shape, exact=True)
        writer.emit(f"{sums}[i] = {accumulator.name}")
        so_far = Value("", int)
        writer.places.append(Place(lambda: f"int({accumulator.name})", so_far, writable=False))
        writer.block(statements // 2)
        _finish(writer, outputs)
    if not is_inclusive:
        writer.effects = []
        accumulator.write()


def generate(seed):
    random = random_module.Random(seed)
    if seed % SHAPED_EVERY == 0:
        return shaped_case(seed, seed // SHAPED_EVERY, random)
    pattern = random.choice(["for"] * 5 + ["reduce"] * 3 + ["scan"])
    data = Data(random, 1 if pattern == "scan" else random.choice([1, 1, 1, 1, 2, 2, 3]))
    writer = Statements(random, data)
    for define in (writer.table, writer.helper, writer.helper):
        if writer.chance(0.3):
            define()
    outputs = dict(writer.output() for _ in range(random.randint(pattern == "for", 3)))
    if pattern != "scan" and writer.chance(0.1):
        writer.effects.append(writer.fault)
    statements = random.randint(1, 4 if data.size > 500 else 8)
    with writer.changed(nesting=1):
        if pattern == "scan":
            accumulators = [Accumulator(writer, "Acc", writer.pick(int, np.int32, float), True)]
            _write_scan(writer, outputs, *accumulators, statements)
        else:
            count = writer.pick(1, 1, 2, 3) if pattern == "reduce" else 0
            accumulators = [_accumulator(writer) for _ in range(count)]
            _write_loop(writer, outputs, accumulators, statements)
    leading = [*writer.indices, *(part.parameter() for part in accumulators)]
    parameters = ", ".join([*leading, *["final"] * (pattern == "scan"), *data.arguments])
    kernel = "\n".join(["@pk.workunit", f"def kernel({parameters}):", *writer.lines])
    tolerances = {name: place.tolerance for name, place in outputs.items()}
    tolerances |= {part.name: part.tolerance() for part in accumulators}
    source = "\n\n".join([PREAMBLE, *writer.definitions, kernel]) + "\n"
    names = [part.name for part in accumulators]
    return Case(seed, source, pattern, data.begin, data.end, data.arguments, tolerances, names)
