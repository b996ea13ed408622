"""Expressions of a wanted shape, whose elements are small whole numbers."""

import math
from dataclasses import replace

import numpy as np

from .scope import BOOL, DTYPES, F64, I64, Array
from .views import Views


class Expressions(Views):
    def choose(self, forms, *arguments):
        """What one of the forms gives, which come with their weights. One may decline with None."""
        while True:
            [form] = self.random.choices([*forms], [*forms.values()])
            if (result := form(*arguments)) is not None:
                return result

    def array(self, scope, shape, depth):
        if depth <= 0:
            return self.leaf(scope, shape)
        forms = {
            self.arithmetic: 12,
            self.with_number: 6,
            self.unary: 3,
            self.selection: 2,
            self.reduction: 3,
            self.gather: 2,
            self.part: 2,
            self.rearranged: 3,
            self.product: 1,
        }
        return self.choose(forms, scope, shape, depth - 1)

    def typed(self, scope, shape, dtype, depth, casting="no"):
        array = self.array(scope, shape, depth)
        if np.can_cast(array.dtype, dtype, casting):
            return array
        text = f"{array.text}.astype(np.{dtype})" if shape else f"np.{dtype}({array.text})"
        return Array(text, shape, dtype)

    def leaf(self, scope, shape):
        if not self.chance(0.08) and (view := self.find(scope, shape)):
            return view
        for array in self.random.sample(scope.arrays, len(scope.arrays)):
            if reshaped := self.reshaped(scope, array, shape):
                return reshaped
        if not shape:
            return Array(f"np.int64({self.pick('k', 2)})", shape, I64)
        text = f"(np.arange({self.length(scope, math.prod(shape))}) % 5)"
        if len(shape) > 1:
            text += f".reshape({self.shape_text(scope, shape)})"
        return Array(text, shape, I64)

    def number(self, scope):
        """A small Python number and its type."""
        if scope.numbers and self.chance(0.3):
            name, kind = self.pick(*scope.numbers.items())
            return f"({name} % 5)", kind
        if scope.counters and self.chance(0.3):
            return f"({self.pick(*scope.counters)} % 3)", int
        return self.pick(("2", int), ("3", int), ("k", int), ("1", int), ("2.0", float))

    def stretched(self, scope, shape, depth):
        """An operand that broadcasts to a shape."""
        if not shape or self.chance(0.65):
            return self.array(scope, shape, depth)
        if len(shape) > 1 and self.chance(0.4):
            axis = self.random.randrange(len(shape))
            array = self.array(scope, shape[:axis] + shape[axis + 1 :], depth)
            return replace(array, text=f"{array.text}[{':, ' * axis}None]")
        own = shape[self.random.randrange(len(shape) + 1) :]
        return self.array(scope, tuple(self.pick(length, length, 1) for length in own), depth)

    def operands(self, scope, shape, depth):
        pair = [self.array(scope, shape, depth), self.stretched(scope, shape, depth - 1)]
        self.random.shuffle(pair)
        return pair

    def mask(self, scope, shape, depth=0):
        array = self.array(scope, shape, depth).text
        test = self.pick("> 0", "< 2", "% 2 == 0", "!= 1", ">= k", "> 1000")
        if self.chance(0.2):
            other = self.leaf(scope, shape).text
            test = self.pick(f"< {other}", f"{test}) {self.pick('&', '|')} ({other} < 3")
        return Array(f"(({array} {test}))", shape, BOOL)

    def condition(self, scope):
        if self.chance(0.4):
            return self.pick("flag", "not flag", "k > 1", f"{self.number(scope)[0]} == 1")
        if self.chance(0.5):
            return self.mask(scope, ()).text
        return self.mask(scope, self.any_shape(scope)).text + self.pick(".any()", ".all()")

    def positions(self, scope, shape, length):
        """An index array for an axis that is not empty."""
        array = self.typed(scope, shape, I64, 0).text
        return f"{array} % ({self.length(scope, length)}){self.pick('', '', ' - 1')}"

    def arithmetic(self, scope, shape, depth):
        a, b = self.operands(scope, shape, depth)
        form = self.pick(
            *["({} + {})", "({} - {})"] * 3, "({} * {})", "np.minimum({}, {})", "np.maximum({}, {})"
        )
        return Array(form.format(a.text, b.text), shape, np.result_type(a.dtype, b.dtype))

    def with_number(self, scope, shape, depth):
        array, (number, kind) = self.array(scope, shape, depth), self.number(scope)
        form = self.pick("({0} + {1})", "({1} - {0})", "({1} * {0})", "({0} % ({1} + 2))")
        text, dtype = form.format(array.text, number), np.result_type(array.dtype, kind(1))
        # Beside a single int32, an `int` keeps 64 bits, as the manual says.
        return Array(text if shape else f"np.{dtype}({text})", shape, dtype)

    def unary(self, scope, shape, depth):
        if self.chance(0.2):
            return self.typed(scope, shape, self.pick(*DTYPES), depth)
        array = self.array(scope, shape, depth)
        form = self.pick("(-{})", "np.abs({})", "({} // 2)", "np.sign({})", "(({} % 4) ** 2)")
        return Array(form.format(array.text), shape, array.dtype)

    def selection(self, scope, shape, depth):
        if not shape:
            return None
        a, b = self.operands(scope, shape, depth)
        text = f"np.where({self.mask(scope, shape).text}, {a.text}, {b.text})"
        return Array(text, shape, np.result_type(a.dtype, b.dtype))

    def reduction(self, scope, shape, depth):
        if not shape and self.chance(0.7):
            whole, options = self.any_shape(scope), ""
        elif len(shape) == 1 and self.chance(0.15):
            whole, options = (2, *shape, self.pick(*self.any_shape(scope))), "axis=(0, 2)"
        elif 1 in shape and self.chance(0.6):
            axis = shape.index(1)
            whole = (*shape[:axis], self.pick(*self.any_shape(scope)), *shape[axis + 1 :])
            options = f"axis={axis}, keepdims=True"
        else:
            axis = self.random.randrange(len(shape) + 1)
            whole = (*shape[:axis], self.pick(*self.any_shape(scope)), *shape[axis:])
            options = f"axis={self.pick(axis, axis, axis - len(whole))}"
        if len(whole) > 3 or not scope.affords(whole):
            return None
        if self.chance(0.15):
            return Array(f"({self.mask(scope, whole, depth).text}.sum({options}) % 7)", shape, I64)
        array = self.array(scope, whole, depth)
        name = self.pick(
            "sum", "sum", "sum", "max", "min", *["argmax", "argmin"] * ("(" not in options)
        )
        is_wide = name.startswith("arg") or (name == "sum" and array.dtype.kind == "i")
        text = f"{array.text}.{name}({options})"
        is_large = name not in ("max", "min") and math.prod(whole) > 8 * math.prod(shape)
        return Array(f"({text} % 11)" if is_large else text, shape, I64 if is_wide else array.dtype)

    def gather(self, scope, shape, depth):
        length = self.pick(*self.any_shape(scope))
        if not shape or length == 0:
            return None
        axis = self.random.randrange(len(shape))
        if self.chance(0.15) and 0 not in (whole := self.any_shape(scope)):
            index = ", ".join(self.positions(scope, shape, length) for length in whole)
        elif self.chance(0.5):
            whole, index = (length,), self.positions(scope, shape, length)
        else:
            whole = (*shape[:axis], length, *shape[axis + 1 :])
            index = ":, " * axis + self.positions(scope, (shape[axis],), length)
        if not scope.affords(whole):
            return None
        array = self.array(scope, whole, depth - 1)
        return Array(f"{array.text}[{index}]", shape, array.dtype)

    def part(self, scope, shape, depth):
        """A slice, a row or a transpose of an expression."""
        whole = tuple(length + self.pick(0, 0, 1) for length in shape)
        if not shape or (len(shape) < 3 and self.chance(0.3)):
            whole = (self.pick(*self.any_shape(scope)), *whole)
        if not scope.affords(whole):
            return None
        view = self.view(scope, self.array(scope, whole, depth), shape)
        return view and Array(view.text, shape, view.dtype)

    def rearranged(self, scope, shape, depth):
        if not shape:
            return None
        axis = self.random.randrange(len(shape))

        def along(length):
            return self.array(scope, (*shape[:axis], length, *shape[axis + 1 :]), depth)

        if self.chance(0.15) and shape[axis] > 1:
            first = self.pick(1, shape[axis] // 2)
            a, b = along(first), along(shape[axis] - first)
            text = f"np.concatenate(({a.text}, {b.text}), axis={axis})"
            return Array(text, shape, np.result_type(a.dtype, b.dtype))
        if self.chance(0.1):
            array = along(shape[axis] + 1)
            return Array(f"np.diff({array.text}, axis={axis})", shape, array.dtype)
        if self.chance(0.2):
            array = self.array(scope, shape[::-1], depth)
            text = self.pick(".T", f".reshape({self.shape_text(scope, shape)})")
            return Array(array.text + text, shape, array.dtype)
        array = along(shape[axis])
        if self.chance(0.15):
            dtype = I64 if array.dtype.kind == "i" else array.dtype
            return Array(f"({array.text}.cumsum(axis={axis}) % 9)", shape, dtype)
        form = self.pick("{}.copy()", "np.roll({}, k, {})", "np.flip({}, {})", "np.sort({}, {})")
        return Array(form.format(array.text, axis), shape, array.dtype)

    def product(self, scope, shape, depth):
        inner = self.pick(*self.any_shape(scope))
        if len(shape) > 2 or not scope.affords((*shape, inner)):
            return None
        a = self.typed(scope, (*shape[:1], inner), F64, depth - 1, "safe")
        b = self.typed(scope, (inner, *shape[1:]), F64, 0)
        return Array(f"(({a.text} @ {b.text}) % 7)", shape, F64)
