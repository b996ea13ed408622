"""Runs jobs of one to four ranks on this machine."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

CHECKS = Path(__file__).with_name("on_each_rank.py")
MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")

pytestmark = pytest.mark.skipif(not MPIEXEC, reason="there is no mpiexec; install granum[mpi]")


def job(ranks, *arguments, cwd, **settings):
    return subprocess.run(
        [MPIEXEC, "-n", str(ranks), sys.executable, *arguments],
        cwd=cwd,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
    )


def test_one_to_four_ranks_agree(tmp_path):
    fields = []
    for ranks in 1, 2, 3, 4:
        done = job(ranks, CHECKS, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert done.stdout.count("passed") == ranks
        fields.append(np.load(tmp_path / "field.npy"))
    for field in fields[1:]:
        # Vector lanes and a loop's tail may round `exp` differently.
        np.testing.assert_allclose(field, fields[0], rtol=1e-14)


def test_the_debug_space_agrees(tmp_path):
    checks = ["check_reducers", "check_scan", "check_functors", "check_indices"]
    done = job(2, CHECKS, *checks, cwd=tmp_path, GRANUM_DEVICE="debug")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_ghosts_of_cupy_and_torch_arrays(ranks, tmp_path):
    pytest.importorskip("cupy")
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    strict = "error:a CUDA array"
    done = job(ranks, "-W", strict, CHECKS, "gpu_arrays", cwd=tmp_path, GRANUM_DEVICE="cuda")
    assert done.returncode == 0, done.stderr


FAILING = """
import granum as pk
from granum import mpi

@pk.workunit
def shift(i, x, y):
    y[i] = x[i + 1 if i == 7 else i]

x, y = mpi.View(8, ghosts=0), mpi.View(8)
mpi.parallel_for(8, shift, x=x, y=y)
"""


@pytest.mark.parametrize("ending", ["y.gather()", "if y.comm.rank == 0: y.comm.recv()"])
def test_a_kernel_error_on_one_rank_ends_the_job(ending, tmp_path):
    (tmp_path / "failing.py").write_text(FAILING + ending)
    done = job(2, "failing.py", cwd=tmp_path)
    assert done.returncode != 0
    for part in "IndexError", "index 8", "range(4, 8)", "y[i] = x[i + 1", "on MPI rank 1 of 2":
        assert part in done.stderr


CATCHING = (
    FAILING.removesuffix("mpi.parallel_for(8, shift, x=x, y=y)\n")
    + """
def add(i, acc, x):
    acc += x[i + 1 if i == 7 else i]

def add_up(i, acc, is_final, x):
    acc += x[i + 1 if i == 7 else i]

for launch in (
    lambda: (mpi.parallel_for(8, shift, x=x, y=y), y.gather()),
    lambda: mpi.parallel_reduce(8, add, x=x),
    lambda: mpi.parallel_scan(8, add_up, x=x),
):
    try:
        launch()
    except IndexError as error:
        assert "index 8" in str(error)
        print("caught")
x.local.fill(1)
assert mpi.parallel_reduce(7, add, x=x) == 7
"""
)


def test_a_kernel_error_on_one_rank_can_be_caught_on_all(tmp_path):
    (tmp_path / "catching.py").write_text(CATCHING)
    done = job(2, "catching.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("caught") == 6


LEAVING = """
import sys
from mpi4py import MPI
from granum import mpi

x = mpi.View(9, ghosts=1)
x.exchange()
if x.comm.rank == 2:
    {}
    sys.exit()
{}
"""


@pytest.mark.parametrize(
    "leaving, waiting",
    [
        ("pass", "for _ in range(3): x.exchange()"),
        ("pass", "mpi.parallel_reduce(9, lambda i, acc: acc + x[i])"),
        ("MPI.Finalize()", "x.gather()"),
    ],
)
def test_a_rank_that_exits_leaves_no_other_waiting(leaving, waiting, tmp_path):
    (tmp_path / "leaving.py").write_text(LEAVING.format(leaving, waiting))
    done = job(3, "leaving.py", cwd=tmp_path)
    assert done.returncode != 0
    assert "MPI rank 2 has exited" in done.stderr


def test_ranks_that_make_different_calls_are_told_so(tmp_path):
    done = job(3, "-c", LEAVING.format("x.gather()", "x.scatter(range(9))"), cwd=tmp_path)
    assert "calls `scatter`, while rank 2 calls `gather`" in done.stderr


def test_ranks_may_finish_at_different_times(tmp_path):
    done = job(3, "-c", LEAVING.format("MPI.Finalize()", "x.local.fill(1)"), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


LARGE = """
import numpy as np
from granum import mpi

x = mpi.View(2 * 2**31 + 16, np.int8)
x[x.block[0].stop - 1] = x.comm.rank + 1
whole = x.gather()
assert whole is None or (whole[2**31 + 7], whole[-1], np.count_nonzero(whole)) == (1, 2, 2)
"""


@pytest.mark.skipif(not os.environ.get("GRANUM_TEST_LARGE"), reason="takes 6 GiB of memory")
def test_blocks_of_more_than_two_gibibytes_are_gathered(tmp_path):
    done = job(2, "-c", LARGE, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


PLAIN = """
import numpy as np
from mpi4py import MPI
import granum as pk

@pk.workunit
def shift(i, x, by):
    x[i + by] = 1

shift[4](np.zeros(4), MPI.COMM_WORLD.rank)
MPI.COMM_WORLD.recv()
"""


def test_a_kernel_error_ends_a_job_that_uses_mpi4py_alone(tmp_path):
    (tmp_path / "plain.py").write_text(PLAIN)
    done = job(2, "plain.py", cwd=tmp_path)
    assert done.returncode != 0
    assert "x[i + by] = 1" in done.stderr and "on MPI rank 1 of 2" in done.stderr


SHARES = """
import os
from granum.mpi._job import share_of_cores

assert 1 <= int(os.environ["GRANUM_THREADS"]) <= max(1, os.cpu_count() // 2)
everywhere, sockets = [set(range(16))] * 3, [set(range(8))] * 2 + [set(range(8, 16))]
assert [share_of_cores(rank, everywhere, None) for rank in range(3)] == [5, 5, 5]
assert [share_of_cores(rank, sockets, None) for rank in range(3)] == [4, 4, 8]
assert [share_of_cores(0, everywhere, quota) for quota in (2, 6, 99)] == [1, 2, 5]
"""


def test_ranks_share_out_the_cores(tmp_path):
    done = job(2, "-c", SHARES, cwd=tmp_path, GRANUM_THREADS="", OMP_NUM_THREADS="")
    assert done.returncode == 0, done.stderr
