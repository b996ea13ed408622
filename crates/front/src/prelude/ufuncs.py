"""The methods of NumPy's ufuncs, as in `np.add.at`."""

import native
import numpy as np
from indexing import as_integers, common, picked
from reductions import along, running, widened
from shapes import require_vector, stretched_at


def ufunc_reduce(ufunc, array, axis=0, *, keepdims=False):
    if ufunc is np.add or ufunc is np.multiply:
        return (np.sum if ufunc is np.add else np.prod)(array, axis, keepdims=keepdims)
    if ufunc is np.minimum or ufunc is np.maximum:
        return (np.min if ufunc is np.minimum else np.max)(array, axis, keepdims=keepdims)
    if ufunc is np.logical_and or ufunc is np.logical_or:
        return (np.any if ufunc is np.logical_or else np.all)(array, axis, keepdims=keepdims)
    return along(folded_line, array, axis, keepdims, ufunc)


def folded_line(line, ufunc):
    require_vector(line)
    if len(line) == 0:
        raise ValueError("this reduction needs at least one element")
    so_far = np.asarray(line[0], ufunc(line[:0], line[:0]).dtype)
    for k in range(1, len(line)):
        so_far = np.asarray(ufunc(so_far, line[k]), so_far.dtype)
    return so_far


def ufunc_accumulate(ufunc, array, axis=0):
    a = widened(array, None) if ufunc is np.add or ufunc is np.multiply else np.asarray(array)
    return running(a.astype(ufunc(a[:0], a[:0]).dtype), axis, ufunc)


def ufunc_outer(ufunc, a, b):
    return ufunc(np.asarray(a)[(..., *(None,) * np.ndim(b))] if np.ndim(a) else a, b)


def ufunc_at(ufunc, a, indices, b):
    a, keys = native.computed(a), indices if isinstance(indices, tuple) else (indices,)
    keys = as_integers(a.shape, tuple([np.atleast_1d(key) for key in keys]))
    keys = tuple([native.computed(np.copy(key)) for key in keys])
    own, values = common(keys), native.computed(np.array(b))
    shape = own + a.shape[len(keys) :]
    if np.broadcast_shapes(np.shape(values), shape) != shape:
        raise ValueError("the values cannot be broadcast to the shape that the indices select")
    for index in np.ndindex(shape):
        place = picked(keys, index[: len(own)]) + index[len(own) :]
        a[place] = ufunc(a[place], stretched_at(index, values))
