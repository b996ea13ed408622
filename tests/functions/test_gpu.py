"""Whole functions on a device that has memory of its own, and on other libraries' GPU arrays."""

import os
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import granum as pk
from functions.plain import assert_same, line_of, noise


def traffic():
    return np.array([pk.stats()["bytes_to_device"], pk.stats()["bytes_to_host"]])


@pytest.fixture
def apart():
    before, view = traffic(), pk.array(np.ones(9))
    pk.parallel_reduce(9, lambda i, acc: acc + view[i])
    if not (traffic() - before).any():
        pytest.skip("needs a device with memory of its own")


@pytest.fixture(params=["cupy", "torch"])
def upload(request):
    """What makes an array of that library on the GPU."""
    library = pytest.importorskip(request.param)
    if os.environ.get("GRANUM_DEVICE", "cuda") not in ("cuda", "gpu"):
        pytest.skip("needs the CUDA back end")
    if not library.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    return library.asarray if request.param == "cupy" else lambda it: library.tensor(it).cuda()


def download(array):
    if isinstance(array, pk.ViewType):
        return np.array(array)
    return array.cpu().numpy() if hasattr(array, "cpu") else array.get()


@pk.jit
def diffuse(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.25 * (u[:-2] - 2 * u[1:-1] + u[2:])
        u[0] = 0
        for i in pk.prange(len(u)):
            u[i] *= 0.99
    return u * 2


@pk.jit
def recurrence(u):
    u *= 2
    for i in range(1, len(u)):
        u[i] += u[i - 1] / 2
    u += 1
    return u[-1]


@pytest.mark.oclgrind
def test_an_array_crosses_once_however_many_steps_there_are(apart):
    moved = []
    for steps in 2, 6:
        found, expected, before = noise(2000), noise(2000), traffic()
        assert_same((diffuse(found, steps), found), (diffuse.py_func(expected, steps), expected))
        moved.append(traffic() - before)
    assert (moved[1] - moved[0] < found.nbytes).all()


@pytest.mark.oclgrind
def test_views_stay_on_the_device_between_calls(apart):
    expected = noise(2000)
    view, before = diffuse(pk.array(noise(2000)), 1), traffic()
    for _ in range(3):
        view = diffuse(view, 1)
    assert (traffic() - before < expected.nbytes).all()
    for _ in range(4):
        expected = diffuse.py_func(expected, 1)
    assert_allclose(view, expected)


def test_the_log_names_a_line_that_forces_a_copy(apart, sandbox):
    text = "from functions.test_gpu import *\nrecurrence(noise(2000))"
    search = os.pathsep.join(sys.path)
    log = sandbox.python("-c", text, GRANUM_LOG="info", PYTHONPATH=search).stderr
    (copy,) = {line for line in log.splitlines() if "serial code copies" in line}
    assert f"test_gpu.py:{line_of(recurrence.py_func, 'u[i] +=')}:" in copy


def test_gpu_arrays_are_used_in_place(upload):
    expected, array, before = noise(300_000), upload(noise(300_000)), traffic()
    result = diffuse(array[1::2], 4)
    assert (traffic() - before < 1000).all()
    assert isinstance(result, pk.ViewType)
    assert_allclose(download(result), diffuse.py_func(expected[1::2], 4))
    assert_allclose(download(array), expected)


def test_serial_code_reads_and_writes_a_gpu_array(upload):
    expected, array = noise(5000), upload(noise(5000))
    assert_allclose(recurrence(array), recurrence.py_func(expected))
    assert_allclose(download(array), expected)


def test_a_returned_gpu_array_or_slice_aliases_it(upload):
    array = upload(np.zeros((5, 6)))
    same, column = pk.jit(lambda a: (a, a[1:, 2]))(array)
    assert same is array and type(column) is type(array)
    column += 1
    assert download(array)[:, 2].tolist() == [0, 1, 1, 1, 1]


def test_products_and_reductions_of_gpu_and_host_arrays(upload):
    @pk.jit
    def layer(x, weights, bias):
        y = np.maximum(x @ weights + bias, 0)
        return y.sum(axis=0), y.max()

    arguments = noise(200, 30), noise(30, 40) - 0.5, noise(40)
    sums, top = layer(upload(arguments[0]), upload(arguments[1]), arguments[2])
    assert_same((download(sums), top), layer.py_func(*arguments))


def test_errors_on_gpu_arrays_are_raised_at_the_call(upload):
    gather = pk.jit(lambda x, at, y: x[at] + y)
    x, at = upload(noise(9)), upload(np.arange(9))
    with pytest.raises(IndexError, match="index 9"):
        gather(x, at + 1, x)
    with pytest.raises(ValueError, match=r"x\[at\] \+ y"):
        gather(x, at, x[1:])
    assert_allclose(download(gather(x, at, x)), 2 * noise(9))


@pytest.mark.oclgrind
def test_a_failure_in_the_last_launch_is_raised_by_its_own_call():
    @pk.jit
    def scatter(target, at):
        target[at] = 3.0

    with pytest.raises(IndexError):
        scatter(pk.array(np.zeros(2)), np.arange(5))
