"""Other libraries' arrays on a real GPU: memory, streams, graphs and lifetimes."""

import gc
import os
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
if os.environ.get("GRANUM_DEVICE", "cuda") not in ("cuda", "gpu") or not torch.cuda.is_available():
    pytest.skip("needs the CUDA back end", allow_module_level=True)
pytestmark = pytest.mark.filterwarnings("error:a CUDA array")

#: Clock cycles for which a stream is kept busy, about a fifth of a second.
DELAY = 4 * 10**8


@pk.workunit
def axpy(i, a, x, y):
    y[i] += a * x[i]


@pk.workunit
def bump(i, j, a):
    a[i, j] = a[i, j] + 1


@pk.workunit
def gather(i, out, x, at):
    out[i] = x[at[i]]


@pk.workunit
def total(i, acc, x):
    acc += x[i]


def to_cupy(values):
    return cupy.asarray(values)


def to_torch(values):
    return torch.from_numpy(values).cuda()


def on_host(array):
    return array.cpu().numpy() if isinstance(array, torch.Tensor) else array.get()


def traffic():
    return pk.stats()["bytes_to_device"] + pk.stats()["bytes_to_host"]


@pytest.mark.parametrize("upload", [to_cupy, to_torch])
@pytest.mark.parametrize("dtype", ["float64", "float16", "int32", "uint8", "complex64"])
def test_any_strides_and_offsets_are_used_in_place(upload, dtype):
    expected = (np.arange(35 * 67).reshape(35, 67) % 50).astype(dtype)
    array, before = upload(expected), traffic()
    for cut in lambda a: a, lambda a: a[1:, 3::2], lambda a: a.T[5:9]:
        bump[tuple(cut(array).shape)](cut(array))
        cut(expected)[...] += 1
    assert_array_equal(on_host(array), expected)
    assert traffic() == before


def test_reversed_empty_and_bfloat16_arrays():
    x, y = cupy.arange(5.0), cupy.zeros(5)
    axpy[5](1.0, x[::-1], y)
    axpy[0](1.0, x[:0], y[:0])
    assert y.tolist() == [4, 3, 2, 1, 0]
    x = torch.linspace(-3, 3, 1001, device="cuda").bfloat16()
    y = torch.ones_like(x)
    axpy[1001](2.0, x, y)
    assert torch.equal(y, (1 + 2 * x.float()).bfloat16())


def test_libraries_views_and_host_arrays_mix():
    view, host = pk.View([100]), np.arange(100.0)
    tensor, array = torch.zeros(100, device="cuda"), cupy.zeros(100)
    axpy[100](1.0, host, tensor)
    axpy[100](2.0, tensor, view)
    axpy[100](3.0, view, array)
    axpy[100](1.0, array, tensor)
    assert_array_equal(on_host(tensor), 7 * host)
    assert pk.parallel_reduce(100, total, x=array) == 6 * host.sum()


def test_jax_arrays_are_read_and_never_written():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    x, y = pytest.importorskip("jax.numpy").arange(1000.0) * 2, cupy.zeros(1000)
    axpy[1000](1.0, x, y)
    assert_array_equal(y.get(), 2 * np.arange(1000))
    with pytest.raises(ValueError, match="`y`, which is read-only"):
        axpy[1000](1.0, y, x)


