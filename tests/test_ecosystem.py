"""Other libraries' arrays as views and arguments, and views in other libraries."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk


@pk.workunit
def add(i, total, part):
    total[i] += part[i]


def test_torch_tensors_share_memory_both_ways():
    torch = pytest.importorskip("torch")
    tensor = torch.zeros(6, dtype=torch.float64)
    part = torch.ones(3, dtype=torch.float64, requires_grad=True)
    pk.parallel_for(3, add, total=tensor[::2], part=part)
    pk.parallel_for(3, add, total=pk.array(tensor[:3]), part=pk.array(part))
    assert tensor.tolist() == [2, 1, 2, 0, 1, 0]
    view = pk.View([3])
    shared = torch.from_dlpack(view)
    shared[0] = 5
    pk.parallel_for(3, add, total=view, part=part)
    assert shared.tolist() == list(view) == [6, 1, 1]
    negated = torch.full([3], 1j).conj().imag
    with pytest.raises(TypeError, match="resolve_neg"):
        pk.parallel_for(3, add, total=view, part=negated)


def test_pandas_columns():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"x": [1.0, 2.0, 3.0], "y": [10.0, 20.0, 30.0]})
    total = pk.View([3])
    pk.parallel_for(3, add, total=total, part=frame["x"])
    pk.parallel_for(3, add, total=total, part=pk.array(frame["y"]))
    assert np.shares_memory(pk.array(frame["y"]), frame["y"].to_numpy())
    frame["sum"] = total
    assert frame["sum"].tolist() == pandas.Series(total).tolist() == [11, 22, 33]


def test_a_view_of_a_mapped_file_writes_to_it(tmp_path):
    path = tmp_path / "mapped"
    view = pk.array(np.memmap(path, np.float64, "w+", shape=3))
    pk.parallel_for(3, add, total=view, part=np.arange(3.0))
    assert_array_equal(np.fromfile(path), [0, 1, 2])
    with pytest.raises(ValueError, match="total"):
        pk.parallel_for(3, add, total=pk.array(np.memmap(path, np.float64, "r")), part=view)


def test_matplotlib_plots_views():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    values = np.arange(6.0).reshape(2, 3)
    view, axes = pk.asarray(values, copy=True), figure.subplots()
    (line,) = axes.plot(view[0, :], view[1, :])
    assert_array_equal(line.get_xydata(), values.T)
    assert_array_equal(axes.imshow(view).get_array(), values)
    assert_array_equal(axes.scatter(view[0, :], view[1, :]).get_offsets(), values.T)
    assert axes.hist(view[0, :], bins=3)[0].tolist() == [1, 1, 1]


def test_a_pickled_view_is_a_view_like_any_other():
    view = pk.View([3])
    pk.parallel_for(3, add, total=view, part=np.ones(3))
    restored = pickle.loads(pickle.dumps(view))
    pk.parallel_for(3, add, total=restored, part=view)
    assert (list(restored), list(view)) == ([2, 2, 2], [1, 1, 1])
