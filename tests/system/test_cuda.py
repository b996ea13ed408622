"""What the CUDA back end asks of a fake driver. tests/cuda has the tests for a real GPU."""

import importlib.util
import textwrap

import pytest

pytestmark = pytest.mark.once

START = """
import ctypes, gc, pathlib, time, weakref
import numpy as np
import granum as pk

driver = ctypes.CDLL("libcuda.so")

class Foreign:
    def __init__(self, stream=None, gpu=0, read_only=False):
        self.memory = np.zeros(2048)
        self.address = self.memory.ctypes.data + (2048 * gpu - self.memory.ctypes.data) % 4096
        self.__cuda_array_interface__ = {
            "shape": (8,), "typestr": "<f8", "data": (self.address, read_only), "stream": stream
        }

class Stream:
    def __init__(self, handle):
        self.ptr = handle

def on_stream(handle):
    return pk.RangePolicy(pk.ExecutionSpaceInstance(pk.Cuda, Stream(handle)), 0, 8)

def calls():
    log = pathlib.Path("log")
    lines = log.read_text().splitlines()
    log.unlink()
    return [line.partition(", at")[0] for line in lines]

def error_of(launch):
    try:
        launch()
    except Exception as error:
        return f"{type(error).__name__}: {error}"

@pk.workunit
def double(i, x, y):
    x[i] = 2 * y[i]
"""


@pytest.fixture
def run(sandbox):
    if not importlib.util.find_spec("nvidia"):
        pytest.skip("needs granum[cuda]")
    sandbox.use_only()
    sandbox.compile_library("../cuda/fake_cuda.c", "libcuda.so")
    sandbox.variables |= {"LD_LIBRARY_PATH": sandbox.folder, "FAKE_CUDA_LOG": "log"}
    sandbox.variables |= dict.fromkeys(["GRANUM_CLANG", "GRANUM_NVRTC", "GRANUM_SCHEDULE"])

    def run(text, **variables):
        done = sandbox.python(sandbox.write("main.py", START + textwrap.dedent(text)), **variables)
        assert done.stderr == ""

    return run


def test_a_launch_follows_its_arrays_to_their_gpu_and_stream(run):
    run("""
        x, y = Foreign(7, gpu=1), Foreign(7, gpu=1)
        double[8](x, y)
        assert pathlib.Path("log").read_text().endswith(f"at {x.address}\\n")
        assert calls() == ["double_for_ runs on GPU 1, stream 7"]
        assert pk.stats()["bytes_to_device"] == pk.stats()["bytes_to_host"] == 0

        double[pk.RangePolicy(0, 8)](Foreign(), Foreign(8))
        assert calls() == [
            "1 waits for 8", "double_for_ runs on GPU 0, stream 1", "8 waits for 1"
        ]

        double[on_stream(5)](pk.View([8]), pk.View([8]))
        assert calls() == [
            "5 waits for 99", "double_for_ runs on GPU 0, stream 5", "99 waits for 5"
        ]

        assert "`x` is on GPU 0 and `y` on GPU 1" in error_of(lambda: double[8](Foreign(), y))
        fixed, on_cpu = Foreign(read_only=True), pk.RangePolicy(pk.OpenMP, 0, 8)
        assert "`x`, which is read-only" in error_of(lambda: double[8](fixed, Foreign()))
        assert "cannot copy this Foreign" in error_of(lambda: double[on_cpu](x, y))
    """)


def test_a_first_launch_takes_the_stream_of_the_thread_that_makes_it(run):
    run("""
        import threading
        current = threading.local()
        current.stream = 7

        class Current:
            @property
            def __cuda_array_interface__(self):
                return memory.__cuda_array_interface__ | {"stream": vars(current).get("stream")}

        memory = Foreign()
        double[8](Current(), Current())
        assert calls() == ["double_for_ runs on GPU 0, stream 7"]
    """)


def test_arrays_live_until_their_kernel_ends(run):
    run("""
        x, y = Foreign(), Foreign()
        double[8](x, y)
        pk.fence()
        busy, kept = ctypes.c_int.in_dll(driver, "is_busy"), weakref.ref(y)
        busy.value = 1
        double[8](x, y)
        del y
        time.sleep(0.1)
        assert kept()
        busy.value = 0
        for _ in range(6000):
            if kept():
                time.sleep(0.01)
        assert not kept()
    """)


def test_a_capture_takes_only_what_can_be_replayed(run):
    run("""
        x, view = Foreign(7), pk.View([8])
        double[pk.RangePolicy(pk.Cuda, 0, 8)](view, view)
        calls()
        ctypes.c_size_t.in_dll(driver, "capturing").value = 7
        double[9](x, view)
        assert calls() == ["double_for_ runs on GPU 0, stream 7"]
        assert "on the host" in error_of(lambda: double[8](x, np.zeros(8)))
        assert "result" in error_of(lambda: pk.parallel_reduce(8, lambda i, acc: acc + x[i]))
    """)


