"""Arrays that are more than their memory are honoured or refused, and no store is lost."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk
import granum.array_api as xp

pytestmark = pytest.mark.once
in_both_spaces = pytest.mark.parametrize("space", [pk.Default, pk.Debug], ids=["compiled", "debug"])


@pk.workunit
def double(i, x, y):
    y[i] = 2 * x[i]


def launch(space, x, y):
    double[pk.RangePolicy(space, 0, 3)](x, y)
    return y


class Readings(np.ma.MaskedArray):
    pass


class Scaled(np.ndarray):
    def __getitem__(self, key):
        return 10 * np.asarray(self)[key]


class Variable:
    """Like netCDF's, it gives a masked array."""

    def __array__(self, dtype=None, copy=None):
        return masked()


class Rereads:
    """Like a reader of files, it makes a new array each time."""

    def __array__(self, dtype=None, copy=None):
        return np.arange(3.0)


class OldDlpack:
    """Knows only DLPack before 1.0, as Torch 2.8 does."""

    def __init__(self, data):
        self.data = data

    def __dlpack__(self, stream=None):
        return self.data.__dlpack__()

    def __dlpack_device__(self):
        return self.data.__dlpack_device__()


def masked():
    return np.ma.masked_greater([1, 2e10, 2], 9)


def metres():
    return pytest.importorskip("pint").Quantity(np.arange(3.0), "m")


def chunked(values=None):
    values = np.arange(3.0) if values is None else values
    return pytest.importorskip("dask.array").from_array(values, chunks=2, asarray=False)


def labelled(values):
    return pytest.importorskip("xarray").DataArray(values, attrs={"units": "m"})


MORE_THAN_MEMORY = {
    "masked": (masked, r"mask.*\.filled"),
    "masked subclass": (lambda: masked().view(Readings), r"mask.*\.filled"),
    "masked result": (Variable, r"mask.*\.filled"),
    "masked chunks": (lambda: chunked(masked()), r"mask.*\.filled"),
    "unit": (metres, "meter.*plain numbers"),
    "labelled unit": (lambda: labelled(metres()), "meter.*plain numbers"),
    "own indexing": (lambda: np.arange(3.0).view(Scaled), "Scaled.*np.asarray"),
}
each_kind = pytest.mark.parametrize("make, text", MORE_THAN_MEMORY.values(), ids=MORE_THAN_MEMORY)


@in_both_spaces
@each_kind
def test_a_launch_names_the_argument_and_the_remedy(space, make, text):
    with pytest.raises(TypeError, match=f"`x`.*{text}"):
        launch(space, make(), np.zeros(3))
    with pytest.raises(TypeError, match=f"`y`.*{text}"):
        launch(space, np.zeros(3), make())


@each_kind
def test_views_and_the_library_give_the_remedy(make, text):
    values, view = make(), pk.View([3])
    for use in (
        pk.sum,
        pk.array,
        pk.asarray,
        xp.asarray,
        lambda x: xp.asarray([x, x]),
        lambda x: pk.View([3], array=x),
        lambda x: pk.add(view, x),
        lambda x: pk.deep_copy(view, x),
    ):
        with pytest.raises(TypeError, match=text):
            use(values)


def test_operators_and_assignments_keep_no_masked_value():
    for target in pk.View([3]), xp.zeros(3):
        for use in target.__add__, target.__iadd__, lambda x: target.__setitem__(..., x):
            with pytest.raises(TypeError, match="mask"):
                use(masked())
        assert_array_equal(target, 0)
    with pytest.raises(TypeError, match="mask"):
        xp.from_dlpack(masked())


@in_both_spaces
def test_a_mask_counts_from_when_it_hides_something(space):
    x = np.ma.array([1.0, 2, 3], mask=False)
    assert launch(space, x, np.zeros(3)).tolist() == [2, 4, 6]
    with pytest.raises(TypeError, match=r"`y`.*mask.*\.data"):
        launch(space, np.zeros(3), x)
    assert float(pk.sum(x)) == 6
    x[1] = np.ma.masked
    with pytest.raises(TypeError, match="mask"):
        launch(space, x, np.zeros(3))


class Survey:
    def __init__(self):
        self.raw: pk.View1D[float] = masked()
        self.clean = self.raw.filled(0)

    def add_raw(self, i, acc):
        acc += self.raw[i]

    def add_clean(self, i, acc):
        acc += self.clean[i]


@in_both_spaces
def test_a_member_matters_only_to_the_kernel_that_uses_it(space):
    policy = pk.RangePolicy(space, 0, 3)
    assert pk.parallel_reduce(policy, Survey().add_clean) == 3
    with pytest.raises(TypeError, match=r"mask(.|\n)*\.filled"):
        pk.parallel_reduce(policy, Survey().add_raw)


@in_both_spaces
@pytest.mark.parametrize("make", [chunked, lambda: labelled(chunked()), Rereads])
def test_a_lazy_array_is_read_but_never_written(space, make):
    assert launch(space, make(), np.zeros(3)).tolist() == [0, 2, 4]
    with pytest.raises(TypeError, match=r"`y`.*lost.*compute"):
        launch(space, np.ones(3), make())


