"""NumPy's functions in compiled code against NumPy: values, types, shapes, aliasing and errors.

One compiled function holds many cases of `numpy_cases.py`, and an argument chooses which one runs.
By default a seeded share of the cases is tried. `GRANUM_TEST_ALL_TYPES=1` tries all.
"""

import ast
import os
import re
import runpy
import warnings

import numpy as np
import pytest

import granum as pk
from functions.numpy_cases import ALWAYS_WRONG, LONG_ROWS, REFUSED, SERIAL_ONLY, TABLES
from kernels.library_cases import split

NAMES = ("a", "b", "m", "w", "t", "s", "x", "ix", "n", "k")
CASES_PER_FUNCTION = 12
EVERYTHING = bool(os.environ.get("GRANUM_TEST_ALL_TYPES"))


def operands(dtype, rows, n, k, has_nans, layout):
    """The values of the names that the cases use. They are small, and many are equal or zero."""
    random, kind = np.random.default_rng([rows, n, k]), np.dtype(dtype).kind

    def array(*shape):
        whole = random.integers(-3 if kind in "ifc" else 0, 2 if kind == "b" else 6, shape)
        values = whole.astype(dtype)
        if kind in "fc":
            values += np.where(random.random(shape) < 0.6, random.random(shape), 0)
        if kind == "c":
            values += 1j * random.integers(-1, 2, shape)
        if has_nans and kind in "fc":
            values[random.random(shape) < 0.25] = np.nan
        return laid_out(values)

    def laid_out(values):
        if layout == "strided":
            room = np.zeros([2 * length + 2 for length in values.shape], values.dtype, order="F")
            part = room[(slice(None, 1, -2),) * values.ndim]
        else:
            # NumPy gives a new empty array strides of zero, which would be one more layout.
            room = np.zeros([max(length, 1) for length in values.shape], values.dtype)
            part = room[tuple(map(slice, values.shape))]
        part[...] = values
        return part

    side = min(n, 70)
    root = random.integers(0, 2, (side, side))
    square = laid_out((root @ root.T + np.diag(np.arange(1, side + 1))).astype(dtype))
    arrays = array(n), array(n), array(rows, n), array(rows, n), array(2, rows, n), square
    indices = laid_out(random.integers(-n, max(n, 1), n + 2 if n else 0))
    return dict(zip(NAMES, (*arrays, dtype(3), indices, n, k), strict=True))


#: For each layout that is compiled apart: the rows, `n`, `k`, and whether there are NaNs.
SIZES = {
    "contiguous": [
        *((4, 7, 2, False), (5, 6, 1, True), (19, 70, 3, False)),
        *((1, 1, 0, False), (3, 0, 1, False), (0, 5, 2, False), (2, 1, 1, True)),
    ],
    "strided": [(4, 7, 2, False), (5, 6, 1, True), (19, 70, 3, False), (1, 5, 0, False)],
    "short rows": [(3, 3, 2, False), (40, 3, 1, True), (0, 3, 0, False)],
}


def cases_of(table, dtype):
    kind = np.dtype(dtype).kind
    return [case for kinds, text in table.items() if kind in kinds for case in split(text)]


def load(cases, lines, folder):
    """Runs a module that has these lines, and a function `case0`, `case1`... for each case."""
    head = ["import numpy as np", "import granum as pk"]
    for number, case in enumerate(cases):
        is_expression = isinstance(ast.parse(case).body[0], ast.Expr)
        head.append(f"def case{number}({used(case)}): {'return ' * is_expression}{case}")
    path = folder / f"cases{len(list(folder.iterdir()))}.py"
    path.write_text("\n".join(head + lines) + "\n")
    return runpy.run_path(str(path))


def used(*cases):
    nodes = [node for case in cases for node in ast.walk(ast.parse(case))]
    found = {node.id for node in nodes if isinstance(node, ast.Name)}
    return ", ".join(name for name in NAMES if name in found)


def outcome(function, *arguments):
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments)
    except pk.TranslationError:
        raise
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        return error


