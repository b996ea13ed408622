"""`BinSort` against NumPy."""

import numpy as np
import pytest

import granum as pk

pytestmark = pytest.mark.filterwarnings("error::granum.RaceWarning")


def check_grouping(sorter, bins, count):
    order, counts = np.array(sorter.get_permute_vector()), np.bincount(bins, minlength=count)
    assert order.dtype == np.int32 and sorted(order) == list(range(len(bins)))
    np.testing.assert_array_equal(bins[order], np.sort(bins))
    np.testing.assert_array_equal(sorter.get_bin_count(), counts)
    np.testing.assert_array_equal(sorter.get_bin_offsets(), np.cumsum(counts) - counts)
    return order


def test_integer_keys_sorted_within_bins():
    numbers = np.random.default_rng(0).integers(-50, 51, 3000, dtype=np.int32)
    keys = pk.array(numbers.copy())
    sorter = pk.BinSort(keys, pk.BinOp1D(keys, 7, -50, 50), True)
    for _ in range(2):
        sorter.create_permute_vector()
        check_grouping(sorter, 7 * (numbers + 50) // 100, 8)
    sorter.sort(keys)
    np.testing.assert_array_equal(keys, np.sort(numbers))
    with pytest.raises(ValueError, match="3000 rows"):
        sorter.sort(keys[:10])
    with pytest.raises(ValueError, match="outside the range"):
        pk.BinSort(keys, pk.BinOp1D(keys, 7, 0, 10)).create_permute_vector()
        pk.fence()


def test_points_in_a_subview():
    points = np.random.default_rng(1).uniform(0, [2, 3, 4], (520, 3))
    points[0] = [2, 3, 4]
    view = pk.array(points.copy())
    keys = view[:500, :]
    sorter = pk.BinSort(keys, pk.BinOp3D(keys, [2, 3, 4], [0, 0, 0], [2.0, 3.0, 4.0]))
    sorter.create_permute_vector()
    cells = np.ravel_multi_index(points[:500].astype(int).T, (2, 3, 4), mode="clip")
    order = check_grouping(sorter, cells, 24)
    sorter.sort(view)
    np.testing.assert_array_equal(view, np.vstack([points[order], points[500:]]))
