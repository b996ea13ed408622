"""The range of a random kernel, and its arguments."""

from dataclasses import dataclass

import numpy as np

from .values import FLOATS, Value

INDICES = "ijk"
#: How far a stencil reaches.
REACH = 2
LONGEST_ROW = 37
ELEMENTS = (
    *[np.float64, np.float32, np.int64, np.int32] * 3,
    *(np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.uint64),
)


@dataclass(frozen=True)
class Array:
    values: np.ndarray
    layout: str = "C"

    def fresh(self):
        """A copy in this layout, and the whole of the memory around it."""
        shape = self.values.shape
        if self.layout in "CF":
            memory = view = np.zeros(shape, self.values.dtype, self.layout)
        else:
            memory = np.zeros([2 * extent + 3 for extent in shape], self.values.dtype)
            cut = {
                "padded": lambda n: slice(1, n + 1),
                "strided": lambda n: slice(1, 2 * n + 1, 2),
                "reversed": lambda n: slice(n, 0, -1),
            }[self.layout]
            view = memory[tuple(map(cut, shape))]
        view[...] = self.values
        return view, memory


@dataclass(frozen=True)
class View:
    """The memory of another argument, as elements of another type."""

    of: str
    kind: type


def near_a_boundary(random, powers):
    return max(1, 2 ** random.choice(powers) * random.choice([1, 1, 1, 3]) + random.randint(-1, 1))


class Data:
    @classmethod
    def for_range(cls, random, rank):
        powers = {1: [0, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 8, 10], 2: [1, 2, 3, 4, 5], 3: [1, 2, 3, 4]}
        sizes = [random.randint(1, 12 // rank) for _ in range(rank - 1)]
        sizes.insert(random.choice([0, rank, rank]), near_a_boundary(random, powers[rank]))
        return cls(random, [random.choice([0, 0, 0, 1, 2, 5, -3]) for _ in sizes], sizes)

    @classmethod
    def for_teams(cls, random):
        """The axes are those of the league, the thread ranges and the vector ranges."""
        inner = [near_a_boundary(random, [1, 2, 3, 4, 5]), random.randint(1, 6)]
        return cls(random, [0, 0, 0], [random.randint(1, 5), *random.sample(inner, 2)])

    def __init__(self, random, begin, sizes):
        self.random = random
        self.numbers = np.random.default_rng(random.getrandbits(64))
        self.begin = begin
        self.end = [begin + size for begin, size in zip(self.begin, sizes, strict=True)]
        self.size = int(np.prod(sizes))
        spans = [abs(begin) + size for begin, size in zip(self.begin, sizes, strict=True)]
        #: Of every array that the indices select from. The first axis has room for `2 * i`.
        self.shape = (2 * spans[0] + REACH, *(span + REACH for span in spans[1:]))
        self.row = random.choice([1, 3, 4, 8, 9, 16, 17, 33, LONGEST_ROW])
        self.arguments = {}

    def name(self, prefix, value):
        name = f"{prefix}{len(self.arguments)}"
        self.arguments[name] = value
        return name

    def once(self, name, make):
        """An argument that has the same name and value wherever it is used."""
        if name not in self.arguments:
            self.arguments[name] = make()
        return name

    def contents(self, kind, shape, exact):
        """Random elements, and what is known of them."""
        if kind in FLOATS and exact:
            return (self.numbers.integers(-16, 17, shape) / 4).astype(kind), Value("", kind, 4, 2)
        if kind in FLOATS:
            return self.numbers.uniform(-2, 2, shape).astype(kind), Value("", kind, 2, None)
        limits = np.iinfo(kind)
        if self.random.random() < 0.6:
            small = self.numbers.integers(max(limits.min, -20), 21, shape)
            return small.astype(kind), Value("", kind, 20)
        wild = self.numbers.integers(limits.min, limits.max, shape, kind, endpoint=True)
        edges = self.numbers.choice(np.array([limits.min, limits.max, 0, 1], kind), shape)
        return np.where(self.numbers.random(shape) < 0.2, edges, wild), Value("", kind)

    def laid_out(self, values):
        return Array(values, self.random.choice([*"CCCCCCF", "padded", "strided", "reversed"]))

    def array(self, prefix, kind, shape, exact):
        values, known = self.contents(kind, shape, exact)
        return self.name(prefix, self.laid_out(values)), known

    def shuffle(self):
        """Sends each position on the first axis to another, some counted from the end."""

        def make():
            extent = self.shape[0]
            order = self.numbers.permutation(extent) - extent * (self.numbers.random(extent) < 0.2)
            return Array(order.astype(self.random.choice([np.int32, np.int64])))

        return self.once("shuffle", make)

    def row_starts(self):
        """Uneven rows, as in a sparse matrix, of an array with a whole `row` per position."""
        lengths = self.numbers.integers(0, self.row + 1, self.shape[0])
        return self.once("starts", lambda: Array(np.cumsum(lengths, dtype=np.int32)))