def assert_same(found, expected, precision):
    if isinstance(expected, Exception) or isinstance(found, Exception):
        assert isinstance(found, type(expected)), f"{found!r}, not {expected!r}"
    elif isinstance(expected, tuple | list):
        assert isinstance(found, tuple | list), f"{found!r}, not {expected!r}"
        assert len(found) == len(expected), f"{found!r}, not {expected!r}"
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, precision)
    elif expected is None:
        assert found is None
    else:
        found, expected = np.asarray(found), np.asarray(expected)
        described = [f"{it.dtype} {it.shape}" for it in (found, expected)]
        assert described[0] == described[1], ", not ".join(described)
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(found, expected)
        else:
            size = np.abs(expected[np.isfinite(expected)]).max(initial=1)
            np.testing.assert_allclose(found, expected, rtol=precision, atol=precision * size)


def aliases(result, arguments):
    """For each array in a result, the arguments with which it shares memory."""
    if isinstance(result, tuple | list):
        return [aliases(part, arguments) for part in result]
    arrays = {name: it for name, it in arguments.items() if isinstance(it, np.ndarray)}
    is_array = isinstance(result, np.ndarray)
    return [name for name, it in arrays.items() if is_array and np.shares_memory(result, it)]


def precision_of(dtype):
    return 1e-4 if dtype in (np.float32, np.complex64) else 1e-10


def whole_function_mistakes(cases, dtype, layout, folder):
    calls = [f"case{j}({used(it)}) if which == {j} else None," for j, it in enumerate(cases)]
    lines = [f"def chosen(which, {used(*cases)}):", "    return (", *calls, ")"]
    chosen = load(cases, lines, folder)["chosen"]
    functions = pk.jit(chosen), chosen
    names = used(*cases).replace(",", "").split()
    for which, case in enumerate(cases):
        has_answer = False
        for rows, n, k, has_nans in SIZES[layout]:
            seen = []
            for function in functions:
                given = operands(dtype, rows, n, k, has_nans, layout)
                given = {name: given[name] for name in names}
                result = outcome(function, which, *given.values())
                seen.append((result if isinstance(result, Exception) else result[which], given))
            (found, given), (expected, numpys) = seen
            try:
                assert_same(found, expected, precision_of(dtype))
                if not isinstance(expected, Exception):
                    has_answer = True
                    assert_same([*given.values()], [*numpys.values()], precision_of(dtype))
                    assert aliases(found, given) == aliases(expected, numpys), "other aliases"
            except AssertionError as error:
                yield f"{case} for {rows} rows, n = {n}, k = {k}: {error}"
                break
        else:
            if not has_answer and layout == "contiguous" and case not in ALWAYS_WRONG:
                yield f"{case} for any operands: NumPy has no answer"


def keep(result, out):
    """Writes out the shape and the elements of each part of a result."""
    at = 0
    for item in result if isinstance(result, (tuple, list)) else (result,):
        if np.ndim(item):
            part = np.asarray(item)
            for length in part.shape:
                out[at] = length
                at += 1
            for index in np.ndindex(part.shape):
                out[at] = part[index]
                at += 1
        elif item is not None:
            out[at] = item
            at += 1


ITERATION = """
def iteration(i, which, out, lengths, vectors, matrices, blocks, indices, x, k):
    n = int(lengths[i])
    a, b, ix = vectors[i, 0, :n], vectors[i, 1, :n], indices[i, : n + 2]
    m, w, t = matrices[i, 0, :, :n], matrices[i, 1, :, :n], blocks[i, :, :, :n]
{}

def loop(which, out, lengths, vectors, matrices, blocks, indices, x, k):
    for i in pk.prange(len(lengths)):
        iteration(i, which, out, lengths, vectors, matrices, blocks, indices, x, k)
"""


def batch(dtype, lengths, k, has_nans, room):
    """The arguments of `loop`. Each iteration has operands of its own length."""
    count, rows, most = len(lengths), 3, max(lengths)
    vectors, indices = np.zeros((count, 2, most), dtype), np.zeros((count, most + 2), int)
    matrices, blocks = np.zeros((2, count, 2, rows, most), dtype)
    for i, n in enumerate(lengths):
        own = operands(dtype, rows, n, k, has_nans, "contiguous")
        vectors[i, :, :n], indices[i, : n + 2] = (own["a"], own["b"]), own["ix"]
        matrices[i, ..., :n], blocks[i, ..., :n] = (own["m"], own["w"]), own["t"]
    out = np.zeros((count, room), complex)
    return out, np.array(lengths), vectors, matrices, blocks, indices, dtype(3), k


#: The length of each iteration's operands, `k`, and whether there are NaNs.
BATCHES = [(range(6, 25), 2, False), ((40, 7, 9), 1, True), ((5, 6), 0, False)]