def test_numba_arrays():
    np.row_stack = np.vstack  # numba-cuda 0.30 needs this name.
    cuda = pytest.importorskip("numba.cuda")
    x, y = cuda.to_device(np.arange(20.0)), cuda.to_device(np.ones(10))
    axpy[10](1.0, x[::2], y)
    assert_array_equal(y.copy_to_host(), 1 + np.arange(0, 20, 2))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_narrow_arrays_keep_to_their_own_bytes(dtype):
    """compute-sanitizer sees any excess, since each array is an allocation of its exact size."""

    @pk.workunit
    def smooth(i, x, y):
        y[i] = (x[i] + x[i + 1] + x[i + 2]) // 3

    @pk.workunit
    def count(i, x, bins):
        pk.atomic_add(bins, [x[i] % 7], 1)

    values = (np.arange(2**21 + 3) * 37 % 101).astype(dtype)
    with cupy.cuda.using_allocator(None):
        x, y, bins = cupy.asarray(values), cupy.zeros(2**21 + 1, dtype), cupy.zeros(7, dtype)
    smooth[len(y)](x, y)
    count[701](x, bins)
    wide = values.astype(int)
    assert_array_equal(y.get(), (wide[:-2] + wide[1:-1] + wide[2:]) // 3)
    assert_array_equal(bins.get(), np.bincount(wide[:701] % 7))


def test_a_launch_is_queued_in_order_on_a_side_stream():
    x, y = torch.zeros(1000, device="cuda"), torch.zeros(1000, device="cuda")
    # Loading a kernel, as Torch does at its first use, may wait for the GPU.
    x += 0
    axpy[1000](1.0, x, y)
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        x += 3
        axpy[1000](2.0, x, y)
        assert not side.query()
        y *= 5
    side.synchronize()
    assert (y == 30).all()


def test_a_space_with_a_stream_runs_there():
    stream, x, view = cupy.cuda.Stream(non_blocking=True), cupy.zeros(1000), pk.View([1000])
    policy = pk.RangePolicy(pk.ExecutionSpaceInstance(pk.Cuda, stream), 0, 1000)
    axpy[policy](1.0, x, view)
    with stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(DELAY)
        x += 1
    axpy[policy](2.0, x, view)
    assert_array_equal(view, 2)


def test_a_tensor_that_is_dropped_lives_until_its_kernel_ends():
    x, y = torch.ones(2**20, device="cuda"), torch.zeros(2**20, device="cuda")
    axpy[len(x)](0.0, x, y)
    torch.cuda.synchronize()
    kept = weakref.ref(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        axpy[len(x)](1.0, x, y)
    del x
    gc.collect()
    # Torch would give this the memory of `x`, on a stream that does not wait.
    torch.full((2**20,), 9.0, device="cuda")
    pk.fence()
    assert (y == 1).all() and kept() is None


def test_a_failure_is_raised_at_the_call():
    out, at = cupy.zeros(3), cupy.array([0, 7, 1])
    with pytest.raises(IndexError, match="7"):
        gather[3](out, out, at)


def test_autograd_hears_of_stores():
    x = torch.ones(4, device="cuda", requires_grad=True)
    scale = torch.ones(4, device="cuda")
    loss = (x * scale).sum()
    axpy[4](1.0, x, scale)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()
    with pytest.raises(TypeError, match="detach"):
        axpy[4](1.0, scale, x * 2)
    with pytest.raises(TypeError, match="detach"):
        axpy[4](1.0, scale, pk.array(x * 2))


def test_a_torch_graph_replays_launches_and_a_fence_reports_their_failure():
    x, y, out = (torch.ones(100, device="cuda") for _ in range(3))
    at, graph = torch.arange(100, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        axpy[100](2.0, x, y)
        y += 1
        gather[100](out, y, at)
    assert (y == 1).all()
    for _ in range(3):
        graph.replay()
    pk.fence()
    assert (out == 10).all()
    at[40] = 1234
    graph.replay()
    with pytest.raises(IndexError, match="1234"):
        pk.fence()
    pk.fence()


def test_a_cupy_graph_replays_launches_on_views_and_teams():
    @pk.workunit
    def reverse(team, x):
        row = pk.ScratchView1D[float](team.team_scratch(1), 64)
        row[team.team_rank()] = x[team.team_rank()]
        team.team_barrier()
        x[team.team_rank()] = row[63 - team.team_rank()]

    x, view, stream = cupy.arange(64.0), pk.View([64]), cupy.cuda.Stream(non_blocking=True)
    teams = pk.TeamPolicy(1, 64).set_scratch_size(1, pk.PerTeam(512))
    axpy[64](0.0, x, view)
    pk.fence()
    with stream:
        stream.begin_capture()
        reverse[teams](x)
        axpy[64](1.0, x, view)
        with pytest.raises(pk.DeviceError, match="cannot be captured"):
            pk.parallel_reduce(64, total, x=x)
        graph = stream.end_capture()
        graph.launch()
        assert_array_equal(view, np.arange(64)[::-1])
        graph.launch()
    assert_array_equal(view, 63)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_graph_takes_launches_on_views_alone(library):
    x, y, other = (pk.View([50], space=pk.CudaSpace) for _ in range(3))
    on_gpu, dropped = pk.RangePolicy(pk.Cuda, 0, 50), [torch.from_dlpack(other)]
    x.fill(1)
    axpy[on_gpu](1.0, x, y)

    def launches():
        axpy[on_gpu](2.0, x, y)
        dropped.clear()
        axpy[on_gpu](1.0, y, x)

    if library == "torch":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            launches()
        replay = graph.replay
    else:
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            launches()
            replay = stream.end_capture().launch
    replay()
    replay()
    assert_array_equal(y, 11)
    assert_array_equal(x, 15)


@pytest.mark.parametrize("share", [torch.from_dlpack, cupy.from_dlpack, cupy.asarray])
def test_a_views_memory_is_shared(share):
    view = pk.View([30, 20], space=pk.CudaSpace)
    bump[pk.MDRangePolicy(pk.Cuda, [0, 0], [30, 20])](view)
    before, shared = traffic(), share(view[2:, ::2])
    shared *= 5
    bump[pk.MDRangePolicy(pk.Cuda, [0, 0], [30, 20])](view)
    assert float(shared.sum()) == 6 * 28 * 10 and traffic() == before
    view[2, 0] = -1
    assert float(shared[0, 0]) == -1
    assert np.asarray(view).sum() == np.from_dlpack(view).sum() == 2 * 600 + 4 * 280 - 7


def test_a_standard_arrays_memory_is_shared():
    import granum.array_api as xp

    array = xp.arange(10.0, device=pk.Cuda) * 2
    tensor = torch.from_dlpack(array)
    assert tensor.is_cuda and cupy.asarray(array).data.ptr == tensor.data_ptr()
    tensor += 1
    assert float(xp.sum(array)) == 100
    assert not torch.from_dlpack(pk.View([3], space=pk.HostSpace)).is_cuda


def test_kernels_have_their_names_in_profiles():
    x = torch.ones(1000, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as theirs:
        with pk.profile() as ours:
            axpy[1000](1.0, x, x)
        torch.cuda.synchronize()
    assert any(event.name.startswith("axpy") for event in theirs.events())
    assert [(kernel.name, kernel.calls) for kernel in ours.kernels] == [("axpy", 1)]
