"""Nonlinear functions with loops of every form, whose numbers stay near 1.

`a`, `b` and `c` are arrays of length `n`, `d` has `n` rows of `m`, and `k` is a float.
"""

import random
from dataclasses import dataclass, field, replace

from ..random_functions.functions import PREAMBLE, Case, indented

HELPERS = """
@pk.workunit
def blend(i, source, target, weight):
    target[i] = np.sin(target[i] + weight * source[i] * source[i - 1])

def damped(x, y):
    for _ in range(5):
        if abs(x) < 0.3:
            return x * y
        x = 0.6 * np.sin(x + 0.1 * y)
    return x
"""
UNARY = ["np.sin({})", "np.tanh({})", "np.sqrt(1 + {} ** 2)", "np.exp(-abs({}))", "np.arctan({})"]
BINARY = ["({} * {})", "({} + {})", "({} - {})", "({} / (2 + np.cos({})))", "np.maximum({}, {})"]


@dataclass(frozen=True)
class Scope:
    #: The floats that can be read, and those of them that can be assigned.
    numbers: list
    variables: list
    #: The arrays whose elements can be read anywhere.
    vectors: list
    #: Counters that lie in `range(n)`.
    counters: list = field(default_factory=list)
    #: The elements that this trip of a parallel loop has to itself.
    own: list = field(default_factory=list)
    depth: int = 0
    is_parallel: bool = False
    can_jump: bool = False

    def inner(self, **changes):
        return replace(self, depth=self.depth + 1, **changes)


