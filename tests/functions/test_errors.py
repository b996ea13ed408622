"""What a whole function raises while it runs, and what it is refused for."""

from traceback import format_exception_only

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk
from functions.plain import agrees, line_of, noise, reported_line


def fails(kind, function, text, *arguments):
    """The call must raise `kind` and show the line that holds `text`."""
    with pytest.raises(kind) as caught:
        function(*arguments)
    number = line_of(function.py_func, text)
    if pk.get_default_space() is pk.Debug:
        assert number in [entry.lineno + 1 for entry in caught.traceback]
    else:
        assert f"test_errors.py:{number}:" in "".join(format_exception_only(caught.value))
    return str(caught.value)


def test_shapes_that_do_not_match(sizes):
    @pk.jit
    def combine(a, b, out, rows):
        total = a + b
        out[:] = total
        return out.reshape(rows, -1)

    for n in sizes:
        a, longer = np.ones(n), np.ones(n + 1)
        message = fails(ValueError, combine, "a + b", a, longer, a.copy(), 1)
        assert str(n) in message and str(n + 1) in message
        fails(ValueError, combine, "out[:]", a, a, longer, 1)
        assert (longer == 1).all()
        fails(ValueError, combine, "reshape", a, a, a.copy(), 2)
        agrees(combine, a, a, a.copy(), 1)


def test_numpys_own_errors(compiled_and_debug):
    @pk.jit
    def solve(a, b):
        product = a @ b
        return np.linalg.solve(a, product)

    fails(ValueError, solve, "a @ b", np.eye(5), np.ones(6))
    fails(np.linalg.LinAlgError, solve, "linalg", np.ones((5, 5)), np.ones(5))


@pytest.mark.oclgrind
def test_indices_and_divisors_are_checked(sizes):
    @pk.jit
    def gather(x, at, first):
        out = np.full(len(at), x[first])
        for i in pk.prange(len(at)):
            out[i] += x[at[i]]
        return out // at

    for n in sizes:
        x, at = np.arange(n + 1), np.arange(1, n + 1)
        fails(IndexError, gather, "x[first]", x, at, n + 1)
        assert f"index {n + 1}" in fails(IndexError, gather, "x[at[i]]", x, at + 1, 0)
        fails(ZeroDivisionError, gather, "//", x, at - 1, 0)
        agrees(gather, x, at, -1)


def test_stores_before_an_exception_stay(sizes):
    @pk.jit
    def guarded(x, limit):
        x += 1
        x[0] = 5
        if limit < 0:
            raise ValueError(f"the limit is {limit}")
        x[:] = 0

    for n in sizes:
        x = np.zeros(n)
        assert "the limit is -3" in fails(ValueError, guarded, "raise", x, -3)
        assert_array_equal(x, [5] + [1] * (n - 1))


def test_sizes_that_cannot_be_allocated(compiled_and_debug):
    @pk.jit
    def square(n):
        return np.zeros((n, n))

    fails(ValueError, square, "zeros", -1)
    fails(MemoryError, square, "zeros", 2**28)
    fails((MemoryError, ValueError), square, "zeros", 2**32)
    agrees(square, 5)


def test_output_keeps_its_order(capsys, compiled_and_debug):
    @pk.jit
    def report(x):
        print("length", len(x))
        for i in pk.prange(2):
            print(i)
        print(f"sum {x.sum():.1f}")

    report(np.ones(6))
    assert capsys.readouterr().out == "length 6\n0\n1\nsum 6.0\n"


def dictionary(n):
    seen = {}  # here
    seen[n] = 1


def dictionary_call(n):
    return len(dict(a=n))  # here  # noqa: C408


def a_set(n):
    return len({n, 1})  # here


def set_call(n):
    return len(set(range(n)))  # here


def recursion(n):
    return 1 if n < 2 else n * recursion(n - 1)  # here


def generator(n):
    yield n  # here


def random_numbers(n):
    return np.random.rand(n)  # here


def random_generator(n):
    return np.random.default_rng(n).random()  # here


def exception_handler(n):
    try:  # here
        return 1 // n
    except ZeroDivisionError:
        return 0


def two_ranks(n):
    a = np.zeros(n) if n > 2 else np.zeros((n, n))  # here
    return a


@pytest.mark.once
@pytest.mark.parametrize(
    "body",
    [
        *(dictionary, dictionary_call, a_set, set_call, recursion, generator),
        *(random_numbers, random_generator, exception_handler, two_ranks),
    ],
)
def test_a_refusal_shows_its_line_and_a_remedy(body):
    with pytest.raises(pk.TranslationError, match="help: ") as caught:
        pk.jit(body)(5)
    assert "# here" in reported_line(caught.value)


@pytest.mark.once
def test_nothing_runs_if_any_line_is_refused():
    @pk.jit
    def late(x):
        x[:] = 0
        return {1: x}

    x = noise(5)
    with pytest.raises(pk.TranslationError):
        late(x)
    assert_array_equal(x, noise(5))


@pytest.mark.once
@pytest.mark.parametrize("argument", [{"a": 1}, {1}, np.array(["a"]), np.array([None])], ids=str)
def test_an_argument_of_another_kind_is_named(argument):
    with pytest.raises(TypeError, match="`table`"):
        pk.jit(lambda table: len(table))(argument)


@pytest.mark.parametrize("n", [256, -1])
def test_an_int_must_fit_the_array_beside_it(n):
    scaled, a = pk.jit(lambda a, n: a * n), np.array([1, 200, 7, 8, 9], np.uint8)
    np.testing.assert_array_equal(scaled(a, 255), a * 255)
    for function in (scaled, scaled.py_func):
        with pytest.raises(OverflowError, match=f"{n} .*out of bounds for uint8"):
            function(a, n)


def test_numbas_options_are_explained():
    with pytest.raises(TypeError, match="no option `parallel`; leave it out"):
        pk.jit(parallel=True)
    with pytest.raises(TypeError, match="no signature"):
        pk.jit("f8(f8)")
