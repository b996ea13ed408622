"""Every built-in and prelude function against Python and NumPy, at the edges of each type.

One kernel holds all the expressions of `library_cases.py` that suit its operands. By default a few
types are tried. `GRANUM_TEST_ALL_TYPES=1` tries every type and every pair, in vector lanes too.
"""

import cmath
import functools
import itertools
import math
import operator
import os
import re
import runpy
import types
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import granum as pk
from functions import numpy_cases
from kernels import library_cases
from kernels.library_cases import EITHER_ZERO, UNSPECIFIED, split

EVERYTHING = bool(os.environ.get("GRANUM_TEST_ALL_TYPES"))
PYTHONS = [int, float, complex]
NUMPYS = [np.dtype(code).type for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split()]
# OpenCL allows an error of 16 units in the last place, and some cases take several steps.
ULPS = 64


def fma(a, b, c):
    a, b, c = map(float, (a, b, c))
    exact = all(map(math.isfinite, (a, b, c))) and Fraction(a) * Fraction(b) + Fraction(c)
    return float(exact) if exact else a * b + c


#: What the interpreter sees. Python has `math.fma` from 3.13, and no `rsqrt`.
NAMES = {
    "cmath": cmath,
    "math": types.SimpleNamespace(**{"fma": fma, **vars(math)}),
    "np": np,
    "operator": operator,
    "pk": pk,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def kind(number_type):
    return np.dtype(number_type).kind


def is_single(number_type):
    return number_type in (np.float32, np.complex64)


def edges(number_type):
    """The values at which a function is most likely to go wrong, and a few seeded ones."""
    dtype, random = np.dtype(number_type), np.random.default_rng(12)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [low, low + 1, -70000, -7, -1, 0, 1, 2, 6, 7, 25, 70000, 2**60 + 1, high - 1, high]
        seeded = random.integers(low, high, 3, dtype)
        return np.array([*(value for value in values if low <= value <= high), *seeded], dtype)
    if dtype.kind == "c":
        parts = [-math.inf, -4, -0.0, 0.0, 0.25, 1.5, math.nan]
        return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.15, 0.5, 1, 2.5, 25, 2**53, info.max, np.inf]
    sizes = np.array([*sizes, *random.lognormal(0, 3, 2)], dtype)
    return np.array([*sizes, *-sizes, np.nan], dtype)


def rows(number_type, length):
    """For each edge, a row that is full of it, and two of small numbers that hold it once."""
    values, random = edges(number_type), np.random.default_rng(1)
    if kind(number_type) == "f":
        # Whether a sum of the greatest floats overflows depends on its order.
        values[abs(values) > 2**60] /= 2**12
    table = random.integers(0, 3, (3, len(values), length)).astype(number_type)
    table[0], table[1, :, 0], table[2, :, -1] = values[:, None], values, values
    # Otherwise the variance would be nothing but rounding error.
    table[0, values != 0, 1] = 0
    return table


def as_in_a_kernel(operands):
    """The operands with which the interpreter follows the manual's table of types."""
    own = [x.dtype.type if isinstance(x, np.ndarray) else type(x) for x in operands]
    if any(map(is_single, own)):
        return [np.float32(x) if type(x) in (int, float) else x for x in operands]
    if float in own:
        return [float(x) if type(x) is int else x for x in operands]
    widens = any(it is int or np.dtype(it).itemsize < 4 for it in own)
    if widens and all(kind(it) in "biu" and it is not np.uint64 for it in own):
        return [x if type(x) is int else x.astype(np.int64) for x in operands]
    return operands


@functools.cache
def interpreted(case):
    """The function of a case, and the positions of the operands that it uses."""
    code = compile(case, "<case>", "eval")
    names = [name for name in "abpq" if name in code.co_names]
    function = eval(f"lambda {', '.join(names)}: {case}", NAMES)
    return function, ["abpq".index(name) % 2 for name in names]


def answers(case, columns, widens):
    """The interpreter's answer for each set of operands, or `None` where the manual lets it go."""
    function, used = interpreted(case)
    kinds = {np.asarray(columns[at][0]).dtype.kind for at in used}
    may_be_complex = "c" in kinds or re.search(r"complex|cmath|\dj", case)
    # A kernel's `int` has 64 bits. Only a uint64 operand, or a mask, gives a larger result.
    is_unsigned = "2**64" in case or any(type(columns[at][0]) is np.uint64 for at in used)
    # A kernel raises where NumPy divides an integer by zero.
    with np.errstate(all="ignore", divide="raise" if kinds <= set("biu") else "ignore"):
        for operands in zip(*columns, strict=True):
            operands = [operands[at] for at in used]
            try:
                answer = function(*(as_in_a_kernel(operands) if widens else operands))
            except (ArithmeticError, ValueError):
                answer = None
            if type(answer) is int and not -(2**63) <= answer < 2 ** (63 + is_unsigned):
                answer = None
            if (
                "c" in kinds
                and re.search(UNSPECIFIED, case)
                and not 0 < abs(operands[0]) < math.inf
            ):
                answer = None
            yield None if type(answer) is complex and not may_be_complex else answer


