"""Kernels at a prompt, under IPython's magics and in other processes' jobs."""

import compileall
import os
import subprocess
import sys

import numpy as np
import pytest

import granum as pk

pytestmark = pytest.mark.once

AT_THE_PROMPT = """\
import math, granum as pk
def helper(i):
    return math.floor(i / 2)

@pk.workunit
def total(i, acc: pk.Acc[int]):
    acc += helper(i)

print("sums", total[5](), pk.parallel_reduce(5, lambda i, acc: acc + helper(i)))
"""


@pytest.mark.skipif(sys.version_info < (3, 13), reason="older prompts keep no text")
def test_the_prompt():
    command = [sys.executable, "-i"]
    done = subprocess.run(command, input=AT_THE_PROMPT, capture_output=True, text=True, timeout=120)
    assert "sums 4 4.0" in done.stdout, done.stderr


SHELL = """\
import os, time
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()

def cell(text):
    shell.run_cell(text).raise_error()

def edit(name, text):
    with open(name, "w") as file:
        file.write(text)
    edit.time += 10
    os.utime(name, (edit.time, edit.time))

edit.time = time.time()
cell("import math, numpy as np, granum as pk; x = np.arange(4.0); sums = []")
"""

MAGICS = r'''
cell("""%%time
def helper(v):
    return math.floor(v / 2)

@pk.workunit
def total(i, acc: pk.Acc[int]):
    acc += helper(x[i])

sums.append(total[4]())
""")
cell("""%%time
def later(v):
    return -v
""")
cell("sums.append(pk.parallel_reduce(4, lambda i, acc: acc + later(x[i])))")
cell("%time sums.append(pk.parallel_reduce(4, lambda i, acc: acc + x[i]))")
cell("%timeit -n 1 -r1 -q sums.append(pk.parallel_reduce(4, lambda i, acc: acc + x[i] * x[i]))")
cell("""%%timeit -n1 -r 1 -q k = 3
def scaled(i, acc):
    acc += k * math.fabs(x[i])
sums.append(pk.parallel_reduce(4, scaled))
""")
cell("""%%time
@pk.workunit
def total(i, acc: pk.Acc[float]):
    acc += helper(x[i])
""")
cell("sums.append(total[4]())")
print(shell.user_ns["sums"])
'''


@pytest.mark.parametrize("device", [{}, {"GRANUM_DEVICE": "debug"}], ids=["compiled", "debug"])
def test_time_and_timeit(write, python, tmp_path, device):
    done = python(write("session", SHELL + MAGICS), IPYTHONDIR=str(tmp_path), **device)
    assert done.stdout.splitlines()[-1] == "[2, -6.0, 6.0, 14.0, 18.0, 2.0]"


AUTORELOAD = r'''
MODULE = """
import math
import granum as pk

def helper(v: float):
    return math.fabs(
        v * {}
    )

@pk.workunit
def total(i, acc: pk.Acc[float]):
    acc += helper(i) + {}

class Functor:
    @pk.workunit
    def total(self, i, acc: pk.Acc[float]):
        acc += {}
"""
edit("model.py", MODULE.format(1, 0, 1))
cell("%load_ext autoreload")
cell("%autoreload 2")
cell("from model import Functor, total; bound = Functor().total")
for numbers in (1, 0, 1), (1, 10, 1), (2, 10, 1), (2, 20, 5), (3, 20, 5):
    edit("model.py", MODULE.format(*numbers))
    cell("sums.append((total[3](), bound[3]()))")
print(shell.user_ns["sums"])
'''


@pytest.mark.parametrize("device", [{}, {"GRANUM_DEVICE": "debug"}], ids=["compiled", "debug"])
def test_autoreload_reaches_workunits_imported_by_name(write, python, tmp_path, device):
    script = write("session", SHELL + AUTORELOAD)
    done = python(script, IPYTHONDIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="", **device)
    assert done.stdout.splitlines()[-1] == (
        "[(3.0, 3.0), (33.0, 3.0), (36.0, 3.0), (66.0, 15.0), (69.0, 15.0)]"
    )


SENDER = """\
import math, pathlib, cloudpickle
import granum as pk

def helper(i):
    return math.floor(i / 2)

def job(n):
    @pk.workunit
    def total(i, acc: pk.Acc[int]):
        acc += helper(i)

    return total[n](), pk.parallel_reduce(n, lambda i, acc: acc + helper(i))

pathlib.Path("job").write_bytes(cloudpickle.dumps(job))
"""
WORKER = "import pathlib, pickle; print(pickle.loads(pathlib.Path('job').read_bytes())(5))"


def test_a_kernel_inside_a_job_that_is_sent_by_value(write, python):
    """This is how joblib and Dask send a script's functions."""
    script = write("sender", SENDER)
    python(script)
    assert python("-c", WORKER).stdout == "(4, 4.0)\n"
    script.unlink()
    with pytest.raises(AssertionError, match=r"outside the job|file is missing"):
        python("-c", WORKER)


def test_a_module_without_its_text_asks_for_it(write, tmp_path, monkeypatch):
    path = write("shipped", "def total(i, acc):\n    acc += i\n")
    compileall.compile_file(path, legacy=True, quiet=1)
    os.remove(path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "shipped", raising=False)
    with pytest.raises(pk.TranslationError, match=r"`\.pyc`.*install the `\.py`"):
        pk.parallel_reduce(2, __import__("shipped").total)


LAZY_ANNOTATIONS = """\
from typing import TYPE_CHECKING
import granum as pk

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from elsewhere import Weight

def weighted(v: Weight) -> Weight:
    return 2 * v

def make():
    Largest = pk.Max[float]

    @pk.workunit
    def largest(i: int, acc: Largest, x: NDArray[float], y: pk.View1D[Weight]) -> None:
        acc.join(weighted(x[i]) + y[i])

    return largest
"""


@pytest.mark.skipif(sys.version_info < (3, 14), reason="older versions evaluate annotations")
@pytest.mark.parametrize("space", [pk.Default, pk.Debug])
def test_annotations_may_name_what_only_type_checkers_import(load, space):
    cloudpickle = pytest.importorskip("cloudpickle")
    largest, x = load("lazy", LAZY_ANNOTATIONS).make(), np.array([1.0, 5, 3])
    for kernel in largest, largest, cloudpickle.loads(cloudpickle.dumps(largest)):
        assert kernel[pk.RangePolicy(space, 0, 3)](x, x) == 15
