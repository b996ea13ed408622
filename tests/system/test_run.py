"""``granum run``, with ``python`` itself as the reference."""

import pytest

pytestmark = pytest.mark.once

SURROUNDINGS = """
import atexit, pickle, sys

class Mine: ...

print(__name__, __file__, __package__, sys.argv, sys.path[0])
print(pickle.loads(pickle.dumps(Mine)) is Mine)
atexit.register(print, "at exit")
sys.exit(3)
"""


@pytest.mark.parametrize(
    "program", ["sub/program.py", "-m sub.program", "-m sub", "-msub", "-- sub/program.py"]
)
def test_a_program_sees_what_it_would_under_python(sandbox, program):
    sandbox.write("sub/program.py", SURROUNDINGS)
    sandbox.write("sub/__main__.py", SURROUNDINGS)
    arguments = [*program.split(), "--help", "-m", "--", "two words"]
    expected = sandbox.python(*arguments, status=3)
    assert sandbox.granum("run", *arguments, status=3).stdout == expected.stdout


@pytest.mark.parametrize(
    "source",
    [b"def f():\n    1 / 0\nf()\n", b"x = (\n", b"# coding: latin-1\r\nimport caf\xe9\r\n"],
)
def test_a_failure_reads_as_under_python(sandbox, source):
    (sandbox.folder / "failing.py").write_bytes(source)
    expected = sandbox.python("failing.py", status=1)
    assert sandbox.granum("run", "failing.py", status=1).stderr == expected.stderr


def test_a_missing_program_is_bad_usage(sandbox):
    for program in (["absent.py"], ["-m", "absent"], ["-m", "absent.too"]):
        complaint = sandbox.granum("run", *program, status=2).stderr
        assert "absent" in complaint
        assert len(complaint.splitlines()) == 1


def test_pykokkos_is_granum_in_child_processes_too(sandbox):
    script = """
        import multiprocessing, subprocess, sys
        import pykokkos as pk
        from pykokkos.interface.data_types import int32
        import granum

        def is_alias():
            return pk.parallel_for is granum.parallel_for and int32 is granum.int32

        if __name__ == "__main__":
            print(is_alias(), flush=True)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply_async(is_alias).get(60), flush=True)
            subprocess.run([sys.executable, "-c", "import family; print(family.is_alias())"])
    """
    assert sandbox.granum("run", sandbox.write("family.py", script)).stdout == "True\n" * 3


def test_the_alias_wins_over_a_pykokkos_beside_the_script(sandbox):
    sandbox.write("pykokkos/__init__.py", "raise SystemExit('the real one')")
    sandbox.write("main.py", "import pykokkos; print(pykokkos.workunit.__module__)")
    assert sandbox.granum("run", "main.py").stdout.startswith("granum")


EXPLAINED = """
    import sys
    import numpy as np
    import pykokkos as pk
    import granum.array_api as xp

    @pk.workunit
    def sums(i, a, y):
        for k in range(a.shape[1]):  # \x1b[2J
            y[i] += a[i, k]

    for n in (9, 99):
        sums[n](np.ones((n, n)), np.zeros(n))
    print(float(xp.sum(xp.ones(100_000))))
    sys.exit(3)
"""


@pytest.mark.parametrize("program", ["sums.py", "-msums"])
def test_explain_shows_each_loop_of_the_programs_own_once(sandbox, program):
    sandbox.write("sums.py", EXPLAINED)
    output = sandbox.granum("explain", program, status=3).stdout
    assert output.startswith("100000.0\n")
    headings = [line.split("sums.py:")[1] for line in output.splitlines() if line[:1] == "/"]
    assert headings == ["7: def sums(i, a, y):", "8: for k in range(a.shape[1]):  #  [2J"]
    assert output.count("promoted: an element of `y`") == 1
    assert "array kernel" not in output


def test_explain_says_when_there_is_nothing_to_explain(sandbox):
    result = sandbox.granum("explain", sandbox.write("empty.py", ""))
    assert not result.stdout
    assert result.stderr.startswith("granum: nothing to explain")


def test_numba_is_granum_in_child_processes_too(sandbox):
    script = """
        import multiprocessing, subprocess, sys
        import numba, numpy as np
        from numba.core.errors import TypingError
        import granum

        @numba.njit(numba.float64(numba.types.float64[::1]), parallel=True)
        def total(x):
            result = 0.0
            for i in numba.prange(len(x)):
                result += numba.int32(x[i])
            return result

        def works():
            is_alias = numba.prange is granum.prange and TypingError is granum.TranslationError
            return is_alias and bool(total(np.full(4, 2.5)) == 8)

        if __name__ == "__main__":
            print(works(), flush=True)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply_async(works).get(60), flush=True)
            subprocess.run([sys.executable, "-c", "import family; print(family.works())"])
    """
    sandbox.write("family.py", script)
    assert sandbox.granum("run", "--numba", "-mfamily").stdout == "True\n" * 3


def test_the_rest_of_numba_is_an_error_that_says_so(sandbox):
    script = """
        import numba
        for line in "from numba import cuda", "import numba.typed", "numba.types.DictType":
            try:
                exec(line)
            except (ImportError, AttributeError) as error:
                print(error)
    """
    lines = sandbox.granum("run", "--numba", sandbox.write("main.py", script)).stdout.splitlines()
    assert [line.partition(";")[0] for line in lines] == [
        f"`granum run --numba` does not provide `numba.{name}`"
        for name in ("cuda", "typed", "types.DictType")
    ]


def test_explain_shows_the_loops_of_numbas_functions(sandbox):
    script = """
        import numba, numpy as np

        @numba.njit(parallel=True)
        def double(x):
            for i in numba.prange(len(x)):
                x[i] *= 2

        double(np.ones(100_000))
    """
    output = sandbox.granum("explain", "--numba", sandbox.write("main.py", script)).stdout
    assert "for i in numba.prange(len(x)):" in output
