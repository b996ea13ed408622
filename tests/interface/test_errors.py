"""Mistakes are exceptions that show the user's line, and leave everything usable."""

import inspect
import pickle
import warnings

import numpy as np
import pytest

import granum as pk


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if text in line)


@pk.workunit
def guarded(i, out):
    try:
        out[i] = 1
    finally:
        pass


@pk.workunit
def fill(i, out, value=1.0):
    out[i] = value


def test_translation_error_has_its_place_and_pickles():
    with pytest.raises(pk.TranslationError) as caught:
        pk.parallel_for(1, guarded, out=np.zeros(1))
    error = caught.value
    assert isinstance(error, pk.GranumError)
    assert (error.filename, error.lineno) == (__file__, line_of(guarded, "try:"))
    assert "try:" in str(error) and error.code in str(error) and "\x1b" not in str(error)
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
    assert pickle.loads(pickle.dumps(pk.BuildError("report", "log"))).log == "log"


MISTAKE = """\
import granum as pk

@pk.workunit
def wrong(i, acc):
    acc += undefined

for _ in range(2):
    try:
        pk.parallel_reduce(1, wrong)
    except pk.TranslationError as error:
        with open("reports", "a") as reports:
            print(repr((error.code, error.lineno, str(error))), file=reports)
"""


def test_a_mistake_fails_the_same_way_each_time_and_leaves_nothing(write, python, tmp_path):
    script, cache = write("mistake", MISTAKE), str(tmp_path / "cache")
    for _ in range(2):
        done = python(script, GRANUM_CACHE_DIR=cache)
        assert (done.stdout, done.stderr) == ("", "")
    reports = (tmp_path / "reports").read_text().splitlines()
    assert len(reports) == 4 and len(set(reports)) == 1 and ", 5, " in reports[0]
    listing = python("-m", "granum", "cache", "list", "--json", GRANUM_CACHE_DIR=cache)
    assert listing.stdout.strip() == "[]"


def test_declared_then_assigned():
    @pk.workunit
    def total(i, acc):
        mod: float
        mod = i % 3
        acc += mod / 2

    assert pk.parallel_reduce(6, total) == 3


def read_next(a, i):
    return a[i + 1]


def test_a_failure_shows_its_line_and_its_caller():
    @pk.workunit
    def shift(i, a, out):
        out[i] = read_next(a, i)

    a, out = np.arange(5.0), np.zeros(5)
    for _ in range(2):
        with pytest.raises(IndexError, match=r"index 5\b.*\b5\b") as caught:
            pk.parallel_for(5, shift, a=a, out=out)
    report = str(caught.value)
    assert f"{__file__}:{line_of(read_next, 'return')}" in report
    assert "return a[i + 1]" in report and "out[i] = read_next(a, i)" in report
    pk.parallel_for(4, shift, a=a, out=out)
    assert out[:4].tolist() == [1, 2, 3, 4]


OUT = np.zeros(2)


@pytest.mark.parametrize(
    "kind, words, arguments, keywords",
    [
        (TypeError, "valu", (2, fill), {"out": OUT, "valu": 1}),
        (TypeError, "out", (2, fill), {}),
        (TypeError, "out", (2, fill), {"out": {1, 2}}),
        (TypeError, "out", (2, fill), {"out": np.zeros(2, "S2")}),
        (TypeError, "out", (2, fill), {"out": np.zeros(2, ">f8")}),
        (TypeError, "out", (2, fill), {"out": np.ma.zeros(2)}),
        (TypeError, "value", (2, fill), {"out": OUT, "value": 1 << 70}),
        (ValueError, "`out`.*read-only", (2, fill), {"out": np.broadcast_to(0.0, 2)}),
        (ValueError, "positional", (2,), {}),
        (ValueError, "positional", ("label", 2, fill, OUT, 1), {}),
        (TypeError, "label", (1, 2, fill, OUT), {}),
        (TypeError, "policy", (2.0, fill), {"out": OUT}),
        (TypeError, "policy", (fill, 2), {"out": OUT}),
        (TypeError, "workunit", (2, "fill"), {"out": OUT}),
        (ValueError, "64-bit", (1 << 64, fill), {"out": OUT}),
        (RuntimeError, "args_1", (2, [fill, fill]), {"args_0": {"out": OUT}}),
        (TypeError, "value", (2, [fill]), {"args_0": {"out": OUT}, "value": 1}),
    ],
)
def test_bad_launches(kind, words, arguments, keywords):
    with pytest.raises(kind, match=words):
        pk.parallel_for(*arguments, **keywords)
    assert not OUT.any()


