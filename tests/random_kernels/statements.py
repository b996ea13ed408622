"""Random statements. They are free of races, and raise only where a fault is asked for."""

import itertools
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from .data import ELEMENTS, Array, View
from .expressions import INTEGER_OPERATORS, Expressions
from .nested import Table
from .nonfinite import Nonfinite
from .values import FLOATS, INTEGERS, Place, Value, capacity, cast, literal, spelling

LOCALS = (int, int, float, np.float64, np.float32, np.int64, np.int32, np.uint32, np.uint64)
DEEPEST = 3
#: How often the interpreter may have to run one statement in a launch.
MOST_RUNS = 12_000
#: The start of the name of each counter that ends a `while` loop.
FUEL = "fuel"


@dataclass
class Helper:
    name: str
    parameters: list
    result: Place


class Statements(Expressions):
    def __init__(self, random, data):
        super().__init__(random, data)
        self.lines = []
        #: Text for the top level of the module.
        self.definitions = []
        self.serials = itertools.count()
        self.nesting = 0
        #: How often one iteration may run the statement being written.
        self.times = 1
        self.in_loop = False
        #: Writes a statement that leaves the function, if one is allowed.
        self.leave = None
        #: Each writes a statement with an effect outside the iteration.
        self.effects = []

    def fresh(self, prefix):
        return f"{prefix}{next(self.serials)}"

    def emit(self, line):
        self.lines.append("    " * self.nesting + line)

    @contextmanager
    def changed(self, **attributes):
        saved = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        yield
        vars(self).update(saved)

    def under(self, header, **attributes):
        """Opens a block, whose locals are not used after it."""
        self.emit(header)
        return self.changed(**{"nesting": self.nesting + 1, "places": [*self.places], **attributes})

    def loop_under(self, header, trips, **attributes):
        return self.under(header, times=self.times * trips, in_loop=True, **attributes)

    def affords(self, trips):
        return self.times * trips * self.data.size <= MOST_RUNS

    def block(self, count):
        for _ in range(count):
            simple = [
                self.declare,
                self.declare,
                self.assign,
                self.assign,
                self.update,
                self.update,
            ]
            simple += [self.aggregate, *self.effects[:4], *self.rearrangements() * 3]
            compound = [self.branch, self.branch, self.loop, self.row_sum, self.jump]
            is_compound = self.nesting <= DEEPEST and self.chance(0.55 - 0.1 * self.nesting)
            self.pick(*(compound if is_compound else simple))()

    def inner_block(self):
        self.block(self.random.randint(0, 2))
        self.pick(self.assign, self.update, *self.effects[:2], *self.rearrangements())()

    def rearrangements(self):
        return [place.rearrange for place in self.places if place.rearrange]

    def local(self, name, kind, **options):
        return Place(lambda: name, capacity(kind, exact=self.chance(0.4)), **options)

    def stored(self, place, depth=3):
        value = self.fitting(place, depth)
        return value.code if place.converts else cast(value, place.kind).code

    def declare(self):
        name, kind = self.fresh("v"), self.pick(*LOCALS)
        place = self.local(name, kind, converts=kind is not float and self.chance(0.3))
        annotation = f": {spelling(kind)}" if place.converts else ""
        self.emit(f"{name}{annotation} = {self.stored(place)}")
        self.places.append(place)

    def aggregate(self):
        """Declares a list, a small NumPy array, a record or a list of rows."""
        if self.chance(0.35):
            return Table(self).rearrange()
        name, kind, length = self.fresh("t"), self.pick(*LOCALS[3:]), self.random.randint(2, 4)
        place = self.local(name, kind, converts=False)
        items = ", ".join(self.stored(place, 1) for _ in range(length))
        form = self.pick("list", "array", "record")
        if form == "record":
            fields = "abcd"[:length]
            annotations = "".join(f"    {field}: {spelling(kind)}\n" for field in fields)
            self.definitions.append(f"@dataclass\nclass {name.upper()}:\n{annotations}")
            self.emit(f"{name} = {name.upper()}({items})")
            place.spell = lambda: f"{name}.{self.pick(*fields)}"
        else:
            self.emit(f"{name} = [{items}]" if form == "list" else f"{name} = np.array([{items}])")
            place.spell = lambda: f"{name}[{self.element(length)}]"
        if form == "array" and kind in INTEGERS:
            self.emit(f"{name} {self.pick('+=', '*=', '-=')} {name} * {self.pick(2, 3)} + 1")
        place.converts = form == "array"
        self.places.append(place)

    def element(self, length):
        return self.within(length) if self.chance(0.25) else self.random.randrange(-1, length)

    def writable(self):
        places = [place for place in self.places if place.writable]
        if not places:
            self.declare()
        return self.pick(*places[-3:], *places or self.places[-1:])

    def assign(self):
        places = [self.writable() for _ in range(self.pick(1, 1, 1, 2))]
        values = ", ".join(self.stored(place, 4 - len(places)) for place in places)
        self.emit(f"{', '.join(place.spell() for place in places)} = {values}")

    def update(self, place=None):
        place = place or self.writable()
        if place.kind in FLOATS:
            symbol, value = self.pick("+", "+", "-"), self.fitting(place, 2, self.times)
            if value is None:
                return self.emit("pass")
        else:
            symbol = self.pick(*"+++-", *INTEGER_OPERATORS)
            value = self.right_operand(symbol, place.capacity, 2)
        if place.converts:
            self.emit(f"{place.spell()} {symbol}= {value.code}")
        elif symbol in "+-*^":
            self.emit(f"{place.spell()} {symbol}= {cast(value, place.kind).code}")
        else:
            updated = self.integer_operation(symbol, place.read(), value)
            self.emit(f"{place.spell()} = {cast(updated, place.kind).code}")

    def store(self, place):
        if self.chance(0.7):
            self.emit(f"{place.spell()} = {self.stored(place)}")
        else:
            self.update(place)

    def branch(self):
        for keyword in self.pick(["if"], ["if"], ["if", "else"], ["if", "elif", "else"]):
            with self.under("else:" if keyword == "else" else f"{keyword} {self.condition(2)}:"):
                self.inner_block()

    def jump(self):
        jumps = [lambda: self.emit(self.pick("break", "continue"))] * 3 * self.in_loop
        jumps += [self.leave] if self.leave else []
        if not jumps:
            return self.branch()
        with self.under(f"if {self.condition(1)}:"):
            self.block(self.pick(0, 0, 1))
            self.pick(*jumps)()

    def loop(self):
        if not self.affords(6):
            return self.branch()
        name = self.fresh("c")
        counter = Place(lambda: name, Value("", int, 40), writable=False)
        uneven = f"{self.signed(self.integer(1)).code} % 6"
        form, trips, columns = self.random.randrange(8), 6, self.columns
        if form < 2:
            name = self.fresh(FUEL)
            self.emit(f"{name} = 0")
            header = f"while {name} < {self.pick(6, f'6 and {self.condition(1)}', uneven)}:"
        elif form in (2, 4) and self.indices and self.affords(self.data.row + 1):
            # From -1, the last element is reached twice.
            length, trips = self.row_length(), self.data.row + 1
            bounds = self.pick(length, length, f"-1, {length}", f"-{length}, 0", f"-{length}, 1")
            header = f"for {name} in range({bounds}):"
            columns = [name]
        elif form == 3 and self.tables:
            table, trips, counter.capacity = self.pick(*self.tables)
            header = f"for {name} in {self.pick(table, f'reversed({table})')}:"
        else:
            step = f"{self.signed(self.integer(0)).code} % 3"
            bounds = self.pick(
                *("3", uneven, uneven, f"{uneven}, 6", f"{uneven}, -1, -1", f"1, {uneven} + 5, 2"),
                *(f"0, 6, {step} + 1", f"{uneven}, 2, {step} * 2 - 1"),
            )
            header = f"for {name} in range({bounds}):"
        with self.loop_under(header, trips, columns=columns):
            if form < 2:
                self.emit(f"{name} += 1")
            self.places.append(counter)
            self.inner_block()
            if self.chance(0.4):
                self.jump()
                self.inner_block()

    def row_sum(self):
        """A sum along a dense or sparse row, which starts as a weak zero."""
        if not self.indices or not self.affords(self.data.row):
            return self.loop()
        name, column, kind = self.fresh("s"), self.fresh("c"), self.pick(*LOCALS[3:7])
        total = Place(lambda: name, capacity(kind, exact=False), converts=False)
        self.emit(f"{name} = {self.pick(0, 0.0) if kind in FLOATS else 0}")
        is_sparse = self.data.begin[0] >= 0 and self.chance(0.4)
        starts = self.data.row_starts() if is_sparse else None
        bounds = f"{starts}[i], {starts}[i + 1]" if is_sparse else self.row_length()
        header = f"for {column} in range({bounds}):"
        with self.loop_under(header, self.data.row, columns=[] if is_sparse else [column]):
            if is_sparse:
                self.places = [self.sparse_entry(column, kind)] * 4 + self.places[-2:]
            if self.chance(0.3):
                with self.under(f"if {self.condition(1)}:"):
                    self.emit(self.pick("continue", "continue", "break"))
            term = self.fitting(total, 2, self.times)
            self.emit(f"{name} += {cast(term or literal(0), kind).code}")
        # An empty row leaves the interpreter with the weak zero.
        self.emit(f"{name} = {spelling(kind)}({name})")
        self.places.append(total)

    def sparse_entry(self, column, kind):
        shape = (self.data.shape[0] * self.data.row,)
        name, element = self.data.array("x", kind, shape, exact=False)
        return Place(lambda: f"{name}[{column}]", element, writable=False)

    def output(self):
        """An array of which each iteration owns one element, or one row."""
        kind, has_rows = self.pick(*ELEMENTS), self.chance(0.15)
        shape = self.data.shape + (self.data.row,) * has_rows
        name, _ = self.data.array("out", kind, shape, exact=True)
        key = [self.pick(*[i] * 6, f"{i} + 1", f"-1 - {i}") for i in self.indices]
        if self.chance(0.25):
            key[0] = self.pick("2 * i", f"{self.data.shuffle()}[i]")

        def spell():
            return self.subscript(name, key + ([self.column()] if has_rows else []))

        place = Place(spell, capacity(kind, exact=self.chance(0.3)), readable=self.chance(0.4))
        if place.capacity.error and not place.readable:
            place.capacity = replace(place.capacity, bound=2.0**12, error=1.0)
        return name, place

    def shared_buffer(self):
        """Views of several types, in which each iteration owns the same eight bytes.

        Returns what writes a store through one of them.
        """
        words, _ = self.data.contents(np.uint64, (*self.data.shape, 1), exact=True)
        base = self.data.name("words", Array(words))
        self.nonfinite = self.nonfinite or Nonfinite(self)

        def view(kind):
            name, count = self.data.name("view", View(base, kind)), 8 // np.dtype(kind).itemsize
            key = ", ".join(self.indices)
            return Place(
                lambda: f"{name}[{key}, {self.random.randrange(count)}]", capacity(kind, True)
            )

        integers = [view(self.pick(*INTEGERS[1:])) for _ in range(self.pick(1, 2))]
        floats = view(self.pick(np.float64, np.float32))
        self.places += integers * 2
        # The integers may leave any bits in a float.
        self.nonfinite.elements.append(floats.spell)

        def write():
            if self.chance(0.5):
                return self.store(self.pick(*integers))
            # A zero's sign would show in the integers, and adding zero drops it.
            self.emit(f"{floats.spell()} = {self.stored(floats)} + 0.0")

        return write

    def atomic(self):
        """Returns what writes an update of some shared bins, with one commutative operation."""
        kind = self.pick(np.int32, np.int64, np.uint32, np.uint64, np.float64, np.uint8)
        extent = self.pick(1, 5, 64)
        name, _ = self.data.array("bins", kind, (extent,), exact=True)
        operations = ["add", "add", "sub", "min", "max"] + ["or", "xor"] * (kind in INTEGERS)
        function = f"pk.atomic_fetch_{self.pick(*operations)}"

        def write():
            value = self.fitting(Place(None, capacity(kind, exact=True)), 2)
            self.emit(f"{function}({name}, [{self.within(extent)}], {cast(value, kind).code})")

        return write

    def fault(self):
        """A statement that some iterations may fail."""
        extent, name = self.data.shape[0], self.fresh("v")
        short = self.data.name("short", Array(np.arange(max(1, extent // 3))))
        self.emit(
            self.pick(
                lambda: f"{name} = {short}[i + {self.pick(0, 1, 4)}]",
                lambda: f"{name} = {short}[-i]",
                lambda: f"{name} = {short}[{self.data.shuffle()}[i]]",
                lambda: f"{name} = {short}[{self.signed(self.integer(2)).code}]",
                lambda: f"{name} = 100 // ({self.integer(1).code} % 23)",
                lambda: f"assert {self.condition(1)} or {self.condition(1)}",
            )()
        )

    def table(self):
        kind, length = self.pick(int, float, np.float32, np.int32), self.random.randint(2, 6)
        values, element = self.data.contents(np.dtype(kind).type, (length,), self.chance(0.5))
        name, items = self.fresh("TABLE"), values.tolist()
        text = f"np.array({items}, {spelling(kind)})"
        self.definitions.append(
            f"{name} = {self.pick(items, tuple(items)) if kind in (int, float) else text}"
        )
        self.tables.append((name, length, replace(element, kind=kind)))

    def helper(self):
        name, result = self.fresh("helper"), self.local("", self.pick(*LOCALS), converts=False)
        kinds = [int, *(self.pick(*LOCALS) for _ in range(self.random.randint(0, 2)))]
        parameters = [self.local(self.fresh("p"), kind, converts=False) for kind in kinds]

        def leave():
            self.emit(f"return {self.stored(result, 2)}")

        header = f"def {name}({', '.join(parameter.spell() for parameter in parameters)}):"
        with self.changed(lines=[], indices="", leave=leave, effects=[]):
            with self.under(header, places=[*parameters]):
                self.block(self.random.randint(0, 2))
                leave()
            self.definitions.append(self.pick("", "@pk.function\n") + "\n".join(self.lines))
        self.helpers.append(Helper(name, parameters, result))
