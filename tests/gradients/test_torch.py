"""`granum.torch.function`, judged by Torch's own finite differences."""

import math

import numpy as np
import pytest

import granum as pk

torch = pytest.importorskip("torch")
function = pytest.importorskip("granum.torch").function


@pytest.fixture(params=["cpu", "cuda"])
def tensor(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    torch.manual_seed(0)
    return lambda *shape: torch.rand(shape, dtype=torch.float64).to(request.param).requires_grad_()


@pk.jit
def smooth(x, weight, steps):
    out, total = np.empty(x.shape), 0.0
    for i in pk.prange(len(x)):
        level = x[i, 0]
        for j in range(x.shape[1]):
            for _ in range(steps):
                level += weight[j] * math.sin(x[i, j] - level)
            out[i, j] = level
        total += level
    return out[:, ::-1], total, steps, x[0]


def test_gradcheck(tensor):
    def call(x, weight):
        out, total, steps, row = function(smooth)(x.T, weight.expand(5), 2)
        assert steps == 2 and out.device == total.device == x.device
        return out, total, row

    assert torch.autograd.gradcheck(call, (tensor(5, 3), tensor(1)), nondet_tol=1e-12)


def test_it_takes_part_in_a_larger_graph(tensor):
    @function
    @pk.jit
    def cubes(x, scale):
        return scale * (x**3).sum()

    x = tensor(6)
    (cubes(x.exp(), 2.0) ** 2).backward()
    (expected,) = torch.autograd.grad((2 * (3 * x).exp().sum()) ** 2, x)
    torch.testing.assert_close(x.grad, expected)
    with torch.no_grad():
        assert not cubes(x, 1.0).requires_grad


def test_a_store_in_a_tensor_that_requires_a_gradient_is_refused(tensor):
    @function
    @pk.jit
    def square(x):
        x *= x
        return x

    x = tensor(3)
    before = x.detach().clone()
    with pytest.raises(ValueError, match="may store in `x`"):
        square(x)
    assert torch.equal(x, before)
