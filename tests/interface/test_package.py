"""The public names, their types and their meaning on the host."""

import inspect
import operator
import pathlib
import re
from enum import Enum

import jedi
import numpy as np
import pytest
import scipy.special

import granum as pk

SUBMODULES = "array_api", "interface", "kokkos_manager", "lib", "linalg", "mpi", "torch"


def test_every_public_name_has_a_docstring():
    from granum import array_api, mpi

    modules = {pk: dir(pk), array_api: array_api.__all__, mpi: mpi.__all__}
    values = [(name, getattr(it, name)) for it, names in modules.items() for name in names]
    values = [(name, value) for name, value in values if name[0] != "_" and callable(value)]
    for name, cls in list(values):
        # The members of `View1D` and its like are those of `View`.
        has_members = inspect.isclass(cls) and not re.fullmatch(r"View\dD", name)
        members = inspect.getmembers(cls) if has_members else []
        values += [
            (f"{name}.{member}", value)
            for member, value in members
            if member[0] != "_" and (inspect.isfunction(value) or isinstance(value, property))
        ]
    assert [name for name, value in values if not inspect.getdoc(value)] == []


def test_an_editor_completes_every_public_name():
    script = jedi.Script("import granum as pk; pk.", environment=jedi.InterpreterEnvironment())
    offered = {completion.name for completion in script.complete()}
    differing = offered.symmetric_difference(dir(pk))
    assert {name for name in differing if name[0] != "_"} <= {*SUBMODULES}


def test_enum_members_are_top_level_names():
    enums: list[type[Enum]] = [pk.ExecutionSpace, pk.MemorySpace, pk.Layout, pk.Trait]
    assert all(getattr(pk, member.name) is member for enum in enums for member in enum)
    assert pk.ExecutionSpace("OpenMP") is pk.OpenMP is pk.get_default_space()


def test_defaults_follow_the_space():
    assert pk.is_host_execution_space(pk.Serial) and not pk.is_host_execution_space(pk.Cuda)
    pk.set_default_space(pk.Cuda)
    pk.enable_uvm()
    try:
        assert pk.is_uvm_enabled() and pk.RangePolicy(pk.Default, 0, 1).space is pk.Cuda
        assert pk.get_default_memory_space(pk.Default) is pk.CudaUVMSpace
        assert pk.get_default_layout(pk.CudaSpace) is pk.LayoutLeft
    finally:
        pk.disable_uvm()
        pk.set_default_space(pk.OpenMP)
    assert pk.get_default_memory_space(pk.Cuda) is pk.CudaSpace


def test_team_policy_forms():
    sizes = operator.attrgetter("space", "league_size", "team_size", "vector_length")
    assert sizes(pk.TeamPolicy(4, pk.AUTO)) == (pk.OpenMP, 4, -1, -1)
    assert sizes(pk.TeamPolicy(4, "auto", 8)) == (pk.OpenMP, 4, -1, 8)
    assert sizes(pk.TeamPolicy(pk.Serial, 4, 2)) == (pk.Serial, 4, 2, -1)
    assert sizes(pk.TeamPolicy(pk.Cuda, 4, 16, 32)) == (pk.Cuda, 4, 16, 32)
    assert pk.ScratchView2D[pk.float].shmem_size(4, 6) == 96


def test_atomics_on_the_host_return_the_old_value():
    view = pk.View([2, 2], pk.int64)
    steps = [("add", 7, 7), ("mul", 6, 42), ("sub", 1, 41), ("div", 2, 20), ("mod", 12, 8)]
    steps += [("or", 3, 11), ("and", 6, 2), ("xor", 7, 5), ("lshift", 3, 40), ("rshift", 1, 20)]
    old = 0
    for name, operand, new in [*steps, ("min", 9, 9), ("max", 10, 10)]:
        assert getattr(pk, f"atomic_fetch_{name}")(view, [1, 0], operand) == old
        old = new
    pk.atomic_add(view, [1, 0], 2)
    pk.atomic_increment(view, [1, 0])
    assert pk.atomic_compare_exchange(view, [1, 0], 0, 1) == 13
    assert pk.atomic_compare_exchange(view, [1, 0], 13, 1) == 13
    assert np.asarray(view).tolist() == [[0, 0], [1, 0]]


def test_bessel_functions_on_the_host():
    for x in (0.0, -0.3, 7.5, 300.0):
        assert pk.cyl_bessel_j0(x) == pytest.approx(scipy.special.j0(x), abs=1e-13)
        assert pk.cyl_bessel_j1(x) == pytest.approx(scipy.special.j1(x), abs=1e-13)


def test_devices_and_stats():
    assert pk.devices() and all(it.name and it.driver for it in pk.devices())
    assert {it.kind for it in pk.devices()} <= {"cpu", "gpu"}
    pk.set_device_id(0)
    before = pk.stats()
    assert set(before) == {"compiles", "disk_hits", "launches", "bytes_to_device", "bytes_to_host"}
    pk.parallel_reduce(4, lambda i, acc: acc + i)
    assert pk.stats()["launches"] == before["launches"] + 1