@pytest.mark.parametrize("make", [chunked, lambda: labelled(chunked()), Rereads])
def test_a_view_of_a_lazy_array_is_known_to_be_a_copy(make):
    assert float(pk.sum(make())) == 3
    with pytest.warns(RuntimeWarning, match="will not reach"):
        assert list(pk.array(make())) == [0, 1, 2]
    for convert in pk.asarray, xp.asarray:
        with pytest.raises(ValueError, match="without a copy"):
            convert(make(), copy=False)
    with pytest.raises(ValueError, match="without a copy"):
        pk.atomic_add(make(), [0], 1)


@in_both_spaces
def test_labels_alone_hinder_nothing(space):
    y = launch(space, labelled(np.arange(3.0)), labelled(np.zeros(3)))
    assert y.values.tolist() == [0, 2, 4]


def test_a_sparse_matrix_is_not_taken_for_its_elements():
    matrix = pytest.importorskip("scipy.sparse").csr_array(np.eye(3))
    for use in pk.sum, pk.array, xp.asarray:
        with pytest.raises(TypeError, match="toarray"):
            use(matrix)
    with pytest.raises(TypeError, match=r"x\[i\](.|\n)*toarray"):
        launch(pk.Default, matrix, np.zeros(3))
    assert pk.parallel_reduce(3, lambda i, acc: acc + matrix.data[i] * matrix.indices[i]) == 3


@in_both_spaces
def test_a_pandas_column_with_gaps_says_how_to_fill_them(space):
    column = pytest.importorskip("pandas").Series([1, None, 3], dtype="Int64")
    with pytest.raises(TypeError, match=r"`x`.*to_numpy\(float, na_value=np.nan\)"):
        launch(space, column, np.zeros(3))
    filled = column.to_numpy(float, na_value=np.nan)
    assert_array_equal(launch(space, filled, np.zeros(3)), [2, np.nan, 6])


@in_both_spaces
def test_any_dlpack_array_is_written_unless_it_is_read_only(space):
    y = np.zeros(3)
    launch(space, np.arange(3.0), OldDlpack(y))
    assert y.tolist() == [0, 2, 4]
    pk.array(OldDlpack(y))[0] = 7
    xp.from_dlpack(OldDlpack(y))[1] = 8
    assert y.tolist() == [7, 8, 4]
    y.flags.writeable = False
    with pytest.raises((TypeError, ValueError), match="`y`"):
        launch(space, np.ones(3), OldDlpack(y))
    assert y.tolist() == [7, 8, 4]


class OldConversion:
    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None):
        return self.data


class Immutable(OldDlpack):
    """Like Arrow's arrays, it exports memory that must not change."""

    def __array__(self, dtype=None, copy=None):
        return np.broadcast_to(self.data, self.data.shape)


@pytest.mark.filterwarnings("error")
def test_conversions_from_before_numpy_2():
    y = np.zeros(3)
    launch(pk.Default, Immutable(np.arange(3.0)), OldConversion(y))
    pk.array(OldConversion(y))[0] = 7
    with pytest.raises(ValueError, match=r"`y`.*read-only"):
        launch(pk.Default, np.ones(3), Immutable(y))
    assert y.tolist() == [7, 2, 4]


@in_both_spaces
def test_torch_tensors_are_written_in_place(space):
    torch = pytest.importorskip("torch")
    x = torch.arange(3.0, dtype=torch.float64)
    assert launch(space, x, torch.zeros_like(x)).tolist() == [0, 2, 4]


def test_torch_signs_that_are_pending_are_never_dropped():
    torch = pytest.importorskip("torch")
    conjugated = torch.full([3], 1 + 2j, dtype=torch.complex128).conj()
    for tensor, value in (conjugated, 1 - 2j), (conjugated.imag, -2):
        for convert in pk.asarray, xp.asarray, xp.from_dlpack:
            assert_array_equal(convert(tensor), value)
        with pytest.raises(TypeError, match=r"`x`.*resolve_neg"):
            launch(pk.Default, tensor, np.zeros(3, complex))


@in_both_spaces
def test_torch_autograd_learns_of_stores(space):
    torch = pytest.importorskip("torch")
    weights = torch.ones(3, dtype=torch.float64, requires_grad=True)
    loss = (weights * weights).sum()
    assert launch(space, np.arange(3.0), weights).tolist() == [0, 2, 4]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(TypeError, match=r"`y`.*detach"):
        launch(space, np.arange(3.0), weights * 2)


def test_a_series_whose_labels_are_other_numbers_warns():
    pd, out = pytest.importorskip("pandas"), np.zeros(3)

    @pk.workunit
    def take(i, series, out):
        out[i] = series[i]

    with warnings.catch_warnings(action="error"):
        for labels in None, [0, 1, 2], list("cba"):
            take[3](pd.Series([30.0, 10, 20], labels), out)
    with pytest.warns(RuntimeWarning, match="by position"):
        take[3](pd.Series([30.0, 10, 20]).sort_values(), out)
    assert out.tolist() == [10, 20, 30]