def parallel_mistakes(cases, dtype, is_workunit, folder, batches=BATCHES, room=5000):
    calls = [
        f"    if which == {j}: keep(case{j}({used(it)}), out[i])" for j, it in enumerate(cases)
    ]
    lines = [f"from {__name__} import keep", ITERATION.format("\n".join(calls))]
    module = load(cases, lines, folder)
    workunit, loop = pk.workunit(module["iteration"]), module["loop"]

    def launch(which, out, *others):
        workunit[len(out)](which, out, *others)

    compiled = launch if is_workunit else pk.jit(loop)
    if not is_workunit and pk.get_default_space() is not pk.Debug:
        assert "not launched" not in pk.explain(compiled, 0, *batch(dtype, *batches[0], room))
    for which, case in enumerate(cases):
        for lengths, k, has_nans in batches:
            given, numpys = (batch(dtype, lengths, k, has_nans, room) for _ in range(2))
            found, expected = outcome(compiled, which, *given), outcome(loop, which, *numpys)
            try:
                assert_same(found or given, expected or numpys, precision_of(dtype))
            except AssertionError as error:
                yield f"{case} for lengths {lengths}, k = {k}: {error}"
                break


def groups(shares, left_out=None):
    """A test's parameters: a group of cases, and a key of `shares`, which starts with a type."""
    parameters = []
    for seed, (key, share) in enumerate(shares.items()):
        cases = [case for table in TABLES.values() for case in cases_of(table, key[0])]
        cases = [case for case in cases if not (left_out and re.search(left_out, case))]
        draws = np.random.default_rng(seed).random(len(cases))
        cases = [
            case for case, draw in zip(cases, draws, strict=True) if EVERYTHING or draw < share
        ]
        for first in range(0, len(cases), CASES_PER_FUNCTION):
            name = "-".join([key[0].__name__, *key[1:], str(first)])
            parameters.append(pytest.param(cases[first:][:CASES_PER_FUNCTION], *key, id=name))
    return parameters


def assert_none(mistakes):
    found = list(mistakes)
    assert not found, "\n".join(found)


#: The share of the cases that each type and layout tries by default.
SHARES = {
    (np.float64, "contiguous"): 0.25,
    (np.float32, "strided"): 0.03,
    (np.uint8, "short rows"): 0.03,
    (np.complex128, "contiguous"): 0.02,
    (np.bool_, "contiguous"): 0.02,
    (np.int32, "contiguous"): 0,
    (np.int64, "strided"): 0,
    (np.float64, "short rows"): 0,
}


@pytest.mark.once
@pytest.mark.parametrize(("cases", "dtype", "layout"), groups(SHARES))
def test_in_a_whole_function(cases, dtype, layout, tmp_path):
    assert_none(whole_function_mistakes(cases, dtype, layout, tmp_path))


@pytest.mark.once
@pytest.mark.parametrize(("cases", "dtype"), groups({(np.float64,): 0.03}, SERIAL_ONLY))
def test_in_a_parallel_loop(cases, dtype, tmp_path):
    assert_none(parallel_mistakes(cases, dtype, False, tmp_path))


@pytest.mark.once
@pytest.mark.parametrize(
    ("cases", "dtype"), groups({(np.float64,): 0.03, (np.int64,): 0}, SERIAL_ONLY)
)
def test_in_a_workunit(cases, dtype, tmp_path):
    assert_none(parallel_mistakes(cases, dtype, True, tmp_path))


@pytest.mark.parametrize("is_workunit", [False, True], ids=["prange", "workunit"])
def test_long_rows(is_workunit, tmp_path):
    batches = [((300, 5000, 301), 2, False), ((300,), 2, True)]
    cases = split(LONG_ROWS)
    for case in cases if EVERYTHING else cases[is_workunit::2]:
        assert_none(parallel_mistakes([case], np.float64, is_workunit, tmp_path, batches, 16_000))


@pytest.mark.once
@pytest.mark.parametrize(("case", "wanted"), REFUSED.items())
def test_a_call_that_is_not_supported_gives_one_error(case, wanted, tmp_path):
    given = operands(np.float64, 4, 7, 2, False, "contiguous")
    function = pk.jit(load([case], [], tmp_path)["case0"])
    with pytest.raises(pk.TranslationError, match=re.escape(wanted)) as caught:
        function(*(given[name] for name in used(case).split(", ")))
    assert str(caught.value).count("error[") == 1