def is_close(found, expected, precision, signed_zeros):
    """An error is measured against the whole of a complex number."""
    info, found, expected = np.finfo(precision), complex(found), complex(expected)
    size = max((abs(it) for it in (expected.real, expected.imag) if math.isfinite(it)), default=0)
    allowed = ULPS * (size * float(info.eps) + float(info.smallest_subnormal))
    for x, y in (found.real, expected.real), (found.imag, expected.imag):
        if x == y == 0 and signed_zeros and math.copysign(1, x) != math.copysign(1, y):
            return False
        if not (x in (y, float(precision(y))) or abs(x - y) <= allowed or (x != x and y != y)):
            return False
    return True


def is_right(case, operands, found, bits, expected, precision):
    if kind(type(expected)) in "biu" and found == float(expected):
        # A float has taken the place of an integer if paths have joined.
        return (int(bits) - int(expected)) % 2**64 == 0 or re.match(r"max|min", case)
    if any(np.iscomplexobj(it) and not np.isfinite(it).all() for it in operands):
        # C99 leaves some signs open here.
        found, expected = (complex(abs(it.real), abs(it.imag)) for it in (found, expected))
    if "logaddexp" in case and abs(expected) < 1:
        # Such a result is a difference of numbers near 1, and has their error.
        found, expected = found + 2, expected + 2
    if is_close(found, expected, precision, not re.search(EITHER_ZERO, case)):
        return True
    # Where a product underflows, the sign of the zero depends on whether it was fused.
    is_tiny = any(np.any((it != 0) & (np.abs(it) < np.finfo(precision).tiny)) for it in operands)
    return is_tiny and found == expected


def kernel_of(cases, operand_types, names, folder):
    """Stores each case as a complex number and an integer, where the interpreter has an answer."""
    lines = ["import cmath, math, operator", "import numpy as np", "import granum as pk"]
    lines += ["@pk.workunit", "def evaluate(i, x, y, has_answer, numbers, bits):"]
    for name, array, own in zip(names, "xy", operand_types, strict=False):
        lines.append(f"    {name} = {own.__name__ if own in PYTHONS else ''}({array}[i])")
    for k, (case, is_partial, is_integer) in enumerate(cases):
        store = f"numbers[{k}, i] = {f'bits[{k}, i] = ' * is_integer}{case}"
        lines.append(f"    {f'if has_answer[{k}, i]: ' * is_partial}{store}")
    path = folder / "cases.py"
    path.write_text("\n".join(lines).replace("math.fma", "fma") + "\n")
    return runpy.run_path(str(path))["evaluate"]


def check(tables, operand_types, arrays, folder, names="ab"):
    is_debug = pk.get_default_space() is pk.Debug
    if is_debug:
        chosen = np.random.default_rng(0).permutation(len(arrays[0]))[: 150 if EVERYTHING else 60]
        arrays = [array[chosen] for array in arrays]
    columns = [
        array.tolist() if own in PYTHONS else list(array)
        for own, array in zip(operand_types, arrays, strict=True)
    ]
    expected = {}
    for table in tables:
        for kinds, text in table.items():
            for case in split(text) if all(kind(it) in kinds for it in operand_types) else []:
                try:
                    found = list(answers(case, columns, table is not library_cases.OF_EXACT_TYPES))
                except TypeError:
                    continue  # NumPy has no such function of these types.
                if any(answer is not None for answer in found):
                    expected[case] = found
    has_answer = np.array([[it is not None for it in row] for row in expected.values()])
    cases = [
        (case, not has.all(), any(isinstance(it, int | np.integer | np.bool_) for it in row))
        for (case, row), has in zip(expected.items(), has_answer, strict=True)
    ]
    numbers, bits = np.zeros(has_answer.shape, complex), np.zeros(has_answer.shape, np.int64)
    kernel = kernel_of(cases, operand_types, names, folder)
    # Vector lanes take several times as long to build.
    has_lanes = EVERYTHING and len(set(operand_types)) == 1
    space = pk.get_default_space() if has_lanes or is_debug else pk.Serial
    kernel[pk.RangePolicy(space, 0, len(arrays[0]))](
        arrays[0], arrays[-1], has_answer, numbers, bits
    )
    precision = np.float32 if any(map(is_single, operand_types)) else np.float64
    mistakes = {}
    for k, (case, row) in enumerate(expected.items()):
        for i in np.flatnonzero(has_answer[k]):
            operands = [column[i] for column in columns]
            if not is_right(case, operands, numbers[k, i], bits[k, i], row[i], precision):
                with np.printoptions(threshold=4, edgeitems=2):
                    given = ", ".join(map(str, operands))
                mistakes.setdefault(case, f"{case} of {given}: {numbers[k, i]}, not {row[i]!r}")
    assert not mistakes, "\n".join(mistakes.values())


