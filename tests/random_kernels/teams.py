"""Random kernels for teams: nested patterns, `single`, scratch and barriers.

`i` is the team's rank in the league, `j` the index of a thread range and `k` that of a vector
range. Outside its range an index is a constant. The statements of the kernel itself are the same
in every thread, so barriers may stand in their branches and loops. Stores happen only in the steps
between those statements, each of which ends at a barrier.
"""

from contextlib import contextmanager

import numpy as np

from .accumulators import Accumulator
from .case import Teams
from .values import Place, capacity, cast, spelling


class TeamWriter:
    def __init__(self, writer, outputs):
        self.writer, self.outputs = writer, list(outputs.values())
        threads = writer.pick(None, None, 1, 2, 3, 4, 5, 8, 33)
        lanes = writer.pick(None, 1, 2, 4, *[8, 32] * ((threads or 1) <= 8))
        self.policy = Teams(threads, lanes, team_bytes=[0, 0])
        _, self.rows, self.columns = writer.data.end
        #: Each array that the team shares, as a name and the place of its element `j`.
        self.scratch = []

    def write(self, accumulators, statements):
        writer = self.writer
        writer.emit("i = team.league_rank()")
        writer.emit(f"j, k = {writer.random.randrange(self.rows)}, {self.columns - 1}")
        for _ in range(writer.pick(0, 1, 1, 2)):
            self._declare_scratch()
        writer.effects = [self._step, self._step, *writer.effects]
        writer.effects += [accumulator.write for accumulator in accumulators]
        writer.leave = lambda: writer.emit("return")
        for _ in range(writer.pick(1, 2)):
            writer.block(statements // 3)
            self._step()
        for accumulator in accumulators:
            accumulator.write()
        self._thread_loop()

    def _step(self):
        steps = [self._thread_loop, self._thread_reduce, self._thread_reduce, self._thread_scan]
        steps += [self._single, self._by_rank, *[self._refill] * 2 * bool(self.scratch)]
        self.writer.pick(*steps)()
        self.writer.emit("team.team_barrier()")

    def _range(self, name, axis):
        """Some or all of an axis, by bounds that are the same in every thread."""
        writer, end = self.writer, self.writer.period(axis)
        bounds = writer.pick(end, end, end, f"i % 3, {end}", f"{end} - i % 4")
        return f"pk.{name}(team, {bounds})"

    @contextmanager
    def _function(self, *parameters, places=(), effects=()):
        """Opens a nested function, which only reads the locals around it."""
        writer, name = self.writer, self.writer.fresh("body")
        scope = [*(place.frozen() for place in writer.places), *places]
        header = f"def {name}({', '.join(parameters)}):"
        with writer.under(header, places=scope, effects=[*effects], in_loop=False, leave=None):
            yield name

    def _shared_places(self, skipped=None):
        """Any element of each scratch array, for a step that does not write it."""
        return [
            Place(lambda name=name: f"{name}[{self._any_row()}]", own.capacity, writable=False)
            for name, own in self.scratch
            if name != skipped
        ]

    def _any_row(self):
        return self.writer.pick("j", "-1 - j", "j - 1", f"(j + i) % {self.rows}", "0")

    def _store(self):
        self.writer.store(self.writer.pick(*self.outputs))

    def _work(self, has_lanes=False):
        """Statements for the one thread that has this `j`."""
        writer = self.writer
        writer.places += [*self.outputs, *self._shared_places()]
        vector = [self._vector_loop, self._vector_reduce, self._vector_scan] * has_lanes
        writer.effects = [*writer.random.sample(vector, len(vector)), self._store]
        writer.block(writer.pick(0, 1, 2))
        writer.pick(*writer.effects)()
        self._store()

    def _thread_loop(self):
        with self._function("j") as body:
            self._work(has_lanes=True)
        self.writer.emit(f"pk.parallel_for({self._range('TeamThreadRange', 1)}, {body})")

    def _single(self):
        with self._function() as body:
            self._work()
        if self.writer.chance(0.6):
            self.writer.emit(f"pk.single(pk.PerTeam(team), {body})")
        else:
            self.writer.emit(f"if team.team_rank() == team.team_size() - 1: {body}()")

    def _by_rank(self):
        with self._function("j") as body:
            self._work(has_lanes=True)
        self.writer.emit(f"if team.team_rank() < {self.rows}: {body}(team.team_rank())")

    def _reduce(self, index, policy, places, effects):
        writer = self.writer
        reducer = writer.pick("Acc", "Acc", "Min", "Max", "Prod")
        total = Accumulator(writer, reducer, writer.pick(int, np.int32, np.uint64))
        effects = [total.write, *effects]
        with self._function(index, total.parameter(), places=places, effects=effects) as body:
            writer.block(writer.pick(0, 1))
            writer.pick(*effects)()
            total.write()
        self._keep(f"pk.parallel_reduce({policy}, {body})", total.kind)

    def _scan(self, index, policy, places):
        writer = self.writer
        total = Accumulator(writer, "Acc", writer.pick(int, np.int32))
        sums, _ = writer.data.array("sums", np.int64, writer.data.shape, exact=True)
        with self._function(index, total.parameter(), "final", places=places) as body:
            steps = [total.write, lambda: writer.emit(f"if final: {sums}[i, j, k] = {total.name}")]
            for step in writer.random.sample(steps, 2):
                step()
        self._keep(f"pk.parallel_scan({policy}, {body})", total.kind)

    def _keep(self, call, kind):
        name = self.writer.fresh("v")
        self.writer.emit(f"{name} = {spelling(kind)}({call})")
        self.writer.places += [Place(lambda: name, capacity(kind, True), converts=False)] * 2

    def _thread_reduce(self):
        policy = self._range("TeamThreadRange", 1)
        self._reduce("j", policy, self._shared_places(), [self._vector_reduce])

    def _thread_scan(self):
        self._scan("j", self._range("TeamThreadRange", 1), self._shared_places())

    def _vector_reduce(self):
        self._reduce("k", self._range("ThreadVectorRange", 2), [], [])

    def _vector_scan(self):
        self._scan("k", self._range("ThreadVectorRange", 2), [])

    def _vector_loop(self):
        with self._function("k", places=self.outputs, effects=[self._store]) as body:
            self.writer.block(self.writer.pick(0, 1))
            self._store()
        self.writer.emit(f"pk.parallel_for({self._range('ThreadVectorRange', 2)}, {body})")

    def _declare_scratch(self):
        writer, name, level = self.writer, self.writer.fresh("shared"), self.writer.pick(0, 0, 1)
        kind = writer.pick(np.float64, np.float32, np.int64, np.int32, np.uint8)
        memory = f"team.team_scratch({level}), {writer.pick(self.rows, writer.period(1))}"
        writer.emit(f"{name}: pk.ScratchView1D[{spelling(kind)}] = pk.ScratchView1D({memory})")
        self.policy.team_bytes[level] += 8 * self.rows
        entry = name, Place(lambda: f"{name}[j]", capacity(kind, writer.chance(0.5)))
        self._fill(*entry)
        writer.emit("team.team_barrier()")
        self.scratch.append(entry)

    def _refill(self):
        self._fill(*self.writer.pick(*self.scratch))

    def _fill(self, name, own):
        writer = self.writer
        with self._function("j", places=self._shared_places(skipped=name)) as body:
            writer.emit(f"{own.spell()} = {cast(writer.fitting(own, 2), own.kind).code}")
        writer.emit(f"pk.parallel_for(pk.TeamThreadRange(team, {self.rows}), {body})")