def test_a_capture_takes_launches_on_views_alone_and_refuses_a_random_pool(run):
    run("""
        import sys, threading, types
        a, b, on_gpu = pk.View([8]), pk.View([8]), pk.RangePolicy(pk.Cuda, 0, 8)
        double[on_gpu](a, b)
        calls()
        current = types.SimpleNamespace(ptr=7, is_capturing=lambda: True)
        cuda = types.SimpleNamespace(get_current_stream=lambda: current)
        sys.modules["cupy"] = types.SimpleNamespace(cuda=cuda)
        ctypes.c_size_t.in_dll(driver, "capturing").value = 7

        # The earlier launch must end first, since a replay would not wait for it.
        busy = ctypes.c_int.in_dll(driver, "is_busy")
        busy.value, sent = 1, pk.stats()["bytes_to_device"]
        threading.Timer(0.2, setattr, (busy, "value", 0)).start()
        for _ in range(2):
            double[on_gpu](a, b)
            assert calls() == ["double_for_ runs on GPU 0, stream 7"] and not busy.value
        assert pk.stats()["bytes_to_device"] == sent, "the host's copy is stale"
        assert "on the host" in error_of(lambda: double[on_gpu](np.zeros(8), np.zeros(8)))

        @pk.functor
        class Noise:
            def __init__(self):
                self.x, self.pool = a, pk.RandomPool(1)

            @pk.workunit
            def draw(self, i):
                self.x[i] = pk.rand(float)

        assert "same numbers" in error_of(lambda: pk.parallel_for(on_gpu, Noise().draw))
    """)


def test_shared_memory_outlives_a_resize_of_its_view(run):
    run("""
        def address(view):
            return view.__cuda_array_interface__["data"][0]

        view = pk.View([8], space=pk.CudaSpace)
        shared = [address(view)]
        for size in 8, 8, 16:
            pk.resize(view, size + 1)
            pk.resize(view, size)
            shared.append(address(view))
        others = [pk.View([8], space=pk.CudaSpace) for _ in range(4)]
        assert len({*shared, *map(address, others)}) == 8
    """)


def test_a_shared_view_stays_the_same_on_both_sides(run):
    run("""
        view = pk.View([2, 4], space=pk.CudaSpace, layout=pk.LayoutRight)
        view[1, 2] = 5
        alias = view.data
        assert not hasattr(view, "__cuda_array_interface__") and view.__dlpack_device__() == (1, 0)
        del alias
        assert view.__dlpack_device__() == (2, 0)
        capsule = view.__dlpack__(stream=1, max_version=(1, 0))
        assert "versioned" in repr(capsule) and not view.data.flags.writeable
        del capsule
        assert np.from_dlpack(view)[1, 2] == 5 and view.data.flags.writeable
        with np.testing.assert_raises_regex(BufferError, "reversed"):
            view[:, ::-1].__dlpack__(stream=1)

        address = view.__cuda_array_interface__["data"][0]
        there = np.ctypeslib.as_array((ctypes.c_double * 8).from_address(address))
        there[0] = 1
        view[0, 1] = 2
        assert there.tolist() == view.data.ravel().tolist() == [1, 2, 0, 0, 0, 0, 5, 0]
        view.fill(3)
        double[pk.RangePolicy(pk.OpenMP, 0, 4)](view[0, :], np.arange(4.0))
        assert there.tolist() == [0, 2, 4, 6, 3, 3, 3, 3]
        assert not hasattr(pk.View([4]), "__cuda_array_interface__")
    """)


def test_views_are_filled_where_they_are(run):
    run("""
        for dtype in np.int8, np.int16, np.float32, np.float64, np.complex128:
            view = pk.View([37], dtype)
            pk.parallel_for(pk.RangePolicy(pk.Cuda, 0, 1), lambda i: view[i], view)
            view[1:].fill(-3)
            assert view.data.tolist() == [0] + [-3] * 36
    """)


def test_without_nvrtc_arrays_are_copied_after_a_warning_with_the_cure(run):
    script = """
        import warnings
        Foreign.get = lambda self: np.ones(8)
        with warnings.catch_warnings(record=True) as caught:
            out = np.zeros(8)
            double[8](out, Foreign())
        assert out.tolist() == [2] * 8 and "granum[cuda]" in str(caught[0].message)
    """
    run(script, GRANUM_NVRTC="none")


def test_the_doctor_tries_each_gpu(run, sandbox):
    sandbox.variables["FAKE_CUDA_LOG"] = None
    _, *gpus = sandbox.listing("doctor", status=1)
    assert [(it["driver"], it["kind"]) for it in gpus] == [("CUDA", "gpu")] * 2
    assert "wrong result" in gpus[0]["problem"] and "libnvrtc" in gpus[0]["library"]