class Writer:
    def __init__(self, seed):
        self.random, self.count = random.Random(seed), 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def index(self, scope):
        i = self.pick(*scope.counters or ["0"])
        near = [i, i, i, f"{i} - 1", f"({i} + 1) % n", f"min({i} + 2, n - 1)", f"n - 1 - {i}"]
        return self.pick(
            *near, "1", "-1", f"{i} * {i} % n", f"int(3 * abs({self.pick(*scope.numbers)})) % n"
        )

    def element(self, scope):
        array = self.pick(*scope.vectors)
        column = self.pick("0", "-1", f"({self.index(scope)}) % m")
        return (
            f"d[{self.index(scope)}, {column}]" if array == "d" else f"{array}[{self.index(scope)}]"
        )

    def expression(self, leaf, depth):
        if depth == 0:
            return leaf()
        form = self.pick(*UNARY, *BINARY, *BINARY, "np.where({} > 0.4, {}, {})")
        operands = [
            self.expression(leaf, self.random.randrange(depth)) for _ in range(form.count("{}"))
        ]
        return form.format(*operands)

    def number(self, scope, *extra):
        def leaf():
            if self.random.random() < 0.05:
                return f"damped({self.element(scope)}, {self.pick(*scope.numbers)})"
            return self.pick(
                self.element(scope), self.pick(*scope.numbers, *scope.own, *extra, *extra)
            )

        form = self.expression(leaf, self.pick(1, 2, 2, 3))
        return f"np.sin({form})".replace("np.where", "choose")

    def vector(self, scope, parts=("",)):
        vectors = [it for it in scope.vectors if it != "d"]

        def leaf():
            whole = self.pick(*vectors, *vectors, "d[:, 0]", f"{self.pick(*vectors)}[::-1]")
            return whole + self.pick(*parts)

        return f"np.sin({self.expression(leaf, 2)} + {self.pick(*scope.numbers)})"

    def block(self, scope, count):
        forms = [self.assignment] * 3 + [self.store] * 2
        if scope.depth < 3:
            forms += [self.branch, self.for_loop, self.for_loop, self.while_loop]
        if scope.can_jump:
            forms += [self.jump]
        if scope.is_parallel:
            forms += [self.work_array]
        elif scope.depth < 2:
            forms += (
                [self.parallel_loop] * 4 + [self.stencil, self.array_statement] * 2 + [self.steps]
            )
        return [line for _ in range(count) for line in self.pick(*forms)(scope)]

    def body(self, scope):
        return indented(self.block(scope, self.pick(1, 2, 2, 3)))

    def assignment(self, scope):
        target, value = self.pick(*scope.variables), self.number(scope)
        return [
            self.pick(
                f"{target} = {value}",
                f"{target} += 0.1 * {value}",
                f"{target} *= 1 + 0.1 * {value}",
            )
        ]

    def store(self, scope):
        target = (
            self.pick(*scope.own or scope.variables) if scope.is_parallel else self.element(scope)
        )
        return [f"{target} {self.pick('=', '=', '+= 0.1 *', '*=')} {self.number(scope)}"]

    def condition(self, scope):
        by_data = f"{self.number(scope)} > {self.pick(-0.21, 0.33, 0.57)}"
        return self.pick(by_data, by_data, f"{self.pick(*scope.counters or 'm')} % 3 == 1")

    def branch(self, scope):
        lines = [f"if {self.condition(scope)}:", *self.body(scope.inner())]
        return self.pick(lines, [*lines, "else:", *self.body(scope.inner())])

    def jump(self, scope):
        jumps = ["break", "continue", "continue"] + ["return RESULT"] * (not scope.is_parallel)
        return [f"if {self.condition(scope)}:", f"    {self.pick(*jumps)}"]

    def for_loop(self, scope):
        counter, outer = self.name("j"), self.pick(*scope.counters or ["n - 1"])
        bounds = self.pick("n", "1, n", "n - 1, -1, -2", f"{outer}", f"{outer}, n", "2")
        bounds = bounds if scope.depth < 2 else self.pick("2", f"{outer} % 4", "n - 3, n")
        inner = scope.inner(counters=[*scope.counters, counter], can_jump=True)
        return [f"for {counter} in range({bounds}):", *self.body(inner)]

    def while_loop(self, scope):
        clock, body = self.name("t"), self.body(scope.inner(can_jump=True))
        advance = f"    {clock} += 0.43 + 0.2 * {self.number(scope)}"
        return [f"{clock} = 0.0", f"while {clock} < 1:", advance, *body]

    def work_array(self, scope):
        work, j = self.name("w"), self.name("j")
        fill = self.number(replace(scope, counters=[*scope.counters, j]), f"{work}[{j} - 1]")
        size = self.pick("3", f"1 + {scope.counters[0]} % 4")
        total = self.pick(
            f"{work}.sum()", f"{work}.max()", f"({work} * {work}[::-1]).prod()", f"{work}[-1]"
        )
        lines = [
            f"{work} = np.ones({size})",
            f"for {j} in range(len({work})):",
            f"    {work}[{j}] = {fill}",
        ]
        return [*lines, f"{self.pick(*scope.variables)} += 0.1 * {total}"]

    def parallel_loop(self, scope):
        i, own, (target, *others) = self.name("i"), self.name("x"), self.random.sample("abcd", 4)
        place = f"d[{i}, {self.pick(0, -1)}]" if target == "d" else f"{target}[{i}]"
        total, update = (
            self.pick(*scope.variables),
            self.pick("sum", "sum", "max", "product", "atomic", ""),
        )
        numbers = [it for it in scope.numbers if it != total or not update]
        bins = next(it for it in others if it != "d")
        others = [it for it in others if it != bins or update != "atomic"]
        inner = Scope(numbers, [own], others, [i, *scope.counters], [place], scope.depth + 1, True)
        lines = [f"{own} = {self.number(inner)}"]
        inner = replace(inner, numbers=[*numbers, own, own])
        lines += [*self.block(inner, self.pick(0, 1, 2)), *self.store(inner)]
        lines += {
            "sum": [f"{total} += {own} / n"],
            "max": [f"{total} = max({total}, {own})"],
            "product": [f"{total} *= 1 + {own} / n"],
            "atomic": [f"pk.atomic_add({bins}, {i} % 3, {own} / n)"],
        }.get(update, [])
        return [
            f"for {i} in pk.prange({self.pick('n', 'n', '1, n - 1', '0, n, 2')}):",
            *indented(lines),
        ]

    def stencil(self, scope):
        i, j, new = self.name("i"), self.name("j"), self.name("new")
        target, source, other = self.random.sample("abc", 3)
        plain = replace(scope, vectors=[other], counters=[i])
        if self.random.random() < 0.5:
            value = self.number(plain, *[f"{source}[{i} + {it}]" for it in (-1, 0, 1) * 2])
            return [
                f"for {i} in pk.prange(1, n - 1):",
                f"    {target}[{i}] {self.pick('=', '*=')} {value}",
            ]
        value = self.number(
            plain, *[f"d[{i} + {x}, {j} + {y}]" for x in (-1, 0, 1) for y in (-1, 0, 1)]
        )
        return [
            f"{new} = d.copy()",
            f"for {i} in pk.prange(1, n - 1):",
            f"    for {j} in {self.pick('range', 'pk.prange')}(1, m - 1):",
            f"        {new}[{i}, {j}] = {value}",
            self.pick(f"d = {new}", f"d[:] = {new}"),
        ]

    def array_statement(self, scope):
        (x, y), total, value = (
            self.random.sample("abc", 2),
            self.pick(*scope.variables),
            self.vector(scope),
        )
        return [
            self.pick(
                f"{x} = {value}",
                f"{x}[:] = {value}",
                f"{x}[1:-1] = {self.vector(scope, ('[2:]', '[:-2]', '[1:-1]'))}",
                f"{x}, {y} = {y}, {x}",
                f"{x} = np.sin(np.cumsum({value}) / n)",
                f"{x} = np.tanh(d @ ({value} @ d) / n)",
                f"d *= np.cos({value}[:, None] * d[0])",
                f"{total} = {value}.{self.pick('mean', 'max', 'min', 'var')}()",
                f"blend[n]({x}, {y}, {total})",
            )
        ]

    def steps(self, scope):
        """Enough trips for several checkpoints."""
        count, (x, y) = (
            self.pick("n + m", "40") if scope.depth == 0 else "3",
            self.random.sample("abc", 2),
        )
        body = self.body(replace(scope, depth=max(scope.depth, 1), can_jump=True))
        shrink = [f"{it} *= 0.5" for it in ("a", "b", "c", "d", *scope.variables)]
        return [
            f"for {self.name('step')} in range({count}):",
            *indented(shrink),
            *body,
            f"    {x}, {y} = {y}, {x}",
        ]


def generate(seed):
    writer, variables = Writer(seed), ["p", "q"]
    scope = Scope([*variables, "k"], variables, [*"abcd"])
    result = writer.pick(
        "p + q * a[1] + (b * c).sum() + d.sum()", "p * q + a @ b", "p, q, a, b, c, d"
    )
    lines = ["p, q = 0.5 * k, a[0]", *writer.block(scope, writer.pick(2, 3, 4)), "return RESULT"]
    choose = ["def choose(condition, x, y):", "    return x if condition else y"]
    main = ["@pk.jit", "def main(a, b, c, d, n, m, k, flag):", *indented(lines), ""]
    source = "\n".join([*PREAMBLE, HELPERS, *choose, "", *main]).replace("RESULT", result)
    n, m = writer.pick(4, 7, 7, 19, 70), writer.pick(3, 5, 9)
    arrays = [f"{it} = data({writer.pick('n, 0)', '2 * n, 0)[::-2]')}" for it in "abc"]
    matrix = writer.pick("data((n, m), 0)", "data((m, n), 0).T")
    return Case(seed, source, "\n".join([f"n, m, k = {n}, {m}, 0.7", *arrays, f"d = {matrix}"]))
