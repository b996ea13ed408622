"""A whole random kernel with its launch, made from a seed."""

import functools
import random as random_module

import numpy as np

from .accumulators import Accumulator
from .case import PREAMBLE, Case
from .data import Data
from .data_loops import DataLoop
from .nonfinite import Nonfinite
from .rows import OwnRows
from .shapes import Shape, shaped_case
from .statements import Statements
from .teams import TeamWriter
from .values import Place, Value


def _accumulator(writer):
    reducer = writer.pick("Acc", "Acc", "Acc", "Prod", "Min", "Max", "MinLoc", "MaxLoc")
    floats = {"Acc": [float] * 3, "Prod": []}.get(reducer, [float, np.float32])
    return Accumulator(writer, reducer, writer.pick(int, np.int32, np.uint64, *floats))


def _finish(writer, outputs):
    """Stores every output once more, so that the locals matter."""
    for place in outputs.values():
        writer.store(place)


def _write_loop(writer, outputs, accumulators, statements):
    writer.places += outputs.values()
    special = [writer.shared_buffer()] * 3 if writer.chance(0.15) else []
    special += [writer.nonfinite.output()] if writer.nonfinite else []
    writer.effects += special[-2:]
    writer.effects += [accumulator.write for accumulator in accumulators]
    writer.effects += [writer.atomic()] if writer.chance(0.12) else []
    writer.effects += [functools.partial(writer.store, place) for place in outputs.values()]
    writer.leave = lambda: writer.emit("return")
    writer.block(statements)
    for accumulator in accumulators:
        accumulator.write()
    for write in special:
        write()
    _finish(writer, outputs)


def _write_scan(writer, outputs, accumulator, statements):
    """Only the final pass has effects, and it changes nothing that the sum depends on."""
    writer.effects += [accumulator.write]
    writer.block(statements // 2)
    is_inclusive = writer.chance(0.5)
    if is_inclusive:
        accumulator.write()
    frozen = [place.frozen() for place in writer.places]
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


def _write_range(writer, pattern, outputs, statements):
    if pattern == "scan":
        accumulators = [Accumulator(writer, "Acc", writer.pick(int, np.int32, float), True)]
        _write_scan(writer, outputs, *accumulators, statements)
    else:
        count = writer.pick(1, 1, 2, 3) if pattern == "reduce" else 0
        accumulators = [_accumulator(writer) for _ in range(count)]
        _write_loop(writer, outputs, accumulators, statements)
    return accumulators


def _write_teams(writer, pattern, outputs, statements):
    """Every thread adds to the accumulators, so they are integers, which need no tolerance."""
    count = writer.pick(1, 2, 2) if pattern == "reduce" else 0
    reducers = [writer.pick("Acc", "Acc", "Min", "Max", "Prod") for _ in range(count)]
    accumulators = [Accumulator(writer, it, writer.pick(int, np.int32)) for it in reducers]
    teams = TeamWriter(writer, outputs)
    teams.write(accumulators, statements)
    return accumulators, teams.policy


def generate(seed, for_simulator=False):
    """A simulator is slow and has one compute unit, so it gets smaller ranges, and more shapes."""
    random = random_module.Random(seed)
    shaped_every = 2 if for_simulator else 4
    if seed % shaped_every == 0:
        return shaped_case(seed, seed // shaped_every, Shape(random, for_simulator))
    if seed % 8 == 3:
        return shaped_case(seed, seed // 8, DataLoop(random, for_simulator))
    if seed % (4 * shaped_every) == 7:
        return shaped_case(seed, seed // 16, OwnRows(random, for_simulator))
    has_teams = seed % (6 if for_simulator else 8) == 1
    pattern = random.choice(["for"] * 5 + ["reduce"] * 3 + ["scan"] * (not has_teams))
    if has_teams:
        data = Data.for_teams(random)
    else:
        data = Data.for_range(
            random, 1 if pattern == "scan" else random.choice([1, 1, 1, 1, 2, 2, 3])
        )
    writer = Statements(random, data)
    for define in (writer.table, writer.helper, writer.helper):
        if writer.chance(0.3):
            define()
    if writer.chance(0.25):
        writer.nonfinite = Nonfinite(writer)
    least = int(pattern == "for" or has_teams)
    outputs = dict(writer.output() for _ in range(random.randint(least, 3)))
    if pattern != "scan" and writer.chance(0.1):
        writer.effects.append(writer.fault)
    statements, teams = random.randint(1, 4 if data.size > 500 else 8), None
    with writer.changed(nesting=1):
        if has_teams:
            accumulators, teams = _write_teams(writer, pattern, outputs, statements)
        else:
            accumulators = _write_range(writer, pattern, outputs, statements)
    leading = [*(["team"] if teams else writer.indices), *(it.parameter() for it in accumulators)]
    parameters = ", ".join([*leading, *["final"] * (pattern == "scan"), *data.arguments])
    kernel = "\n".join(["@pk.workunit", f"def kernel({parameters}):", *writer.lines])
    tolerances = {name: place.tolerance for name, place in outputs.items()}
    tolerances |= {part.name: part.tolerance() for part in accumulators}
    source = "\n\n".join([PREAMBLE, *writer.definitions, kernel]) + "\n"
    names = [part.name for part in accumulators]
    launch = pattern, data.begin, data.end, data.arguments
    return Case(seed, source, *launch, tolerances, names, teams=teams)
