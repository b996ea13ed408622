"""Statements that make, change and rebind arrays. Each form gives its lines, or None."""

import itertools
from dataclasses import replace

from .expressions import Expressions
from .scope import DTYPES, F64, I32, I64, Array


class Statements(Expressions):
    def __init__(self, random):
        super().__init__(random)
        self.serial_numbers = itertools.count()

    def name(self, prefix):
        return f"{prefix}{next(self.serial_numbers)}"

    def depth(self):
        return self.pick(0, 1, 1, 1, 2, 2, 3)

    def declare(self, scope, array):
        name = self.name("t")
        scope.arrays.append(replace(array, text=name))
        if array.is_writable and not array.has_known_strides:
            scope.assignable.add(name)
        return [f"{name} = {array.text}"]

    def declare_number(self, scope, text, kind):
        name = self.name("s")
        scope.numbers[name] = kind
        scope.assignable.add(name)
        return [f"{name} = {kind.__name__}({text})"]

    def place(self, scope, rank=None):
        """A view that may be written."""
        writable = [array for array in scope.arrays if array.is_writable]
        if not writable:
            return None
        array = self.pick(*writable, writable[-1])
        return self.view(scope, array, self.any_shape(scope, array)[:rank])

    def fresh(self, scope, shape, dtype=None):
        """An expression that is sure to make a new array."""
        array = self.typed(
            scope, shape, dtype or self.pick(*DTYPES), 0, "no" if dtype else "unsafe"
        )
        if self.chance(0.15):
            return Array(f"{array.text}.copy()", shape, array.dtype, is_writable=True)
        if dtype:
            other = self.typed(scope, shape, dtype, self.depth() - 1)
        else:
            other = self.stretched(scope, shape, self.depth() - 1)
        text = f"{array.text} {self.pick('+', '-')} {other.text}"
        return Array(text, shape, (array.dtype.type(0) + other.dtype.type(0)).dtype, True)

    def allocated(self, scope, shape):
        dtype, lengths = self.pick(*DTYPES), self.shape_text(scope, shape)
        form = self.pick("np.zeros({}, np.{})", "np.ones({}, np.{})", "np.full({}, k, np.{})")
        text = form.format(lengths, dtype)
        return Array(text, shape, dtype, is_writable=True, has_known_strides=self.chance(0.5))

    def allocation(self, scope):
        return self.declare(scope, self.allocated(scope, self.any_shape(scope)))

    def named_expression(self, scope):
        if self.chance(0.6):
            return self.declare(scope, self.fresh(scope, self.any_shape(scope)))
        shape = self.any_shape(scope)
        return self.declare(scope, self.arithmetic(scope, shape, self.depth() - 1))

    def named_view(self, scope):
        view = self.find(scope, self.any_shape(scope))
        if view and view.has_known_strides and self.chance(0.4):
            shape = self.pick((view.size,), view.shape[::-1])
            lengths = self.shape_text(scope, shape)
            view = replace(view, text=f"{view.text}.reshape({lengths})", shape=shape)
        return view and self.declare(scope, view)

    def named_number(self, scope):
        value = self.reduction(scope, (), self.depth() - 1) or self.leaf(scope, ())
        return self.declare_number(scope, value.text, self.pick(int, float))

    def update_of_number(self, scope):
        names = [name for name in scope.numbers if name in scope.assignable]
        if not names:
            return None
        name, value = self.pick(*names), self.array(scope, (), self.depth())
        return [f"{name} {self.pick('+=', '-=', '=')} {scope.numbers[name].__name__}({value.text})"]

    def store_to(self, scope, target, shape, dtype):
        """`target` is a subscript, and `shape` that of the values."""
        if self.chance(0.15):
            return [f"{target} {self.pick('=', '+=', '*=')} {self.pick('k', '2', '-1')}"]
        if self.chance(0.55):
            return [f"{target} = {self.stretched(scope, shape, self.depth()).text}"]
        own = shape[self.pick(0, 0, 0, 1) :]
        value = self.typed(scope, own, dtype, self.depth() - 1, "same_kind")
        return [f"{target} {self.pick('+=', '-=')} {value.text}"]

    def store(self, scope):
        if not (place := self.place(scope, self.pick(0, None, None, None, None))):
            return None
        target = place.text if place.text.endswith("]") else f"{place.text}[:]"
        return self.store_to(scope, target, place.shape, place.dtype)

    def overlapping_store(self, scope):
        writable = [array for array in scope.arrays if array.is_writable]
        if not writable:
            return None
        array = self.pick(*writable)
        shape = self.any_shape(scope, array)
        views = [self.view(scope, array, shape) for _ in range(3)]
        if None in views:
            return None
        target, a, b = (view.text for view in views)
        target += "" if target.endswith("]") else "[...]"
        forms = (
            f"= {a}",
            f"+= {a}",
            f"= {a} - {b}",
            f"-= {a} + {b}",
            f", {a}[:] = {b} + 1, {a} * 2",
        )
        return [f"{target} {self.pick(*forms)}"]

    def update_in_place(self, scope):
        arrays = [it for it in scope.arrays if it.is_writable and scope.affords(it.shape)]
        if not arrays:
            return None
        array = self.pick(*arrays)
        value = self.typed(scope, array.shape, array.dtype, self.depth() - 1, "same_kind").text
        forms = ["{0} += {1}", "{0} -= {1}", "{0} %= 5", "np.add({0}, {1}, {0})", "{0}.fill(k)"]
        return [self.pick(*forms, "np.negative({1}, out={0})").format(array.text, value)]

    def masked_store(self, scope):
        if not (place := self.place(scope)):
            return None
        mask = self.mask(scope, place.shape[: self.pick(1, None, None)], self.pick(0, 0, 1)).text
        if self.chance(0.5):
            return [f"{place.text}[{mask}] {self.pick('=', '+=', '*=')} {self.pick('k', '-1')}"]
        name, source = self.name("mask"), self.array(scope, place.shape, self.pick(0, 0, 1))
        return [f"{name} = {mask}", f"{place.text}[{name}] = {source.text}[{name}] + 1"]

    def scatter(self, scope):
        """Indices repeat. NumPy then keeps the last value."""
        place, count = self.place(scope), self.pick(*self.any_shape(scope))
        if not place or not place.size or not scope.affords(shape := (count, *place.shape[1:])):
            return None
        target = f"{place.text}[{self.positions(scope, (count,), place.shape[0])}]"
        return self.store_to(scope, target, shape, place.dtype)

    def named_mask(self, scope):
        """A mask that is used after other statements may have changed what it came from."""
        shape, name = self.any_shape(scope), self.name("mask")
        lines = [f"{name} = {self.mask(scope, shape, self.pick(0, 1)).text}"]
        if self.chance(0.3):
            lines.append(f"{name} {self.pick('&=', '|=', '^=')} {self.mask(scope, shape).text}")
        scope.arrays.append(Array(f"{name}.astype(np.int32)", shape, I32))
        return lines

    def compaction(self, scope):
        """An array whose length depends on the data."""
        shape, name = self.any_shape(scope), self.name("kept")
        array, mask = self.array(scope, shape, self.pick(0, 1)), self.mask(scope, shape).text
        kept = self.pick(*[f"{array.text}[{mask}]"] * 3, f"np.flatnonzero({mask})")
        return [f"{name} = {kept}", *self.checksum(scope, name)]

    def checksum(self, scope, vector):
        weights = f"(np.arange(len({vector})) % 3 + 1)"
        return self.declare_number(scope, f"({vector} * {weights}).sum() + len({vector})", float)

    def rebinding(self, scope):
        arrays = [array for array in scope.arrays if array.text in scope.assignable]
        arrays = [array for array in arrays if scope.affords(array.shape)]
        if not arrays:
            return None
        array = self.pick(*arrays)

        def is_alike(other):
            return other.is_writable and other.dtype == array.dtype

        twins = [it for it in arrays if is_alike(it) and it.shape == array.shape and it != array]
        if twins and self.chance(0.6):
            twin = self.pick(*twins).text
            return [f"{array.text}, {twin} = {twin}, {array.text}"]
        view = self.chance(0.4) and self.find(scope, array.shape, is_alike)
        return [f"{array.text} = {(view or self.fresh(scope, array.shape, array.dtype)).text}"]

    def mistake(self, scope):
        """A statement that raises an exception, at least for some arguments."""
        shape = self.any_shape(scope)
        array, length = self.leaf(scope, shape).text, self.length(scope, shape[0])
        longer = self.leaf(scope, (*shape[:-1], shape[-1] + 1)).text
        index = self.typed(scope, shape[:1], I64, 0).text
        wrong = self.pick(
            f"({array} + {longer}).sum()",
            f"{array}[{length} + k - 1].sum()",
            f"{array}[{index} + {length} - 3].sum()",
            f"{array}[k + {length} - 1 :].max()",
            f"{array}.reshape(k + 2, -1).sum()",
            "np.zeros(k - 2).sum()",
            f"{array}[np.ones({length} + k, np.bool_)].sum()",
        )
        if self.chance(0.2):
            return [f"if {self.condition(scope)}:", "    raise ValueError('wrong')"]
        return self.declare_number(scope, wrong, float)

    def short_array(self, scope):
        """One that the compiler holds as separate numbers, until it needs memory."""
        items = [f"float({self.leaf(scope, ()).text})" for _ in range(self.pick(2, 3, 4))]
        return self.declare(
            scope, Array(f"np.array([{', '.join(items)}])", (len(items),), F64, True)
        )