ALIASES = """\
import logging, os, sys
import granum, granum._command._alias
assert not hasattr(sys.modules["granum"], "_debug") and logging.getLogger().level == logging.WARNING
if os.path.exists("/proc/self/maps"):
    assert "OpenCL" not in open("/proc/self/maps").read()
granum._command._alias.install()
import pykokkos as pk
import pykokkos.kokkos_manager
from pykokkos import *
from pykokkos.interface import View as Same, float as single
from pykokkos.interface.data_types import double, int32
from pykokkos.interface.views import from_numpy
assert pk is granum and Same is View and single is pk.float32 and float(0.1) == 0.1
assert pykokkos.kokkos_manager.__name__ == "granum.kokkos_manager"
initialize(), flush(), finalize(), finalize()
"""


def test_import_is_quiet_and_the_alias_has_the_submodules(write, python):
    done = python(write("aliases", ALIASES))
    assert (done.stdout, done.stderr) == ("", "")


TYPED = """\
import numpy as np
import granum as pk

@pk.workunit(fastmath=True)
def dot(i: int, acc: pk.Acc[float], low: pk.Min[float], x: pk.View1D[pk.double]) -> None:
    acc += x[i] * x.extent(0)
    low.join(x[i])

@pk.workunit
def rows(team: pk.TeamMember, out: pk.View2D[float]) -> None:
    row: pk.ScratchView1D[float] = pk.ScratchView1D(team.team_scratch(0), 4)

    def body(j: int) -> None:
        row[j] = 1.0
        pk.atomic_add(out, [team.league_rank(), j], row[j])

    pk.parallel_for(pk.TeamThreadRange(team, 4), body)

@pk.function
def first(x: pk.View1D[float]) -> float:
    return float(x[0])

@pk.functor
class Filler:
    def __init__(self, n: int) -> None:
        self.x: pk.View1D[pk.float] = pk.View([n], pk.float, layout=pk.LayoutLeft)
        self.n: pk.int32 = n

    @pk.workunit
    def fill(self, i: int) -> None:
        self.x[i] = self.n * 2

filler = Filler(4)
filler.x.fill(0)
room = pk.ScratchView1D[float].shmem_size(4)
policy = pk.TeamPolicy(2, pk.AUTO).set_scratch_size(0, pk.PerTeam(room))
pk.parallel_for(pk.RangePolicy(pk.Default, 0, 4), filler.fill)
filler.fill[4]()
total, low = dot[4](np.ones(4))
first(pk.View([4]))
seconds: str = pk.Timer().seconds()  # type: ignore[assignment]
peak: float = pk.max(pk.sin(pk.linspace(0, pk.pi, 5)))
pk.array_api.zeros(3)
pk.parallel_fro(4, dot)  # type: ignore[attr-defined]
names: list[str] = [device.name for device in pk.devices()]
"""


def test_a_program_type_checks_and_the_stub_matches(write, python):
    python("-m", "mypy", "--strict", write("typed", TYPED))
    python("-m", "mypy.stubtest", "granum._native")


SENT = """\
import pickle
import cloudpickle
import granum as pk

def half(x):
    return x / 2

@pk.workunit(fastmath=True)
def total(i, acc: pk.Acc[float], step=3):
    acc += half(i * step)

assert pickle.loads(pickle.dumps(total)) is total
with open("sent", "wb") as file:
    cloudpickle.dump(total, file)
"""


def test_a_script_s_workunit_travels_with_its_text(write, python):
    script = write("sender", SENT)
    python(script)
    script.unlink()
    assert (
        python("-c", "import pickle; print(pickle.load(open('sent', 'rb'))[4]())").stdout == "9.0\n"
    )


DASK = """\
import dask
import granum as pk

@pk.workunit
def total(i, acc: pk.Acc[float], step):
    acc += i * step

if __name__ == "__main__":
    sums = [dask.delayed(pk.parallel_reduce)(4, total, step=1.0), dask.delayed(total[4])(2.0)]
    for scheduler in ("threads", "processes"):
        print(dask.compute(*sums, scheduler=scheduler, num_workers=2))
"""


def test_workunits_run_under_dask(write, python):
    assert python(write("tasks", DASK)).stdout == "(6.0, 12.0)\n" * 2


PROFILED = """\
import sys
import pykokkos as pk

def count(i, acc):
    acc += 1

print([pk.parallel_reduce(4, count) for _ in range(3)], sys.argv[1:])
sys.exit(0)
"""


def test_run_with_a_profile(write, python):
    done = python("-m", "granum", "run", "--profile", write("timed", PROFILED), "--profile")
    assert done.stdout == "[4.0, 4.0, 4.0] ['--profile']\n"
    rows = [line.split()[:2] for line in done.stderr.splitlines()]
    assert rows == [["kernel", "calls"], ["count", "3"]]


def test_the_reference_has_every_public_name():
    page = (pathlib.Path(__file__).parents[2] / "docs" / "api.md").read_text()
    documented = set(re.findall(r"`(\w+)", page))
    public = [
        name for name in dir(pk) if name[0] != "_" and not inspect.ismodule(getattr(pk, name))
    ]
    assert [name for name in public if name not in documented] == []
