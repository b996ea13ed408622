"""Random kernels of the shapes that the schedules treat specially, which free ones seldom take.

Floats hold small whole numbers, so that no order of a sum changes it.
"""

import textwrap

import numpy as np

from .case import PREAMBLE, Case
from .data import Array, near_a_boundary

NUMBERS = (np.float64, np.float32, np.int64, np.int32)
#: Enough elements of 4 bytes in two arrays for stores to pass the cache.
BEYOND_CACHE = 6_400_000


class Shape:
    """Each public method sets the range and the arguments, and returns a kernel's body."""

    def __init__(self, random, for_simulator):
        self.random, self.for_simulator = random, for_simulator
        self.numbers = np.random.default_rng(random.getrandbits(64))
        self.kind = self.pick(*NUMBERS)
        self.zero = f"np.{self.kind.__name__}(0)"
        self.pattern, self.accumulators, self.windows, self.arguments = "for", {}, (), {}
        self.begin, self.end = [], []
        if random.random() < 0.7 and not for_simulator:
            # It takes no memory, but makes the launch count as too large for the cache.
            self.arguments["ballast"] = np.broadcast_to(0.0, 2**23)

    def pick(self, *choices):
        return self.random.choice(choices)

    def _size(self, *powers):
        return near_a_boundary(self.random, powers)

    def _range(self, *sizes):
        self.begin = [self.pick(0, 0, 1, 3) for _ in sizes]
        self.end = [begin + size for begin, size in zip(self.begin, sizes, strict=True)]
        return self.end

    def _array(self, name, *shape, kind=None, low=-4, high=5, layout=None):
        kind = kind or self.kind
        values = self.numbers.integers(low, high, shape, np.int32).astype(kind)
        self.arguments[name] = Array(values, layout or self.pick(*"CCCCCC", "padded", "F"))

    def _fold(self, a, b):
        return self.pick(
            f"s += {a} * {b}",
            f"s += {a} * {b}",
            f"s -= abs({a} - {b})",
            f"s = max(s, {a} + {b})",
            f"s += {a}; t += {b}",
        )

    def _loop(self, trips, fold, store):
        self.arguments["m"] = trips
        first = self.pick(0, 0, 1)
        return f"s = t = {self.zero}\nfor k in range({first}, m):\n    {fold}\n{store}"

    def product(self):
        (n, m), trips = self._range(self._size(0, 2, 3), self._size(2, 4, 5)), self._size(1, 3, 4)
        right = self.pick("b[k, j]", "b[k, j]", "b[j, k]")
        self._array("a", n, trips)
        self._array("b", *((trips, m) if right == "b[k, j]" else (m, trips)))
        self._array("out", n, m)
        store = f"out[i, j] {self.pick('=', '+=')} s + t"
        return self._loop(trips, self._fold("a[i, k]", right), store)

    def rows(self):
        (n,), trips = self._range(self._size(2, 3, 6)), self._size(2, 4, 5, 6)
        self._array("a", n, trips)
        self._array("x", trips)
        self._array("out", n)
        store = "out[i] = s + t"
        if self.pick(True, False, False):
            self.pattern, self.accumulators, store = "reduce", {"total": "Acc[float]"}, "total += s"
        return self._loop(trips, self._fold("a[i, k]", "x[k]"), store)

    def columns(self):
        (n,), trips = self._range(self._size(3, 5, 7)), self._size(5, 6)
        self._array("a", trips, n + 1)
        self._array("x", max(trips, n))
        self._array("out", n)
        fold = self._fold("a[k, place]", self.pick("x[k]", "own", "a[k, i]"))
        start = f"own = x[i]\nplace = i + {self.pick(0, 1)}\n"
        return start + self._loop(trips, fold, "out[i] = s + t * own")

    def respelled(self):
        """One sum, with the loop and its target each spelled in one of several ways."""
        sizes = self.pick([self._size(3, 5, 7)], [self._size(2, 3), self._size(4, 5)])
        (n, *others), trips = self._range(*sizes), self._size(2, 5)
        rest = ", j" * len(others)
        term = "a[i, k] * b[k, j]" if others else self.pick("a[i, k] * b[k, 0]", "b[k, i]")
        self._array("a", n, trips)
        self._array("b", trips, *others or [n])
        self._array("out", n, *others)
        order = self.numbers.permutation(n) - self.pick(0, 0, n)
        if self.pick(True, False, False, False):
            order[-1] = n
        self.arguments |= {"at": Array(order), "m": self.pick(trips, trips, trips, 0)}
        loop = self.pick(
            "for k in range(m):\n    {}",
            "for k in range(m - 1, -1, -1):\n    {}",
            "for k in range(1, m, 3):\n    {}",
            "k = 0\nwhile k < m:\n    {}\n    k += 1",
            "k = 0\nwhile m - 1 >= k:\n    {}\n    k = k + 2",
            "k = m\nwhile k > 0:\n    k -= 1\n    {}",
        )
        target = f"out[{self.pick('i', 'at[i]')}{rest}]"
        in_place = loop.format(f"{target} += {term}")
        store = f"{target} = {self.pick('s', 's', 's + k')}"
        local = f"k, s = 0, {self.zero}\n{loop.format(f's += {term}')}\n{store}"
        if self.pick(True, False, False, False):
            self.pattern, self.accumulators = "reduce", {"total": "Acc[float]"}
            return f"total += i\n{loop.format(f'total += {term}')}\ntotal += 1"
        return self.pick(in_place, f"{target} = 0\n{in_place}", local)

    def updates_in_place(self):
        (n,), trips = self._range(self._size(3, 4, 6)), self._size(0, 3, 4)
        self._array("a", n + trips, 2)
        self._array("out", n, 2)
        self.arguments["m"] = self.pick(trips, trips, 0)
        guard = self.pick("k != i", "a[k, 0] > a[i, 1]", "a[i, 0] > 0")
        other = self.pick("out[i, 1] -= k", "out[i, k % 2] += 1", "out[i, 1] = out[i, 0]")
        return textwrap.dedent(f"""\
            for k in range({self.pick("m", "m", "i % 5")}):
                if {guard}:
                    out[i, 0] += a[k, 0] * a[i, 0]
                    {other}
                if a[k, 1] > 3:
                    {self.pick("pass", "pass", "break", "return")}""")

    def nested_updates(self):
        """One element, used at several depths of loops that may make no trips."""
        (n,) = self._range(self._size(3, 5))
        self._array("a", n, kind=np.int64)
        self._array("out", n, 2, kind=np.int64)
        self.arguments["m"] = self.pick(0, 0, 2)

        def block(depth):
            return "\n".join(statement(depth) for _ in range(self.random.randint(1, 3)))

        def statement(depth):
            if depth == 3 or (depth and self.pick(True, False)):
                return self.pick(
                    *("out[i, 0] += a[i]", "out[i, 0] = s % 7", "out[i, 0] ^= 5"),
                    *("s = s // 2 + out[i, 0]", "s = s // 2 + a[i]"),
                    f"if s % 3 == 0:\n    {self.pick('pass', 'break', 'continue')}",
                )
            header = f"for k{depth} in range({self.pick('m', 'm', 'i % 3', 'm + 2')}):"
            if depth and self.pick(True, False, False):
                header = "if a[i] > s:"
            return f"{header}\n    s += 1\n{textwrap.indent(block(depth + 1), '    ')}"

        return f"s = 0\n{block(0)}\nout[i, 1] = s"

    def wrapping_rows(self):
        """Negative indices, which make two trips of a loop meet at one element."""
        (n,), length = self._range(self._size(3, 6)), self._size(3, 5, 6)
        self._array("a", n, length)
        self._array("out", n, length)
        self.arguments |= {"m": length, "back": self.pick(0, 1, 2, length)}
        bounds, column = self.pick(
            *[("-1, m", "k"), ("-back, m", "k"), ("m + back", "k - back")],
            *[("-m, 0", "k"), ("-back, m", "-1 - k")],
        )
        update = self.pick("+= 1", f"+= a[i, {column}]", "= k")
        return f"for k in range({bounds}):\n    out[i, {column}] {update}"

    def pairs(self):
        (n,) = self._range(self._size(5, 6) + 1)
        self._array("x", n)
        self._array("out", n, kind=np.float64)
        term = self.pick("x[j] - x[i]", "math.sqrt(float(x[j] - x[i]) ** 2) / 2")
        guard = self.pick("True", "i != j", "i != j", "j != i and j != 0", "x[j] > 0")
        return f"s = 0.0\nfor j in range(len(x)):\n    if {guard}:\n        s += {term}\nout[i] = s"

    def _large_range(self, *choices):
        """Large enough for a GPU to give each work-item several elements."""
        sizes = self.pick(*choices)
        shape = self._range(*(size + self.random.randrange(min(size, 40)) for size in sizes))
        self._watch_both_ends()
        return shape

    def _large_stencil(self, *kinds):
        self.kind = self.pick(*kinds)
        if self.for_simulator:
            shape = self._large_range((17, 256), (4200,), (2, 16, 256))
        else:
            shape = self._large_range((760, 800), (3, 200_000), (620_000,), (9, 60, 1200))
        return self._neighbours(shape, self.pick(*"CCCF"))

    def large_stencil(self):
        return self._large_stencil(np.uint8, np.int16, np.float32, np.float32)

    def large_image(self):
        """Narrow elements at plain offsets, which a GPU moves a word at a time."""
        self.kind = self.pick(np.uint8, np.int8, np.int16, np.uint16)
        choices = [(17, 260), (4200,)] if self.for_simulator else [(760, 800), (620_000,)]
        shape = self._large_range(*choices)
        self._array("a", *(extent + 5 for extent in shape), low=0, layout=self.pick("C", "padded"))
        self._array("out", *shape, low=100, high=101, layout=self.pick("C", "padded"))

        def element(reach):
            return ", ".join(f"{it} + {self.random.randint(0, reach)}" for it in "ij"[: len(shape)])

        terms = " + ".join(f"a[{element(5)}]" for _ in range(self.random.randint(1, 4)))
        return f"out[{element(0)}] = {terms}"

    def _large_product(self, left, right):
        n, m = self._large_range((100, 165) if self.for_simulator else (760, 800))
        trips = self._size(1, 2) + 1 if self.for_simulator else self._size(2, 4)
        if self.for_simulator and self.pick(True, False, False):
            # Staged loads are fetched 16 trips at a time.
            trips = 18
        self._array("a", n, trips, layout=self.pick("C", "F", "padded"))
        self._array("b", trips, m, layout="C")
        self._array("out", n, m, low=9999, high=10000, layout="C")
        self.arguments["m"] = trips
        in_place = f"for k in range(m):\n    out[i, j] += {left} * {right} + 20"
        return self.pick(in_place, self._loop(trips, self._fold(left, right), "out[i, j] = s + t"))

    def large_product(self):
        return self._large_product("a[i, k]", "b[k, j]")

    def large_filter(self):
        """No load belongs to one row or column of a tile, so none passes through local memory."""
        return self._large_product("b[k, 0]", self.pick("a[i, 0]", "b[0, j]"))

    def _watch_both_ends(self):
        span = [*[1] * (len(self.end) - 1), min(9000, self.end[-1] - self.begin[-1])]
        first, last = self.begin, np.subtract(self.end, span).tolist()
        # No two windows may overlap, since a kernel may add to its output.
        starts = [first, last] if last[0] >= first[0] + span[0] else [first]
        if len(span) > 1 and span[-1] < 1000:
            rows = self.random.sample(range(first[0] + 1, last[0]), min(4, last[0] - first[0] - 1))
            starts += [[row, *first[1:]] for row in rows]
        self.windows = [(start, np.add(start, span).tolist()) for start in starts]

    def sparse_rows(self):
        (n,), kind = self._range(self._size(3, 5)), self.pick(np.int32, np.int64, np.uint16)
        starts = np.cumsum(self.numbers.integers(0, self.pick(6, 40), n + 1), dtype=np.int32)
        self.arguments["starts"] = Array(starts)
        lowest = 0 if kind is np.uint16 else self.pick(0, 0, -1)
        self._array("at", starts[-1] + 1, kind=kind, low=lowest, high=self.pick(50, 50, 50, 51))
        self._array("a", starts[-1] + 1)
        self._array("x", 50)
        self._array("out", n)
        loop = f"for k in range(starts[i], starts[i + 1]):\n    {self._fold('a[k]', 'x[at[k]]')}"
        return f"s = t = {self.zero}\n{loop}\nout[i] = s + t"

    def counts(self):
        (n,) = self._range(self._size(4, 5, 7))
        self._array("x", n, kind=self.pick(np.float32, np.float32, np.float64), low=1)
        self._array("out", n, kind=self.pick(np.int32, np.int32, np.int64))
        start, step = self.pick(0, 0, 7, -(2**29), 2**31 - 2), self.pick(1, 1, 3, -2)
        self.arguments["limit"] = self.pick(start + 9, 2**40, -(2**40), 2**32 + 3)
        self.arguments["m"] = self.pick(0, 5, 12, 2**33)
        return textwrap.dedent(f"""\
            left, count, label = np.float32(30), {start}, -1
            while left > 0 and count {self.pick("<", "!=")} limit:
                left -= np.float32(x[i])
                count += {step}
            for k in range(m):
                if k > x[i] + 3:
                    break
                if k != x[i] + 3:
                    label = k
            out[i] = np.int32((count >> {self.pick(0, 20)}) + label & 0xFFFFFF)""")

    def counted_while(self):
        (n,) = self._range(self._size(3, 5))
        self._array("x", n, kind=np.int64, low=-3, high=40)
        self._array("out", n, kind=np.int64)
        self.arguments["m"] = self.pick(0, 7, 8, 9, 30, 2**63 - 1)
        test = self.pick("count < m", "count < m", "count <= m", "m > count", "not count >= m")
        return textwrap.dedent(f"""\
            count, left = {self.pick(0, 1, "x[0]")}, x[i]
            while {self.pick(f"{test} and left > 0", f"left > 0 and {test}")}:
                left -= {self.pick(1, 2, "count & 1")}
                count += 1
            out[i] = count * 100 + left""")

    def generator(self):
        (n,) = self._range(self._size(3, 5, 6))
        self._array("x", n, kind=self.pick(np.uint32, np.int32, np.uint8))
        self._array("out", n, kind=np.float64)
        mask, shift = self.pick(0xFFFFFFFF, 0x7FFFFFFF, 0xFFFF, 2**33 - 1), self.pick(1, 8, 20)
        step = self.pick("1664525 * state + 1013904223", "state ^ state << 13", "i - state * 69069")
        return textwrap.dedent(f"""\
            state, total = x[i] & {mask & 0x7F} | i, 0.0
            for k in range({self.pick(12, "i % 7")}):
                state = ({step}) & {mask}
                if state {self.pick("<", ">=")} {self.pick(mask // 2, 2**31, "i")}:
                    total += state >> {shift}
            out[i] = total + state""")

    def bins(self):
        (n,), count = self._range(self._size(5, 8, 10)), self.pick(5, 5, 5, 300)
        self._array("x", n, kind=self.pick(*NUMBERS[:2]), low=self.pick(0, 0, -1))
        self._array("counts", count)
        if self.pick(True, False, False):
            self.arguments["x"].values[self.random.randrange(n)] = self.pick(2**32, -(2**31), 2**10)
        place = self.pick("int(x[i])", "int(x[i] * 0.7)", "min(int(x[i]), 4)")
        return f"pk.atomic_add(counts, [{place}], {self.pick(1, 'i % 3')})"

    def long_reduction(self):
        (n,) = self._range(
            self._size(*[11] if self.for_simulator else [12, 13]) + self.random.randrange(40)
        )
        self._array("x", n + 1, low=-999, high=999)
        reducer, update = self.pick(
            ("Acc[float]", "acc += x[i] * x[i + 1]"),
            ("Acc[int]", "acc += int(x[i]) + i"),
            ("MinLoc[float]", "acc.join(x[i], i)"),
            ("MaxLoc[float]", "acc.join(x[i] - x[i + 1], -i)"),
            ("Max[float]", "acc.join(x[i] - i)"),
        )
        self.pattern, self.accumulators = "reduce", {"acc": reducer}
        return update

    def stencil(self):
        sizes = [self._size(1, 2, 3) for _ in range(self.pick(0, 1, 1, 2))]
        shape = self._range(*sizes, self._size(4, 5, 6))
        self.kind = self.pick(*NUMBERS, np.uint8, np.int16)
        return self._neighbours(shape, None)

    def _neighbours(self, shape, layout):
        self._array("a", *(extent + 2 for extent in shape), low=0, layout=layout)
        self._array("out", *shape, low=100, high=101, layout=layout)
        self.arguments["m"] = shape[-1]
        *outer, last = "ijk"[: len(shape)]

        def neighbour():
            shift = self.random.randint(1, 5)
            along = self.pick(
                *(last, f"{last} + 1", f"{last} + 2", f"{last} - 1"),
                *(f"({last} {self.pick('+', '-')} {shift}) % m", f"min({last} + {shift}, m - 1)"),
                f"({last} + 1) % ({last} % 5 + 1)",
            )
            steps = ("{} + 0", "{} + 1", "{} + 2", "({} - 1 + len(a)) % len(a)")
            rows = [self.pick(*steps[: 4 - axis]).format(index) for axis, index in enumerate(outer)]
            return f"a[{', '.join([*rows, along])}]"

        terms = " + ".join(neighbour() for _ in range(self.random.randint(1, 5)))
        if outer and self.pick(True, False):
            # Rows in a column, which neighbouring iterations load too.
            *planes, row = outer
            terms += "".join(f" - a[{', '.join([*planes, f'{row} + {it}', last])}]" for it in "01")
        store = f"out[{', '.join([*outer, last])}] = {terms}"
        return self.pick(store, store, f"if 0 < {last} < m - 1:\n    {store}")

    def beyond_cache(self):
        form = self.pick("line", "grid", "transpose", "scan")
        sizes = [BEYOND_CACHE] if form in ("line", "scan") else [2531, 2530]
        shape = self._range(*(size + self.random.randrange(17) for size in sizes))
        self._watch_both_ends()
        if form in ("line", "grid"):
            return self._neighbours(shape, "C")
        self._array("a", *shape[::-1], low=0, layout="C")
        self._array("out", *shape, low=-1, high=0, layout="C")
        if form == "transpose":
            return "out[i, j] = a[j, i]"
        # The interpreter cannot start a scan in the middle.
        self.pattern, self.accumulators, self.windows = (
            "scan",
            {"acc": "Acc[int]"},
            self.windows[:1],
        )
        return "acc += int(a[i])\nif final:\n    out[i] = acc"


def methods_of(cls):
    return [method for name, method in vars(cls).items() if name[0] != "_" and name != "pick"]


def shaped_case(seed, turn, shape):
    """A case from the methods of the shape's own class."""
    methods = methods_of(type(shape))
    methods = [it for it in methods if not (shape.for_simulator and it is Shape.beyond_cache)]
    body = methods[turn % len(methods)](shape)
    if "ballast" in shape.arguments:
        body = f"unused = ballast[0]\n{body}"
    parameters = [
        *"ijk"[: len(shape.begin)],
        *(f"{name}: pk.{reducer}" for name, reducer in shape.accumulators.items()),
        *["final"] * (shape.pattern == "scan"),
        *shape.arguments,
    ]
    header = f"@pk.workunit\ndef kernel({', '.join(parameters)}):"
    source = f"{PREAMBLE}\n\n{header}\n{textwrap.indent(body, '    ')}\n"
    launch = shape.pattern, shape.begin, shape.end, shape.arguments
    return Case(seed, source, *launch, {}, list(shape.accumulators), tuple(shape.windows))
