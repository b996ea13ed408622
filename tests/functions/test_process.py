"""Whole functions among threads, signals, other processes and the tools."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import granum as pk
from functions.plain import line_of, noise
from interface.test_sessions import SHELL

HEAD = "import numpy as np, granum as pk\n"


def run(sandbox, text, head=HEAD, **variables):
    return sandbox.python(sandbox.write("main.py", head + text), **variables)


def test_calls_from_many_threads():
    @pk.jit
    def norm(x, scale):
        y, total = x * scale, 0.0
        for i in pk.prange(len(y)):
            total += y[i] ** 2
        return total

    x = noise(300_000)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda scale: norm(x, scale), range(24)))
    assert_allclose(found, np.arange(24) ** 2 * (x @ x))


@pytest.mark.once
def test_python_runs_during_a_call():
    @pk.jit
    def work(n):
        state = 1
        for _ in range(n):
            state = (state * 48271) % 2147483647
        return state

    def call():
        events.append("called")
        assert work(20_000_000) == pow(48271, 20_000_000, 2147483647)
        events.append("returned")

    work(1)
    events, interval = [], sys.getswitchinterval()
    # Now a thread keeps the interpreter's lock until it gives it up itself.
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=call)
        thread.start()
        events.append("ran")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert events == ["called", "ran", "returned"]


ENDLESS = """
import signal, threading

@pk.jit
def spin(x, kind):
    while kind == 0:
        x[0] = np.sin(x[0]) + 1
    while kind == 1:
        x = np.sin(x) + 1
    for i in range(2**62 if kind == 2 else 0):
        for j in range(200):
            x[j] += np.sin(x[j] + i)
    return x[0]

x = np.zeros(300_000)
for kind in range(3):
    spin(x, 3)
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    try:
        spin(x, kind)
    except KeyboardInterrupt:
        print("stopped", spin(np.ones(300_000), 3))
"""


@pytest.mark.once
def test_ctrl_c_stops_a_call(real):
    assert run(real, ENDLESS).stdout == "stopped 1.0\n" * 3


MEMORY = """
import contextlib, resource

@pk.jit
def churn(x, steps, other):
    for _ in range(steps):
        x = np.sort(x[::-1])[::-1] + 1 if len(x) < 9 else x[::-1] + 1
    return x + other, [1] * len(x)

def peak_after(repeats):
    x = np.ones(250_000)
    churn(x, 10 * repeats, x)
    for _ in range(repeats):
        churn(x, 1, x)
        with contextlib.suppress(ValueError):
            churn(x, 2, x[1:])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

print(peak_after(5), peak_after(50))
"""


@pytest.mark.once
@pytest.mark.skipif(sys.platform != "linux", reason="the unit of `ru_maxrss` varies")
def test_memory_is_flat_over_trips_calls_and_exceptions(real):
    before, after = map(int, run(real, MEMORY).stdout.split())
    # One array leaked at each call would be 100,000 KiB.
    assert after - before < 30_000


CACHED = """
@pk.jit
def squares(n):
    out = np.empty(n)
    for i in pk.prange(n):
        out[i] = i * i
    return out

assert squares(300_000)[-1] == 299_999**2
print(pk.stats()["compiles"], pk.stats()["disk_hits"])
"""


@pytest.mark.once
def test_the_cache_and_the_commands(real):
    compiles, hits = map(int, run(real, CACHED).stdout.split())
    assert compiles >= 2 and hits == 0
    assert run(real, "# A comment moves every line.\n" + CACHED).stdout == f"0 {compiles}\n"
    rows = real.listing("cache", "list")
    assert len(rows) == compiles
    assert all(row["kernel"].startswith("squares") for row in rows)
    assert {row["file"] for row in rows} == {str(real.folder / "main.py")}
    assert "squares" in real.granum("cache", "show", rows[0]["key"]).stdout
    assert "pk.prange(n)" in real.granum("explain", "main.py").stdout
    assert "squares" in real.granum("run", "--profile", "main.py").stderr


def test_the_profiler_counts_the_launches_inside():
    @pk.jit
    def relax(x, steps):
        for _ in range(steps):
            for i in pk.prange(len(x)):
                x[i] = np.sqrt(x[i] + 2.125)

    with pk.profile() as recorded:
        relax(np.ones(300_000), 7)
    calls = {total.name: total.calls for total in recorded.kernels}
    assert calls[f"relax:{line_of(relax.py_func, 'prange')}"] == 7
    assert sum(total.compile_seconds for total in recorded.kernels) > 0


@pytest.mark.once
def test_explain_and_source_run_nothing():
    @pk.jit
    def clear(x, value=0.0):
        for i in pk.prange(len(x)):
            x[i] = value

    x = np.ones(9)
    assert f".py:{line_of(clear.py_func, 'prange')}:" in pk.explain(clear, x, value=2.0)
    assert "launched" in pk.explain(clear, x)
    assert "clear" in pk.source(clear, x=x)
    assert (x == 1).all()
    with pytest.raises(TypeError, match="keywords"):
        pk.source(pk.workunit(lambda i, x: None), 9, x)


POOL = """
import multiprocessing, pathlib, pickle, cloudpickle

def helper(x):
    return x + 1

@pk.jit
def inner(n):
    return np.arange(n).sum()

@pk.jit(fastmath=True)
def outer(n, scale=2):
    return int(helper(inner(n)) * scale)

if __name__ == "__main__":
    assert pickle.loads(pickle.dumps(outer)) is outer
    pathlib.Path("job").write_bytes(cloudpickle.dumps(outer))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(outer, [4, 5]))
"""
WORKER = "import pathlib, pickle; print(pickle.loads(pathlib.Path('job').read_bytes())(5))"


@pytest.mark.once
def test_functions_go_to_workers_by_name_and_by_value(real):
    assert run(real, POOL).stdout == "[14, 22]\n"
    (real.folder / "main.py").unlink()
    assert real.python("-c", WORKER).stdout == "22\n"


AUTORELOAD = r"""
MODULE = "import granum as pk\n@pk.jit\ndef scaled(v):\n    return v * {}\n"
edit("model.py", MODULE.format(1))
cell("%load_ext autoreload")
cell("%autoreload 2")
cell("from model import scaled; held = [scaled]")
for factor in 1, 10, 20:
    edit("model.py", MODULE.format(factor))
    cell("sums.append(held[0](2))")
print(shell.user_ns["sums"])
"""


@pytest.mark.once
def test_autoreload(real):
    done = run(real, AUTORELOAD, SHELL, IPYTHONDIR=real.folder, PYTHONDONTWRITEBYTECODE=None)
    assert done.stdout.splitlines()[-1] == "[2, 20, 40]"
