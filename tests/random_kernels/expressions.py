"""Random expressions over whatever is in scope."""

from dataclasses import dataclass, replace

import numpy as np

from .data import ELEMENTS, INDICES, REACH
from .values import (
    FLOATS,
    INTEGERS,
    MATH_ULPS,
    Value,
    cast,
    common_kind,
    converted,
    float_operation,
    literal,
    result_kind,
    rounded,
)

INTEGER_OPERATORS = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "&": "and",
    "|": "or",
    "^": "xor",
    "//": "floordiv",
    "%": "mod",
    "<<": "lshift",
    ">>": "rshift",
}
#: None changes faster than twice its argument, and the number bounds its result.
SMOOTH = [
    ("math.sin({})", 1),
    ("math.cos({})", 1),
    ("math.tanh({})", 1),
    ("math.atan({})", 2),
    ("math.erf({})", 1),
    ("math.exp(-abs({}))", 1),
    ("math.log(abs({}) + 1)", 45),
]
MODERATE = 2**10


@dataclass(frozen=True)
class Input:
    name: str
    element: Value
    has_rows: bool


class Expressions:
    def __init__(self, random, data):
        self.random, self.data = random, data
        self.places = []
        self.inputs = []
        #: The names of the range's indices. A helper has none.
        self.indices = INDICES[: len(data.shape)]
        #: Loop variables that stay within a row.
        self.columns = []
        self.tables = []
        self.helpers = []
        #: Writes NaN and infinities, in the kernels that have them.
        self.nonfinite = None

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def period(self, axis):
        return self.data.once(f"n{axis}", lambda: max(1, self.data.end[axis]))

    def row_length(self):
        return self.data.once("m", lambda: self.data.row)

    def within(self, extent):
        """Any valid index for an axis of this extent."""
        index = f"{self.signed(self.integer(1)).code} % {extent}"
        return f"{index} - {extent}" if self.chance(0.2) else index

    def position(self, array, axis):
        index, offset = self.indices[axis], self.random.randint(1, REACH)
        if self.chance(0.6):
            return index
        return self.pick(
            lambda: f"{index} + {offset}",
            lambda: f"{index} - {offset}",
            lambda: f"({index} {self.pick('+', '-')} {offset}) % {self.period(axis)}",
            lambda: f"-1 - {index}",
            lambda: str(self.pick(0, 1, -1)),
            lambda: self.within(f"{array}.shape[{axis}]"),
            lambda: f"{self.data.shuffle()}[{index}]" if axis == 0 else index,
            lambda: f"2 * {index}" if axis == 0 else index,
        )()

    def column(self):
        if self.columns and self.chance(0.85):
            return self.pick("{}", "{}", "{}", "{}", "-1 - {}").format(self.pick(*self.columns))
        return self.within(self.row_length()) if self.chance(0.5) else self.pick("0", "-1")

    def subscript(self, name, key):
        return f"{name}[{(', ' if self.chance(0.8) else '][').join(key)}]"

    def load(self, kinds, has_rows=None):
        has_rows = self.chance(0.6 if self.columns else 0.05) if has_rows is None else has_rows
        known = [a for a in self.inputs if a.element.kind in kinds and a.has_rows == has_rows]
        if not known or (len(self.inputs) < 6 and self.chance(0.3)):
            kind = self.pick(*(kind for kind in ELEMENTS if kind in kinds))
            shape = self.data.shape + (self.data.row,) * has_rows
            known = [Input(*self.data.array("x", kind, shape, self.chance(0.5)), has_rows)]
            self.inputs += known
        array = self.pick(*known)
        return replace(array.element, code=self.element_of(array.name, has_rows))

    def element_of(self, array, has_rows):
        key = [self.position(array, axis) for axis in range(len(self.indices))]
        return self.subscript(array, key + ([self.column()] if has_rows else []))

    def argument(self, kinds):
        kind = self.pick(*kinds, kinds[0], kinds[0])
        values, known = self.data.contents(np.dtype(kind).type, (), self.chance(0.5))
        return replace(known, code=self.data.name("a", kind(values[()])), kind=kind)

    def leaf(self, kinds):
        places = [place for place in self.places if place.readable and place.kind in kinds]
        tables = [table for table in self.tables if table[2].kind in kinds]
        if tables and self.chance(0.05):
            name, length, element = self.pick(*tables)
            return replace(element, code=f"{name}[{self.within(length)}]")
        if places and (not self.indices or self.chance(0.5)):
            return self.pick(*places[-6:], *places).read()
        if not self.indices:
            return cast(literal(self.random.randint(1, 9)), kinds[0])
        if self.chance(0.1):
            return self.argument(kinds)
        if int in kinds and self.chance(0.3):
            return Value(self.pick(*self.indices), int, max(self.data.shape))
        return self.load(kinds)

    def call(self, kinds):
        helpers = [helper for helper in self.helpers if helper.result.kind in kinds]
        if not helpers:
            return self.leaf(kinds)
        helper = self.pick(*helpers)
        arguments = (cast(self.fitting(part, 1), part.kind).code for part in helper.parameters)
        return replace(helper.result.capacity, code=f"{helper.name}({', '.join(arguments)})")

    def signed(self, value):
        """An integer that can meet any other without becoming a float."""
        return cast(value, int) if value.kind is np.uint64 else value

    def bounded(self, value, limit):
        if value.bound <= limit:
            return value
        divisor = literal(self.random.randint(2, limit))
        return Value(f"({value.code} % {divisor.code})", result_kind("mod", value, divisor), limit)

    def small_literal(self, beside):
        number = self.pick(1, 2, 3, 4, 5, 7, 8, 16, 100, 255, 1000, 65537, 2**31, 2**40 + 1)
        return literal(-number if beside.kind is not np.uint64 and self.chance(0.2) else number)

    def right_operand(self, symbol, left, depth):
        """An operand with which `left symbol ...` is an integer and cannot raise."""
        if self.chance(0.4):
            is_shift = symbol in ("<<", ">>")
            return literal(self.pick(1, 2, 5, 31, 33)) if is_shift else self.small_literal(left)
        right = self.integer(depth)
        right = cast(right, np.uint64) if left.kind is np.uint64 else self.signed(right)
        if symbol in ("<<", ">>"):
            return self.integer_operation("%", right, literal(self.pick(8, 40, 70)))
        return self.integer_operation("|", right, literal(1)) if symbol in ("//", "%") else right

    def integer_operation(self, symbol, left, right):
        kind = result_kind(INTEGER_OPERATORS[symbol], left, right)
        return Value(f"({left.code} {symbol} {right.code})", kind)

    def integer(self, depth):
        if depth <= 0 or self.chance(0.15):
            return self.leaf(INTEGERS)
        if self.nonfinite and self.indices and self.chance(0.05):
            return Value(self.nonfinite.integer(depth - 1), int)
        form = self.random.randrange(20)
        if form == 0:
            return Value(f"int({self.condition(depth - 1)})", int, 1)
        if form == 1:
            function = self.pick("int", "round", "math.floor", "math.ceil")
            value = self.real(depth - 1, same=True)
            return Value(f"{function}({value.code})", int)
        if form == 2:
            return self.call(INTEGERS)
        left = self.integer(depth - 1)
        if form == 3:
            return cast(left, self.pick(*INTEGERS))
        if form == 4:
            return self.choice(left, self.integer(depth - 1), depth)
        if form == 5:
            template = self.pick("(-{})", "abs({})", "({} ** 2)")
            return Value(template.format(left.code), result_kind("mul", left, left))
        if form == 6:
            right = self.right_operand("+", left, depth - 1)
            code = f"{self.pick('min', 'max')}({left.code}, {right.code})"
            return Value(code, common_kind(left, right))
        if form == 7:
            right = cast(self.integer(depth - 1), left.kind).code
            template = self.pick("({} and {})", "({} or {})", "(~{} & {})")
            return Value(template.format(left.code, right), left.kind)
        symbol = self.pick(*"++--**%", *INTEGER_OPERATORS)
        return self.integer_operation(symbol, left, self.right_operand(symbol, left, depth - 1))

    def choice(self, first, second, depth):
        """Both arms have one type, since the interpreter sees only the one that it takes."""
        second = cast(second, first.kind)
        code = f"({first.code} if {self.condition(depth - 1)} else {second.code})"
        return self.either(code, first, second)

    def either(self, code, first, second):
        grains = (first.grain, second.grain)
        grain = None if None in grains else max(grains)
        bound, error = max(first.bound, second.bound), max(first.error, second.error)
        return Value(code, first.kind, bound, grain, error)

    def real(self, depth, same=False):
        """A float of moderate size. With `same`, its bits do not depend on the compiler."""
        for _ in range(6):
            value = self._real(depth, same)
            if value.bound <= MODERATE**2 and not (same and value.error):
                return value
        return literal(1.5)

    def _real(self, depth, same):
        if depth <= 0 or self.chance(0.15):
            return self.leaf(FLOATS)
        form = self.random.randrange(16)
        if form == 0:
            return cast(self.bounded(self.integer(depth - 1), 12), self.pick(*FLOATS))
        if form == 1:
            return self.call(FLOATS)
        if form == 2:
            left = self.real(depth - 1, same=True)
            return float_operation(self.pick("//", "%"), left, literal(self.pick(1.5, -2.0, 3)))
        left = self.real(depth - 1, same)
        if form == 3:
            return cast(left, self.pick(*FLOATS))
        if form == 4:
            return replace(left, code=self.pick("(-{})", "abs({})").format(left.code))
        if form == 5:
            error = left.error and left.error + left.bound * np.finfo(left.kind).eps
            return rounded(
                f"math.sqrt(abs({left.code}) + 1)", left.kind, left.bound + 1, None, error
            )
        if form in (6, 7) and not same:
            template, bound = self.pick(*SMOOTH)
            code = template.format(left.code)
            return rounded(code, left.kind, bound, None, 2 * left.error, MATH_ULPS)
        if form == 8:
            return self.choice(left, self.real(depth - 1, same), depth)
        if form == 9:
            right = self.real(depth - 1, same)
            kind = common_kind(left, right)
            code = f"{self.pick('min', 'max')}({left.code}, {right.code})"
            return self.either(code, converted(left, kind), converted(right, kind))
        if form == 10:
            right = self.real(depth - 1, same)
            size = float_operation("+", replace(right, code=f"abs({right.code})"), literal(1))
            return float_operation("/", left, size)
        right = self.pick(
            lambda: literal(self.pick(0.5, 2, -1.25, 0.1, 3, 0.7)),
            lambda: self.bounded(self.integer(depth - 1), 9),
            *[lambda: self.real(depth - 1, same)] * 3,
        )()
        operands = (left, right) if self.chance(0.7) else (right, left)
        return float_operation(self.pick(*"+-**"), *operands)

    def condition(self, depth):
        if self.nonfinite and self.indices and self.chance(0.3):
            return self.nonfinite.condition(depth)
        relation = self.pick("<", "<=", ">", ">=", "==", "!=")
        form = self.random.randrange(12 if depth > 0 else 6)
        if form < 2:
            right = self.pick(literal(0), literal(0.5), self.real(depth - 1, same=True))
            return (
                f"{self.real(depth, same=True).code} {self.pick('<', '>', relation)} {right.code}"
            )
        if form < 4:
            return f"{self.integer(depth).code} % {self.pick(2, 3, 5)} {relation} 1"
        if form == 4:
            return f"{self.integer(depth).code} {relation} {self.integer(depth - 1).code}"
        if form == 5:
            value = self.integer(depth).code
            return self.pick(f"-3 < {value} <= 9", f"{value} % 5 in (1, 2)", f"({value} & 2) != 0")
        if form == 6:
            return f"not ({self.condition(depth - 1)})"
        if form < 9 and self.indices:
            return self.guarded()
        return f"({self.condition(depth - 1)} {self.pick('and', 'or')} {self.condition(depth - 1)})"

    def guarded(self):
        """An access that is out of range wherever its guard fails."""
        extent = max(1, self.data.end[0] - self.random.randint(0, 3))
        name, _ = self.data.array("g", self.pick(*ELEMENTS), (extent,), exact=True)
        return self.pick(
            f"(0 <= i + 1 < len({name}) and {name}[i + 1] > 0)",
            f"(i < 0 or i >= {name}.shape[0] or {name}[i] > 1)",
        )

    def suiting(self, place, depth):
        """A value that may be stored in `place`, leaving aside the room that it has."""
        if place.kind in FLOATS:
            return self.real(depth, same=not place.capacity.error)
        return self.real(depth, same=True) if self.chance(0.1) else self.integer(depth)

    def shrunk(self, value, place):
        """`value`, then smaller or coarser versions of it."""
        yield value
        if place.capacity.grain is None:
            yield from (float_operation("*", value, literal(2.0**-n)) for n in (2, 5, 8))
        else:
            whole = Value(f"math.floor({value.code} * 4)", int)
            yield float_operation("*", self.bounded(whole, 40), literal(0.25))

    def fitting(self, place, depth, times=None):
        """A value to assign to `place`, or to add to it up to `times` times if it has room."""
        if place.kind not in FLOATS:
            return self.suiting(place, depth)
        for attempt in range(4):
            for value in self.shrunk(self.suiting(place, depth - attempt), place):
                if place.assign(value) if times is None else place.add(value, times):
                    return value
        return literal(0.5) if times is None else None