@pytest.mark.parametrize(
    "kind, make",
    [
        (ValueError, lambda: pk.RangePolicy(1)),
        (TypeError, lambda: pk.RangePolicy("OpenMP", 0, 1)),
        (TypeError, lambda: pk.RangePolicy(0, 1.0)),
        (ValueError, lambda: pk.MDRangePolicy([0], [1, 1])),
        (ValueError, lambda: pk.MDRangePolicy([0, 0], [1, 1], rank=pk.Rank(3))),
        (ValueError, lambda: pk.TeamPolicy(1)),
        (TypeError, lambda: pk.TeamPolicy(1.0, 1)),
        (ValueError, lambda: pk.TeamPolicy(1, 0)),
        (ValueError, lambda: pk.TeamPolicy(1, 1).set_scratch_size(2, pk.PerTeam(8))),
        (TypeError, lambda: pk.TeamPolicy(1, 1).set_scratch_size(0, 8)),
        (TypeError, lambda: pk.ExecutionSpaceInstance(pk.Cuda, stream=1)),
        (TypeError, lambda: pk.set_default_space("Cuda")),
        (TypeError, lambda: pk.set_device_id("0")),
        (RuntimeError, lambda: pk.set_device_id(99)),
        (TypeError, lambda: pk.workunit(check_bound=False)),
        (TypeError, lambda: pk.execute(pk.Default, object())),
        (TypeError, lambda: pk.parallel_reduce(1, fill, OUT)),
        (RuntimeError, lambda: pk.parallel_scan(1, [fill], args_0={})),
        (NotImplementedError, lambda: pk.compile_into_module(".", [], "module")),
    ],
)
def test_bad_settings(kind, make):
    with pytest.raises(kind):
        make()


def test_a_race_warns_once_at_its_line_unless_serial():
    @pk.workunit
    def add(i, x, total):
        total[0] += x[i]

    arguments = {"x": np.ones(8), "total": np.zeros(1)}
    with warnings.catch_warnings(action="error"):
        pk.parallel_for(pk.RangePolicy(pk.Serial, 0, 8), add, **arguments)
        for _ in range(2):
            with pytest.raises(pk.RaceWarning):
                pk.parallel_for(8, add, **arguments)
    assert arguments["total"][0] == 8
    with pytest.warns(pk.RaceWarning, match=r"total\[0\] \+= x\[i\]") as seen:
        for _ in range(2):
            pk.parallel_for(8, add, **arguments)
    assert [(w.filename, w.lineno) for w in seen] == [(__file__, line_of(add, "+="))]


def test_log_goes_to_stderr_only_when_asked(write, python):
    script = write("quiet", "import granum as pk\nprint(pk.parallel_reduce(4, lambda i, s: s + i))")
    assert python(script).stderr == ""
    logged = python(script, GRANUM_LOG="info")
    assert logged.stdout == "6.0\n" and logged.stderr.startswith("granum: ")


@pytest.mark.parametrize("wrong", ["text", None, 3])
def test_an_argument_that_the_body_cannot_use_is_a_type_error_too(wrong):
    @pk.workunit
    def first(i, acc, values):
        acc += values[0]

    with pytest.raises(TypeError, match="values") as caught:
        pk.parallel_reduce(1, first, values=wrong)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, pk.TranslationError) and isinstance(copy, TypeError)
    assert (copy.code, copy.lineno) == (
        "type-mismatch",
        first.__wrapped__.__code__.co_firstlineno + 2,
    )


def test_swapped_arguments_are_named():
    @pk.workunit
    def scale(i, a, x):
        x[i] *= a

    with pytest.raises(TypeError, match=r"gives a float for `x`") as raised:
        scale[3](np.ones(3), 2.0)
    assert "arguments are (a, x)" in str(raised.value)
    with pytest.raises(TypeError, match="policy comes before the workunit"):
        pk.parallel_for(scale, 3, a=2.0, x=np.ones(3))


def test_argument_counts_leave_out_self():
    class Scaler:
        def __init__(self, factor):
            self.factor = factor

        def apply(self, value):
            return self.factor * value

    @pk.workunit
    def miscount(team, x):
        x[0] = Scaler(1, 2).factor
        x[1] = Scaler(1).apply(1, 2, 3)
        x[2] = team.league_rank(1)

    with pytest.raises(pk.TranslationError) as raised:
        miscount[pk.TeamPolicy(1, 1)](np.ones(3))
    for words in (
        "`__init__` takes 1 positional argument, but this call gives 2",
        "`apply` takes 1 positional argument, but this call gives 3",
        "`league_rank` takes 0 arguments in a kernel, but this call gives 1",
    ):
        assert words in str(raised.value)
