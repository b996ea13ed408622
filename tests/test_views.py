"""Views on the host: making them, indexing them, and handing them to other libraries."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

ELEMENTS = {
    pk.int8: np.int8,
    pk.int16: np.int16,
    pk.int32: np.int32,
    pk.int64: np.longlong,
    pk.uint8: np.uint8,
    pk.uint16: np.uint16,
    pk.uint32: np.uint32,
    pk.uint64: np.ulonglong,
    pk.float32: np.float32,
    pk.float64: np.float64,
    pk.bool: np.bool_,
    pk.complex64: np.complex64,
    pk.complex128: np.complex128,
}


class Grid(pk.View):
    def __init__(self, side, *, label):
        super().__init__([side, side], pk.int32, layout=pk.LayoutLeft)
        self.label = label


def counting(*shape):
    values = np.arange(np.prod(shape), dtype=float).reshape(shape)
    view = pk.View(shape)
    view[:] = values
    return view, values


def test_each_type_starts_as_zeros_of_its_numpy_class():
    for dtype, element in ELEMENTS.items():
        for view in pk.View([3], dtype), pk.array(np.zeros(3, dtype.np_equiv)):
            assert view.dtype is dtype
            assert type(view[1]) is element
            assert_array_equal(view, [0, 0, 0])


def test_spellings_of_types():
    spellings = {
        pk.int32: [int, "int32", np.int32, np.dtype("i4"), pk.DataType.int32],
        pk.float32: [pk.float, "f4", pk.DataType.float, pk.DataType.float32],
        pk.float64: [float, pk.double, pk.real, pk.DataType.real, pk.DataType.double],
        pk.bool: [bool, np.bool_],
    }
    for dtype, others in spellings.items():
        assert [pk.View([1], other).dtype for other in others] == [dtype] * len(others)
    for unknown in "text", str, object, np.bytes_, None, 3, pk.DataTypeClass:
        with pytest.raises(TypeError, match="not an element type"):
            pk.View([1], unknown)


def test_type_classes():
    assert pk.float.value == pk.float32.value != pk.double.value == pk.float64.value
    assert pk.int8 == pk.DataType.int8 == pk.int8 != pk.DataType.uint8
    assert {pk.int8: "found"}[pk.DataType.int8] == "found"
    assert str(pk.View([1]).dtype).endswith(".float64'>")
    assert issubclass(pk.real, pk.DataTypeClass) and pk.real.np_equiv is None
    assert np.zeros(1, pk.uint16).dtype == np.uint16
    assert (pk.int32(-2.7), pk.uint8(300), pk.complex64(1, 2).imag) == (-2, 44, 2)


def test_the_default_precision_applies_to_new_views():
    before = pk.View([1])
    pk.set_default_precision(pk.int16)
    try:
        assert pk.get_default_precision() is pk.View([1]).dtype is pk.int16
        with pytest.raises(TypeError):
            pk.set_default_precision("single precision")
    finally:
        pk.set_default_precision(pk.double)
    assert before.dtype is pk.View([1]).dtype is pk.float64


def test_shapes():
    for shape in (), (0,), (0, 3), (6, 0), (2,) * 8:
        view = pk.View(list(shape))
        assert (view.shape, view.ndim, view.rank()) == (shape, len(shape), len(shape))
        assert view.size == np.zeros(shape).size
    assert pk.View(5).shape == pk.View(np.int64(5)).shape == (5,)
    view = pk.View([2, 3])
    assert (len(view), view.extent(1), pk.View([]).extent(0), list(pk.View([]))) == (2, 3, 0, [])
    with pytest.raises(ValueError, match="no dimension 2"):
        view.extent(2)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ([[2, -1]], ValueError, "negative"),
        ([[1] * 9], ValueError, "at most 8"),
        ([[2.5]], TypeError, "shape"),
        ([[2], float, pk.LayoutLeft], TypeError, "MemorySpace"),
        ([[2**57]], MemoryError, "allocate"),
        ([[2**40, 2**40]], MemoryError, "allocate"),
    ],
)
def test_bad_views_are_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        pk.View(*arguments)


def test_layouts():
    right, left = pk.View([2, 3]), pk.View([2, 3], float, pk.CudaSpace)
    assert (right.layout, right.space, right.data.strides) == (
        pk.LayoutRight,
        pk.HostSpace,
        (24, 8),
    )
    assert (left.layout, left.space, left.data.strides) == (pk.LayoutLeft, pk.CudaSpace, (8, 16))
    assert pk.View([2], layout=pk.LayoutLeft).layout is pk.LayoutLeft
    assert pk.array(np.zeros((2, 3), order="F")).layout is pk.LayoutLeft
    assert all(pk.View([size]).data.ctypes.data % 64 == 0 for size in range(1, 20))


def test_subclasses_have_their_own_constructors():
    grid = Grid(2, label="heat")
    grid[0][1] = 7
    restored = pickle.loads(pickle.dumps(grid))
    assert (type(restored), restored.label, restored.layout) == (Grid, "heat", pk.LayoutLeft)
    assert_array_equal(restored, [[0, 7], [0, 0]])
    with pytest.raises(TypeError, match="never called"):
        Grid.__new__(Grid)[0]


def test_wrapping_shares_memory():
    base = np.zeros(6)
    view = pk.array(base[::-2])
    view[0], base[1] = 5, 1
    assert (base[5], view[2]) == (5, 1)
    flags = np.zeros(2, bool)
    pk.array(flags)[1] = True
    pk.View([6], trait=pk.Unmanaged, array=base)[0] = 9
    assert flags[1] and base[0] == 9
    assert pk.array([np.ones(2, np.int8)] * 3).shape == (3, 2)
    assert (pk.array(np.float32(2)).dtype, pk.array([1]).dtype) == (pk.float32, pk.int64)
    with pytest.raises(RuntimeError, match="cannot hold"):
        pk.array(["text"])
    with pytest.raises(ValueError, match="has shape"):
        pk.View([7], array=base)
    with pytest.raises(TypeError, match="holds float64"):
        pk.View([6], int, array=base)


def test_conversions_copy_only_if_they_must():
    values = np.array([1.5, -2.5])
    view = pk.asarray(values)
    assert np.shares_memory(view, values) and pk.asarray(view) is view
    assert not np.shares_memory(pk.asarray(view, copy=True), values)
    assert not np.shares_memory(pk.astype(view, pk.double), values)
    for converted in pk.asarray(values, dtype=pk.int8), pk.astype(view, pk.int8):
        assert_array_equal(converted.data, values.astype(np.int8), strict=True)
    assert float(pk.asarray(np.pi)) == np.pi
    with pytest.raises(ValueError, match="copy"):
        pk.asarray(values, dtype=pk.int8, copy=False)


def test_integers_index_as_in_numpy():
    view, values = counting(2, 3, 4)
    for array in view, values:
        array[1][2][3] = 50
        array[0][-1][0] += 7
        array[np.int64(1), 0, np.uint8(2)] = -1
    assert_array_equal(view, values)
    assert type(view[1]) is type(view[1, 2]) is np.ndarray
    assert type(view[1, 2, np.int32(3)]) is np.float64
    assert [type(row) for row in view] == [np.ndarray] * 2
    assert list(view[0, 0, :]) == list(values[0, 0])
    for key in 2, -3, (0, 3, 0), (0, 0, 0, 0), 1.0:
        with pytest.raises(IndexError):
            view[key]


def test_slices_are_subviews():
    view, values = counting(3, 4, 5)
    for key in np.s_[1:], np.s_[1, :], np.s_[:, :2, 1:4], np.s_[::-1, 2, ::2], np.s_[0, 0, 3:3]:
        part = view[key]
        assert isinstance(part, pk.Subview) and part.shape == values[key].shape
        part[:] += 0.5
        values[key] += 0.5
    view[:, :] *= 2
    assert_array_equal(view, 2 * values)
    outer = view[1:]
    inner = outer[:, 0]
    assert inner.parent_view is outer and inner.base_view is view


def test_masks_and_lists_select_copies():
    view, values = counting(3, 2)
    mask = np.array([True, False, True])
    for chosen in view[pk.array(mask), :], view[mask], view[[0, 2]]:
        assert type(chosen) is pk.View and not np.shares_memory(chosen, view)
        assert_array_equal(chosen, values[mask])
    view[pk.array(mask)] = 0
    assert_array_equal(view, [[0, 0], [2, 3], [0, 0]])


def test_assignment_converts_and_broadcasts():
    view = pk.View([2, 2], pk.uint8)
    view[:] = [1.9, 2.9]
    view[1] = pk.array([3, 4])
    assert_array_equal(view, [[1, 2], [3, 4]])
    with pytest.raises(OverflowError):
        view[:] = -1
    view.data += 1
    assert_array_equal(view, [[2, 3], [4, 5]])
    view.data = np.full((2, 2), 6.5)
    view[:, 0].fill(8.5)
    assert_array_equal(view.data, np.array([[8, 6], [8, 6]], np.uint8), strict=True)


def test_resizing_keeps_what_fits():
    view, _ = counting(2, 3)
    earlier = view[:, 0]
    view.resize(0, 3)
    view.resize(1, 2)
    earlier.fill(-1)
    assert view.size == 6
    assert_array_equal(view, [[0, 1], [3, 4], [0, 0]])
    pk.resize(view, 1, 3)
    view.set_precision(pk.int16)
    for bad in lambda: view.resize(2, 1), lambda: view.resize(0, -1), lambda: pk.resize(view, 1):
        with pytest.raises(ValueError):
            bad()
    with pytest.raises(MemoryError):
        view.resize(0, 2**57)
    assert_array_equal(view.data, np.array([[0, 1, 0]], np.int16), strict=True)


def test_deep_copy():
    source, values = counting(2, 3)
    target, plain = pk.View([2, 3], int, layout=pk.LayoutLeft), np.zeros((2, 3))
    pk.deep_copy(target, source)
    pk.deep_copy(plain, target)
    assert_array_equal(plain, values)
    pk.deep_copy(source, 4)
    assert_array_equal(source, np.full((2, 3), 4))
    with pytest.raises(ValueError, match="cannot copy shape"):
        pk.deep_copy(target, np.zeros(3))


def test_one_element_is_a_number():
    assert (float(pk.array([2.5])), int(pk.array(2.5)), bool(pk.View([1]))) == (2.5, 2, False)
    assert "abc"[pk.array([1])] == "b"
    for convert in bool, int, float, range:
        with pytest.raises(TypeError):
            convert(pk.View([2], int))
    with pytest.raises(TypeError):
        range(pk.View([1]))


def test_text_is_numpys():
    view, values = counting(2, 2)
    assert str(view) == f"{view}" == str(values)
    assert f"{pk.array(0.5):.2f}" == "0.50"
    assert repr(view) == "View([[0., 1.],\n      [2., 3.]], dtype=float64)"


def test_exports_share_memory_and_keep_it_alive():
    view, values = counting(2, 3)
    part = view[:, 1:]
    exports = [np.asarray(part), np.from_dlpack(part), np.asarray(memoryview(part)), part.data]
    view[1, 1] = values[1, 1] = 99
    assert bytes(memoryview(view)) == values.tobytes()
    assert not np.shares_memory(np.array(view), view)
    assert (values != view).sum() == 0 and np.mean(view) == values.mean()
    del view, part
    for export in exports:
        assert_array_equal(export, values[:, 1:])


def test_pickles_copy_but_deep_copies_share():
    view, values = counting(2, 3)
    assert copy.deepcopy({"field": view})["field"] is view
    assert len({view, view, pk.View([2, 3])}) == 2
    for protocol in 2, pickle.HIGHEST_PROTOCOL:
        whole, part = pickle.loads(pickle.dumps([view, view[:, 1]], protocol))
        assert_array_equal(whole, values)
        assert_array_equal(part, values[:, 1])
        whole.fill(0)
    assert_array_equal(view, values)
