"""Loops, branches and calls, and whole functions with their arguments."""

import math
import random
from dataclasses import dataclass, replace

from .scope import DTYPES, Array, Scope
from .statements import Statements

PREAMBLE = ["import numpy as np", "", "import granum as pk", ""]


@dataclass(frozen=True)
class Case:
    seed: int
    #: A module that defines the function `main`.
    source: str
    #: Assigns the arguments. `data(shape, dtype)` gives a new array.
    setup: str


def indented(lines):
    return [f"    {line}" for line in lines]


class Functions(Statements):
    def __init__(self, random):
        super().__init__(random)
        self.helpers = []
        #: Gives the text of an early `return` for a scope, where one is allowed.
        self.early_result = None

    def block(self, scope, count):
        may_nest, is_inner = scope.depth < 2, scope.depth > 0
        forms = {
            self.allocation: 2,
            self.named_expression: 6,
            self.named_view: 3,
            self.named_number: 2,
            self.short_array: 0.5,
            self.update_of_number: 3 * is_inner,
            self.store: 6,
            self.overlapping_store: 3,
            self.update_in_place: 3,
            self.masked_store: 1.5,
            self.named_mask: 1,
            self.scatter: 1,
            self.compaction: 1,
            self.rebinding: 7 if is_inner else 1,
            self.mistake: 0.5 * (not scope.is_parallel),
            self.branch: 3 * may_nest,
            self.loop: 4 * may_nest,
            self.element_loop: 4 * may_nest,
            self.row_loop: 3 * may_nest,
            self.parallel_reduction: 2 * may_nest,
            self.array_reduction: 1 * may_nest,
            self.launch: 1 * (not scope.is_parallel),
            self.loop_over_rows: 1 * may_nest,
            self.list_of_arrays: 1 * (may_nest and not scope.is_parallel),
            self.time_steps: 1 * may_nest,
            self.resizing_loop: 1 * may_nest,
            self.growing_list: 1.5 * may_nest,
            self.call: 2 * may_nest,
            self.jump: 1.5 * (not scope.is_parallel),
        }
        return [line for _ in range(count) for line in self.choose(forms, scope)]

    def body(self, scope):
        return indented(self.block(scope, self.pick(1, 2, 2, 3)))

    def branch(self, scope):
        lines = [f"if {self.condition(scope)}:", *self.body(scope.inner())]
        return [*lines, "else:", *self.body(scope.inner())] if self.chance(0.4) else lines

    def jump(self, scope):
        if not self.early_result:
            return None
        return [f"if {self.condition(scope)}:", f"    return {self.early_result(scope)}"]

    def loop(self, scope):
        counter, stop = self.name("j"), self.pick("2", "3", "k", "k + 1")
        if not scope.affords_loop(40):
            return None
        inner = scope.inner(4, **{counter: 4})
        body = self.body(inner)
        if self.chance(0.25):
            jump = [f"if {self.condition(inner)}:", f"    {self.pick('break', 'continue')}"]
            body += indented(jump) + self.body(inner)
        if self.chance(0.2):
            return [
                f"{counter} = -1",
                f"while {counter} + 1 < {stop}:",
                f"    {counter} += 1",
                *body,
            ]
        return [f"for {counter} in range({stop}):", *body]

    def header(self, scope, counter, length, is_parallel=True):
        stop = self.length(scope, length)
        bounds = self.pick(*[stop] * 6, f"1, {stop}", f"0, {stop}, 2", f"{stop} - 1, -1, -1")
        return f"for {counter} in {'pk.prange' if is_parallel else 'range'}({bounds}):"

    def output(self, scope, rank):
        """Lines that name an array for a `prange` to write, the array, and whether it is old."""
        if self.chance(0.4) and (place := self.place(scope, rank)):
            return self.declare(scope, place), scope.arrays[-1], True
        lines = self.declare(scope, self.allocated(scope, self.any_shape(scope)[:rank]))
        return lines, scope.arrays[-1], False

    def element_loop(self, scope):
        """Up to three nested loops that store one element."""
        if not scope.affords_loop(20):
            return None
        lines, out, is_old = self.output(scope, None)
        if not scope.affords_loop(out.size):
            return lines
        counters = {self.name("i"): length for length in out.shape}
        is_parallel = self.chance(0.8)
        if is_parallel:
            inner = scope.parallel(out.size, is_old, **counters)
            inner.arrays = [array for array in inner.arrays if array.text != out.text]
        else:
            inner = scope.inner(out.size, **counters)
        body = self.store_to(inner, f"{out.text}[{', '.join(counters)}]", (), out.dtype)
        if self.chance(0.3):
            body = [f"if {self.mask(inner, ()).text}:", *indented(body)]
        for counter, length in reversed(counters.items()):
            header = self.header(scope, counter, length, is_parallel and self.chance(0.85))
            body = [header, *indented(body)]
        return lines + body

    def row_loop(self, scope):
        """A `prange` whose trips work on whole rows, with arrays of their own."""
        if not scope.affords_loop(20):
            return None
        lines, out, is_old = self.output(scope, None)
        counter, length = self.name("i"), out.shape[0]
        if not scope.affords_loop(4 * length):
            return lines
        inner = scope.parallel(length, is_old, **{counter: length})
        inner.arrays = [array for array in inner.arrays if array.text != out.text]
        row, body = f"{out.text}[{counter}]", []
        if len(out.shape) > 1:
            body += self.declare(inner, replace(out, text=row, shape=out.shape[1:]))
        body += self.block(inner, self.pick(1, 2, 3))
        body += self.store_to(inner, row, out.shape[1:], out.dtype)
        return [*lines, self.header(scope, counter, length), *indented(body)]

    def parallel_reduction(self, scope):
        shape = self.any_shape(scope)[: self.pick(1, 2)]
        if not scope.affords_loop(math.prod(shape)):
            return None
        counters = {self.name("i"): length for length in shape}
        inner = scope.parallel(math.prod(shape), False, **counters)
        lines, body = [], []
        if inner.affords_loop(8) and self.chance(0.4):
            body += self.block(inner, 1)
        for _ in range(self.pick(1, 1, 2, 3)):
            kind = self.pick(int, float)
            lines += self.declare_number(scope, self.pick("0", "k", "-2"), kind)
            total = [*scope.numbers][-1]
            value = f"{kind.__name__}({self.array(inner, (), self.depth() - 1).text})"
            form = self.pick(
                *("{0} += {1}", "{0} += {1}", "{0} -= {1}", "{0} *= 1 - {1} % 2 * 2"),
                *("{0} = max({0}, {1})", "{0} = min({1}, {0})"),
            )
            update = [form.format(total, value)]
            is_guarded = self.chance(0.25)
            body += (
                [f"if {self.mask(inner, ()).text}:", *indented(update)] if is_guarded else update
            )
        for counter, length in reversed(counters.items()):
            body = [self.header(scope, counter, length), *indented(body)]
        return lines + body

    def array_reduction(self, scope):
        """All the trips of a `prange` add to one array."""
        length, counter = self.any_shape(scope)[0], self.name("i")
        if not scope.affords_loop(4 * length):
            return None
        inner = scope.parallel(length, False, **{counter: length})
        total = self.allocated(scope, self.any_shape(inner))
        value = self.typed(inner, total.shape, total.dtype, self.pick(0, 1), "same_kind").text
        lines = [*self.declare(scope, total), self.header(scope, counter, length)]
        return [*lines, f"    {scope.arrays[-1].text} {self.pick('+=', '-=')} {value}"]

    def launch(self, scope):
        """Of a new workunit."""
        source, name = self.array(scope, self.any_shape(scope), self.pick(0, 1)), self.name("work")
        length = source.shape[0]
        if not scope.affords_loop(length):
            return None
        inner = Scope([Array("q", source.shape, source.dtype)], lengths={"len(q)": length})
        inner.trips = scope.trips
        value = self.array(inner.parallel(length, False, i=length), (), self.depth()).text
        stop = self.length(scope, length)
        lines = self.declare(scope, self.allocated(scope, (length,)))
        if len(source.shape) == 1 and self.chance(0.5):
            # The launch changes what its other argument was computed from.
            source = replace(source, text=f"{source.text} + {scope.arrays[-1].text}[::-1]")
        self.helpers += [
            "@pk.workunit",
            f"def {name}(i, p, q, k):",
            f"    p[i] += int({value})",
            "",
        ]
        bounds = self.pick(stop, f"1 : {stop}")
        return [*lines, f"{name}[{bounds}]({scope.arrays[-1].text}, {source.text}, k)"]

    def loop_over_rows(self, scope):
        place, row = self.place(scope), self.name("row")
        if not place or len(place.shape) < 2 or not scope.affords_loop(8 * place.shape[0]):
            return None
        inner = scope.inner(place.shape[0])
        inner.arrays.append(replace(place, text=row, shape=place.shape[1:]))
        return [f"for {row} in {place.text}:", *self.body(inner)]

    def list_of_arrays(self, scope):
        """Its items are new arrays and views, and statements that follow may change either."""
        if not scope.affords_loop(40):
            return None
        name, counter, inner = self.name("arrays"), self.name("j"), scope.inner(4)
        first = self.fresh(scope, self.any_shape(inner))

        def is_alike(array):
            return array.is_writable and array.dtype == first.dtype

        view = self.chance(0.4) and self.find(inner, first.shape, is_alike)
        item = view or self.fresh(inner, first.shape, first.dtype)
        lines = [f"{name} = [{first.text}]", f"for {counter} in range(k):"]
        lines += [f"    {name}.append({item.text})", *indented(self.block(inner, 1))]
        return lines + self.declare(scope, replace(first, text=f"{name}[{self.pick(1, -2)}]"))

    def time_steps(self, scope):
        """Two arrays that take turns as the source of a stencil."""
        shape, step, i = self.any_shape(scope)[:2], self.name("j"), self.name("i")
        if not scope.affords_loop(4 * shape[0]):
            return None
        lines = self.declare(scope, self.fresh(scope, shape))
        old = scope.arrays[-1]
        lines += self.declare(scope, replace(old, text=f"{old.text}.copy()"))
        old, new = old.text, scope.arrays[-1].text
        sweep = self.pick(
            [f"{new}[1:-1] = {old}[:-2] - {old}[2:]"],
            [f"{new} = {old} - {new}[::-1]"],
            [
                f"for {i} in pk.prange(1, len({old}) - 1):",
                f"    {new}[{i}] = {old}[{i} - 1] - {old}[{i} + 1]",
            ],
        )
        swap = f"{old}, {new} = {new}, {old}"
        return [*lines, f"for {step} in range(k + 1):", *indented([*sweep, swap])]

    def resizing_loop(self, scope):
        if not scope.affords_loop(40):
            return None
        name, step = self.name("v"), self.name("j")
        first = self.array(scope, self.any_shape(scope)[-1:], self.pick(0, 1)).text
        resized = self.pick(
            *("{0}[1:]", "{0}[::-2]", "{0}[1:] - {0}[:-1]", "{0}[{0} != {1}]"),
            "np.concatenate(({0}[:2] + 1, {0}))",
        )
        loop = [f"for {step} in range(k):", f"    {name} = {resized.format(name, step)}"]
        return [f"{name} = {first}", *loop, *self.checksum(scope, name)]

    def growing_list(self, scope):
        name, counter, length = self.name("items"), self.name("i"), self.any_shape(scope)[0]
        if not scope.affords_loop(length):
            return None
        inner, kind = scope.inner(length, **{counter: length}), self.pick("int", "float")
        item = f"{kind}({self.array(inner, (), self.pick(0, 1)).text})"
        test = self.mask(inner, ()).text
        if self.chance(0.25):
            stop = self.length(scope, length)
            lines = [f"{name} = [{item} for {counter} in range({stop}) if {test}]"]
        else:
            body = [f"if {test}:", f"    {name}.append({item})"]
            if self.chance(0.3):
                change = self.pick("{0}.pop()", "{0}[-1] += {0}[0]", "{0} = {0}[-2:]")
                body += [f"elif len({name}) > 1:", f"    {change.format(name)}"]
            first = self.pick("", "", f"{kind}(k)")
            lines = [f"{name} = [{first}]", self.header(scope, counter, length, False)]
            lines += indented(body)
        return [*lines, *self.checksum(scope, f"np.array({name})")]

    def call(self, scope):
        """Of a new function, which may change its first argument and may return either."""
        if not (place := self.place(scope)):
            return None
        name, other = self.name("helper"), self.array(scope, self.any_shape(scope), self.pick(0, 1))
        inner = replace(scope.inner(), numbers={}, assignable={"p"}, counters={})
        inner.arrays = [
            Array("p", place.shape, place.dtype, True),
            Array("q", other.shape, other.dtype),
        ]
        inner.lengths = {"len(q)": other.shape[0], "p.shape[-1]": place.shape[-1]}

        def result(scope):
            return self.typed(scope, place.shape, place.dtype, self.pick(0, 0, 1, 2)).text

        outer, self.early_result = self.early_result, result
        body = [*self.body(inner), f"    return {result(inner)}"]
        self.early_result = outer
        self.helpers += [*["@pk.jit"] * self.chance(0.7), f"def {name}(p, q, k, flag):", *body, ""]
        # The left operand is evaluated before the call changes what it read.
        before = self.arithmetic(scope, place.shape, 0)
        call = f"{name}({place.text}, {other.text}, k, flag)"
        if self.chance(0.3):
            return [call]
        dtype = (before.dtype.type(0) + place.dtype.type(0)).dtype
        return self.declare(scope, Array(f"{before.text} + {call}", place.shape, dtype, True))

    def arguments(self, scope):
        """The lines that make the arguments."""
        small = self.pick(1, 2, 3, 4, 5, 7, 8, 9, 17, 33), self.pick(1, 2, 3, 3, 4, 5, 8, 16, 21)
        large = self.pick((331, 400), (384, 384), (120_001, 2), (35_000, 3), (5, 25_000))
        n, m = large if self.chance(0.35) else small
        scope.lengths = {"n": n, "m": m, "n * m": n * m}
        lines = [f"n, m = {n}, {m}"]
        shapes = [(n, m), (n, m), (n,), (m,), (n * m,), (m, n), (n, 1), (1, m), (2, n, m)]
        usual = self.pick(*DTYPES)
        for name in "abcd":
            shape = (n, m) if name == "a" else self.pick(*shapes)
            if alias := self.chance(0.25) and self.find(Scope(scope.arrays), shape):
                array = alias
            else:
                dtype, is_constant = self.pick(usual, usual, *DTYPES[::2]), self.chance(0.25)
                wider = tuple(2 * length for length in shape)
                forms = [f"data({shape}, '{dtype}')"] * 4 + [f"data({shape[::-1]}, '{dtype}').T"]
                text = self.pick(*forms, f"data({wider}, '{dtype}')[{'::2, ' * len(shape)}]")
                array = Array(text, shape, dtype, not is_constant, is_constant, self.chance(0.5))
            lines.append(f"{name} = {array.text}")
            scope.arrays.append(replace(array, text=name))
            if array.is_writable and not array.has_known_strides:
                scope.assignable.add(name)
            if self.chance(0.5):
                scope.lengths[f"len({name})"] = shape[0]
        return lines

    def main(self, scope):
        first = self.pick(*scope.arrays)
        has_early_returns = self.chance(0.25)

        def result(scope):
            # Only a view of a variable, or a new array, is sure to alias as it does in NumPy.
            view = self.find(scope, first.shape, lambda array: array.dtype == first.dtype)
            array = (
                view if view and self.chance(0.5) else self.fresh(scope, first.shape, first.dtype)
            )
            return f"{array.text}, float({' + '.join([*scope.numbers, 'k'])})"

        self.early_result = result if has_early_returns else None
        body = self.block(scope, self.pick(2, 3, 4, 5, 6))
        if has_early_returns:
            return [*body, f"return {result(scope)}"]
        # An array that is only summed may never get memory.
        forms = ("{0}", "{0}", "{0}.sum()", "({0} + 1)")
        results = [self.pick(*forms).format(array.text) for array in scope.arrays[4:]]
        results += [array.text for array in scope.arrays[:4] if self.chance(0.25)]
        return [*body, f"return {', '.join([*results, *scope.numbers]) or 'k'}"]


def generate(seed):
    writer, scope = Functions(random.Random(seed)), Scope()
    setup = writer.arguments(scope)
    main = ["@pk.jit", "def main(a, b, c, d, n, m, k, flag):", *indented(writer.main(scope))]
    return Case(seed, "\n".join([*PREAMBLE, *writer.helpers, *main, ""]), "\n".join(setup))