@pytest.fixture(autouse=True)
def quiet_numpy():
    with warnings.catch_warnings(action="ignore"):
        yield


def every_pair():
    """Each pair of types in one of its two orders."""
    for k, pair in enumerate(itertools.combinations_with_replacement(PYTHONS + NUMPYS, 2)):
        yield pair[::-1] if k % 2 else pair


def named(value):
    return getattr(value, "__name__", None)


@pytest.mark.parametrize(
    "own",
    PYTHONS + NUMPYS if EVERYTHING else [np.uint64, np.float64, np.complex128],
    ids=named,
)
def test_functions_of_one_number(own, tmp_path, compiled_and_debug):
    tables = [library_cases.OF_ONE_NUMBER, library_cases.OF_EXACT_TYPES]
    check(tables, [own], [edges(own)], tmp_path)


@pytest.mark.parametrize(
    ("left", "right"),
    list(every_pair())
    if EVERYTHING
    else [(np.int32, np.int32), (np.uint64, int), (np.float32, float), (complex, np.uint32)],
    ids=named,
)
def test_functions_of_two_numbers(left, right, tmp_path, compiled_and_debug):
    # Beside a float32, a Python number is one too.
    narrowed = (
        {float: np.float32, complex: np.complex64} if is_single(left) or is_single(right) else {}
    )
    values = [edges(narrowed.get(own, own)).astype(own) for own in (left, right)]
    arrays = [grid.ravel() for grid in np.meshgrid(*values)]
    check([library_cases.OF_TWO_NUMBERS], [left, right], arrays, tmp_path)


@pytest.mark.parametrize(
    ("own", "length"),
    list(itertools.product(NUMPYS, [3, 101])) if EVERYTHING else [(np.int64, 3), (np.float64, 101)],
    ids=named,
)
def test_functions_of_rows(own, length, tmp_path, compiled_and_debug):
    table = rows(own, length)
    p = table.reshape(-1, length)
    q = np.random.default_rng(2).choice(table[1], len(p))
    check([library_cases.OF_ROWS], [own, own], [p, q], tmp_path, "pq")


def offered_names():
    """How a kernel spells each function that the compiler's sources define."""
    crates = Path(__file__).parents[2] / "crates"
    library, prelude = crates / "front/src/library", crates / "front/src/prelude"
    builtins = (crates / "ir/src/builtins.rs").read_text()
    rust = builtins + (library / "numbers.rs").read_text() + (library / "numpy.rs").read_text()
    python = "".join(path.read_text() for path in prelude.glob("*.py"))
    found = re.findall(r'"(builtins|math|numpy)\.(\w+)"', rust)
    found += re.findall(r"^def (builtins|c?math|numpy|method|granum|complex)_(\w+)", python, re.M)
    found += [("method", name) for name in re.findall(r"^def ufunc_(\w+)", python, re.M)]
    found += [("builtins", name) for name in re.findall(r'\("(\w+)", &\[\],', builtins)]
    for pair in re.findall(r'\("(\w+)", "(\w+)", ', (library / "operators.rs").read_text()):
        found += zip(("numpy", "operator"), pair, strict=True)
    prefixes = {"builtins": "", "numpy": "np.", "granum": "pk.", "method": ".", "complex": ""}
    for module, name in found:
        prefix = "." if name in ("astype", "flatten") else prefixes.get(module, module + ".")
        yield prefix + re.sub(r"(^linalg|^fft|^lib|stride_tricks)_", r"\1.", name)


@pytest.mark.once
def test_every_function_has_a_case():
    tables = [table for name, table in vars(library_cases).items() if name.startswith("OF_")]
    tables += numpy_cases.TABLES.values()
    text = " ".join(text for table in tables for text in table.values())
    names = set(offered_names())
    assert {"math.sin", "np.linalg.norm", "operator.xor", ".bit_length"} <= names
    missing = {name for name in names if f"{name}(" not in text}
    assert missing <= library_cases.TESTED_ELSEWHERE
