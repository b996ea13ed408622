"""Outer names mean what Python would find at each launch, and warm launches repeat no work."""

import gc
import sys
import types
import weakref

import numpy as np
import pytest

import granum as pk

SCALE = 2
SIZE = 2
W = np.ones(3)
TABLE = [1.0, 2.0]
SETTINGS = types.SimpleNamespace(shift=0.0)


def helper(x, gain=1):
    return x * gain


def negated(x):
    return -x


@pk.workunit
def total(i, acc):
    acc += helper(SCALE * W[i]) + TABLE[1] + SETTINGS.shift


def builds():
    stats = pk.stats()
    return stats["compiles"] + stats["disk_hits"]


def test_every_kind_of_change_is_seen(monkeypatch):
    def check():
        expected = sum(helper(SCALE * w) + TABLE[1] + SETTINGS.shift for w in W)
        assert pk.parallel_reduce(3, total) == expected

    check()
    changes = [
        lambda: monkeypatch.setitem(globals(), "SCALE", 5),
        lambda: monkeypatch.setitem(globals(), "W", np.full(3, 4.0)),
        lambda: W.__setitem__(0, 2),
        lambda: monkeypatch.setitem(globals(), "TABLE", [0.0, 3.0]),
        lambda: TABLE.__setitem__(1, 8.0),
        lambda: monkeypatch.setattr(SETTINGS, "shift", 0.25),
        lambda: monkeypatch.setattr(helper, "__defaults__", (3,)),
        lambda: monkeypatch.setattr(helper, "__code__", negated.__code__),
        lambda: monkeypatch.setitem(globals(), "helper", abs),
        lambda: monkeypatch.setitem(globals(), "W", np.arange(3, dtype=np.int32)),
    ]
    for change in changes:
        change()
        check()
    monkeypatch.delitem(globals(), "SCALE")
    with pytest.raises(pk.TranslationError, match="SCALE"):
        pk.parallel_reduce(3, total)


def test_a_global_may_come_to_hide_a_builtin(monkeypatch):
    def body(i, acc):
        acc += abs(i - 1)

    assert pk.parallel_reduce(4, body) == 4
    monkeypatch.setitem(globals(), "abs", negated)
    assert pk.parallel_reduce(4, body) == -2


def test_a_changing_closure_compiles_twice_at_most():
    def scaled_sum(k):
        return pk.parallel_reduce(4, lambda i, acc: acc + k * i)

    before = builds()
    assert [scaled_sum(k) for k in range(2, 30)] == [6 * k for k in range(2, 30)]
    assert builds() - before <= 2


def test_a_number_that_shapes_the_kernel_stays_constant(monkeypatch):
    def body(i, acc):
        ones = [1.0] * SIZE
        for k in range(SIZE):
            acc += ones[k]

    for size in (2, 3, 4):
        monkeypatch.setitem(globals(), "SIZE", size)
        assert pk.parallel_reduce(1, body) == size


@pk.functor
class Scaler:
    def __init__(self, factor):
        self.factor: float = factor
        self.x: pk.View1D[float] = pk.View([4], float)

    @pk.function
    def scaled(self, i):
        return self.factor * i

    @pk.workunit
    def fill(self, i, shift):
        self.x[i] = self.scaled(i) + shift


def test_members_and_arguments_never_compile_again():
    pk.parallel_for(4, Scaler(1.0).fill, shift=0.0)
    before = builds()
    scaler = Scaler(2.0)
    scaler.factor = 3.0
    scaler.x.resize(0, 3)
    pk.parallel_for(3, scaler.fill, shift=0.5)
    assert list(scaler.x) == [0.5, 3.5, 6.5]
    assert builds() == before


def test_a_warm_launch_runs_no_python():
    scaler, policy, frames = Scaler(1.0), pk.RangePolicy(0, 4), []

    def launch():
        pk.parallel_reduce(3, total)
        pk.parallel_for("label", policy, scaler.fill, shift=1.0)
        scaler.fill[4](1.0)

    launch()
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
    try:
        launch()
    finally:
        sys.setprofile(None)
    assert frames == ["launch"]


def test_a_launch_keeps_no_argument_alive():
    scaler, x = Scaler(1.0), np.ones(3)
    pk.parallel_for(4, scaler.fill, shift=0.0)
    assert pk.parallel_reduce(3, (lambda x: lambda i, acc: acc + x[i])(x)) == 3
    references = [weakref.ref(scaler), weakref.ref(x)]
    del scaler, x
    gc.collect()
    assert [reference() for reference in references] == [None, None]


PROGRAM = """\
import granum as pk
from helpers import value
SCALE = 2

@pk.workunit
def total(i, acc):
    acc += SCALE * value()

print(pk.parallel_reduce(1, total), pk.stats()["compiles"])
"""


def test_edits_between_runs(write, python, tmp_path):
    def run(program, value):
        write("helpers", f"def value():\n    return {value}\n")
        done = python(write("program", program), GRANUM_CACHE_DIR=str(tmp_path / "cache"))
        return done.stdout.split()

    assert run(PROGRAM, 3) == ["6.0", "1"]
    moved = PROGRAM.replace("@pk", "\n\n# A comment.\n@pk").replace("value()", "value()  # More.")
    assert run(moved, 3) == ["6.0", "0"]
    assert run(PROGRAM, 7) == ["14.0", "1"]
    assert run(PROGRAM.replace("= 2", "= 5"), 7) == ["35.0", "1"]
