"""Random floats that may be NaN, infinite, huge or a signed zero.

No error bound holds for these, so only operations that give the same value on every device are
used, and the results go only where they are compared exactly.
"""

import numpy as np

from .values import spelling

KINDS = (np.float64, np.float32)
CONSTANTS = ("math.nan", "math.inf", "-math.inf", "-0.0", "1.5")
UNARY = ("(-{})", "abs({})", "np.sqrt({})", "np.floor({})", "np.rint({})", "np.sign({})")
#: A product is wrapped in `abs`, so that it cannot be fused with a sum.
BINARY = (
    *("({} + {})", "({} - {})", "abs({} * {})", "min({}, {})", "max({}, {})"),
    *("np.minimum({}, {})", "np.maximum({}, {})", "np.fmin({}, {})", "np.fmax({}, {})"),
)


class Nonfinite:
    """Each method gives the text of an expression, or writes statements through `writer`."""

    def __init__(self, writer):
        self.writer = writer
        #: By type and whether they have rows.
        self.arrays = {}
        #: Each gives the text of an element of some other float array.
        self.elements = []

    def _array(self, kind, has_rows):
        data = self.writer.data
        if (kind, has_rows) not in self.arrays:
            shape, most = data.shape + (data.row,) * has_rows, np.finfo(kind).max
            odd = data.numbers.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, most, -most], shape)
            # Where they are rare, some rows and some vector registers have none.
            is_odd = data.numbers.random(shape) < self.writer.pick(0.02, 0.3)
            values = np.where(is_odd, odd, data.numbers.integers(-8, 9, shape) / 2).astype(kind)
            self.arrays[kind, has_rows] = data.name("odd", data.laid_out(values))
        return self.arrays[kind, has_rows]

    def load(self, kind):
        writer = self.writer
        if self.elements and writer.chance(0.5):
            return f"{spelling(kind)}({writer.pick(*self.elements)()})"
        has_rows = bool(writer.columns)
        return writer.element_of(self._array(kind, has_rows), has_rows)

    def value(self, kind, depth):
        pick = self.writer.pick
        if depth <= 0:
            return self.load(kind)

        def operand():
            if self.writer.chance(0.15):
                return f"{spelling(kind)}({pick(*CONSTANTS)})"
            return self.value(kind, depth - pick(1, 2))

        return pick(
            lambda: pick(*UNARY).format(operand()),
            *[lambda: pick(*BINARY).format(operand(), operand())] * 3,
            # A minimum of zeros may have either sign, which a quotient would show.
            lambda: f"({operand()} / {self.load(kind)})",
            lambda: f"({operand()} if {self.condition(depth - 1)} else {operand()})",
            lambda: f"{spelling(kind)}({self.value(pick(*KINDS), depth - 1)})",
        )()

    def condition(self, depth):
        pick = self.writer.pick
        left = self.value(pick(*KINDS), depth)
        right = pick("0", "math.inf", left, self.load(pick(*KINDS)))
        comparison = f"{left} {pick('<', '<=', '>', '>=', '==', '!=')} {right}"
        test = f"math.{pick('isnan', 'isinf', 'isfinite')}({left})"
        return pick(comparison, comparison, f"not ({comparison})", test, f"bool({left})")

    def integer(self, depth):
        function = self.writer.pick("int", "round", "math.floor", "math.ceil")
        return f"{function}({self.value(self.writer.pick(*KINDS), depth)})"

    def running_extreme(self, kind):
        """Writes a loop along a row, and gives the name of its least or greatest value."""
        writer = self.writer
        name, column, item = writer.fresh("top"), writer.fresh("c"), writer.fresh("v")
        function, relation, start = writer.pick(("max", ">", "-math.inf"), ("min", "<", "math.inf"))
        writer.emit(f"{name} = {writer.pick(f'{spelling(kind)}({start})', self.load(kind))}")
        header = f"for {column} in range({writer.row_length()}):"
        with writer.loop_under(header, writer.data.row, columns=[column]):
            writer.emit(f"{item} = {self.value(kind, writer.pick(0, 0, 1))}")
            update = writer.pick(
                f"{name} = {function}({name}, {item})",
                f"{name} = {function}({item}, {name})",
                f"{name} = np.{function}imum({name}, {item})",
                f"if {item} {relation} {name}: {name} = {item}",
            )
            writer.emit(update)
        return name

    def output(self):
        """Returns what writes a store to an element that the iteration owns."""
        writer, kind = self.writer, self.writer.pick(*KINDS)
        name, _ = writer.data.array("out", kind, writer.data.shape, exact=True)

        def write():
            loops = writer.affords(writer.data.row) and writer.chance(0.4)
            value = self.running_extreme(kind) if loops else self.value(kind, 3)
            writer.emit(f"{name}[{', '.join(writer.indices)}] = {value}")

        return write
