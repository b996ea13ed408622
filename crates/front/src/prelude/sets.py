"""NumPy's functions that treat arrays as sets."""

import native
import numpy as np
from sorting import is_less


def numpy_unique(ar, return_index=False, return_inverse=False, return_counts=False):
    a = np.atleast_1d(ar)
    has_index = native.constant(return_index, "`return_index`")
    has_inverse = native.constant(return_inverse, "`return_inverse`")
    if has_index or has_inverse:
        items = native.computed(a.flatten())
        order = np.argsort(items, kind="stable")
        ordered = native.computed(items[order])
    else:
        ordered = np.sort(a, None)
    firsts = np.flatnonzero(native.tabulate(starts_run, ordered.shape, ordered))
    values = native.computed(ordered[firsts])
    index = (order[firsts],) if has_index else ()
    inverse = (np.searchsorted(values, a),) if has_inverse else ()
    has_counts = native.constant(return_counts, "`return_counts`")
    counts = (np.diff(np.append(firsts, len(ordered))),) if has_counts else ()
    return (values, *index, *inverse, *counts) if has_index + has_inverse + has_counts else values


def starts_run(index, ordered):
    return index[0] == 0 or is_less(ordered[index[0] - 1], ordered[index[0]])


def numpy_isin(element, test_elements, assume_unique=False, invert=False):
    ordered = np.sort(np.atleast_1d(test_elements), None)
    return native.tabulate(is_among, np.shape(element), np.asarray(element), ordered, bool(invert))


def is_among(index, elements, ordered, invert):
    x = native.at(elements, index)
    at = np.searchsorted(ordered, x)
    return bool(at < len(ordered) and ordered[at] == x) != invert


def numpy_intersect1d(ar1, ar2, assume_unique=False):
    values = numpy_unique(ar1)
    return values[numpy_isin(values, ar2)].astype(np.result_type(ar1, ar2))


def numpy_setdiff1d(ar1, ar2):
    values = numpy_unique(ar1)
    return values[numpy_isin(values, ar2, invert=True)]


def numpy_setxor1d(ar1, ar2):
    return np.sort(np.concatenate((numpy_setdiff1d(ar1, ar2), numpy_setdiff1d(ar2, ar1))))


def numpy_union1d(ar1, ar2):
    return numpy_unique(np.concatenate((ar1, ar2), None))
