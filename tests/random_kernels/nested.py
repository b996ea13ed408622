"""Random lists of lists and of tuples, whose rows are swapped, replaced and given other names."""

from dataclasses import replace

import numpy as np

from .values import FLOATS


class Table:
    """A local list of rows. All its numbers are one `Place`."""

    def __init__(self, writer):
        self.writer, self.name = writer, writer.fresh("t")
        self.rows, self.columns = writer.pick(2, 2, 3), writer.pick(2, 2, 3)
        self.has_tuples = writer.chance(0.4)
        kind = writer.pick(int, float, np.float64, np.float32, np.int64, np.int32)
        self.place = writer.local(self.name, kind, converts=False, writable=not self.has_tuples)
        self.place.spell = lambda: f"{self._row()}[{writer.element(self.columns)}]"
        self.place.rearrange = self.rearrange
        writer.emit(f"{self.name} = [{', '.join(self._new_row() for _ in range(self.rows))}]")
        writer.places.append(self.place)

    def _row(self):
        return f"{self.name}[{self.writer.element(self.rows)}]"

    def _new_row(self):
        items = ", ".join(self.writer.stored(self.place, 1) for _ in range(self.columns))
        return f"({items})" if self.has_tuples else f"[{items}]"

    def rearrange(self):
        self.writer.pick(self._swap, self._swap, self._replace, self._name_row, self._unpack)()

    def _swap(self):
        # An index is evaluated twice, so it must not read the list.
        first, second = self.writer.fresh("r"), self.writer.fresh("r")
        for name in (first, second):
            self.writer.emit(f"{name} = {self.writer.element(self.rows)}")
        first, second = f"{self.name}[{first}]", f"{self.name}[{second}]"
        self.writer.emit(f"{first}, {second} = {second}, {first}")

    def _replace(self):
        is_copy = self.has_tuples and self.writer.chance(0.3)
        self.writer.emit(f"{self._row()} = {self._row() if is_copy else self._new_row()}")

    def _name_row(self):
        """The name keeps meaning the same row, wherever that goes in the list."""
        writer, name = self.writer, self.writer.fresh("row")
        writer.emit(f"{name} = {self._row()}")
        # Two places would each spend the room that the floats have for additions.
        writable = self.place.writable and self.place.kind not in FLOATS
        self._add(lambda: f"{name}[{writer.element(self.columns)}]", writable)

    def _unpack(self):
        writer = self.writer
        rows = [[writer.fresh("v") for _ in range(self.columns)] for _ in range(self.rows)]
        targets = ", ".join(f"({', '.join(row)})" for row in rows)
        writer.emit(f"{targets} = {self.name}")
        self._add(lambda: writer.pick(*writer.pick(*rows)), writable=False)

    def _add(self, spell, writable):
        place = replace(self.place, spell=spell, writable=writable, rearrange=None)
        self.writer.places += [place, place]
