"""Recognises arrays that mean more than their memory, such as those with a mask or a unit.

Kernels see memory alone, so they would give wrong numbers for these.
"""

from __future__ import annotations

import functools
import sys
from typing import Any, NamedTuple, cast

import numpy as np

_SPARSE_REMEDY = "pass its `.toarray()`, or use its parts such as `.data` and `.indices`"
NUMBERS = (int, float, complex, np.generic)
_NUMPYS_PLAIN_CLASSES = (np.ndarray, np.memmap, np.matrix, np.recarray)


class Obstacle(NamedTuple):
    """Why an array cannot be used as it is."""

    #: What the array is, without an article.
    noun: str
    remedy: str

    def error(self, name: str | None = None) -> TypeError:
        subject = f"`{name}`: the" if name else "this"
        return TypeError(f"cannot use {subject} {self.noun}; {self.remedy}")


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance`, for the classes of a library that is imported only if the program uses it."""
    return module in sys.modules and _is_subclass(cast(Any, value).__class__, module, classes)


@functools.lru_cache(maxsize=256)
def _is_subclass(cls: type, module: str, classes: tuple[str, ...]) -> bool:
    names = getattr(sys.modules[module], "__dict__", {})
    return any(issubclass(cls, names[name]) for name in classes if name in names)


def is_plain(cls: type[np.ndarray[Any, Any]]) -> bool:
    """Whether a subclass of `ndarray` leaves indexing and arithmetic to NumPy."""
    return cls is np.ndarray or all(
        any(getattr(cls, method) is getattr(plain, method) for plain in _NUMPYS_PLAIN_CLASSES)
        for method in ("__getitem__", "__array_ufunc__")
    )


def is_scipy_sparse(value: object) -> bool:
    return is_instance(value, "scipy.sparse", "sparray", "spmatrix")


def of_record(record: object) -> Obstacle | None:
    """A sparse matrix is a record of arrays to a kernel, which cannot index it as a whole."""
    noun = f"`{type(record).__name__}` object"
    return Obstacle(noun, _SPARSE_REMEDY) if is_scipy_sparse(record) else None


def is_masked(array: object) -> bool:
    """Astropy's masked arrays do not derive from NumPy's."""
    return isinstance(array, np.ndarray) and hasattr(array, "mask") and hasattr(array, "filled")


def unlabelled(array: Any) -> Any:
    """What an xarray object holds, which may be any other kind of array."""
    return array.data if is_instance(array, "xarray", "DataArray", "Variable") else array


def refuse(values: Any) -> None:
    """Raises `TypeError` if NumPy would drop part of what `values` means."""
    if isinstance(values, list | tuple):
        if not holds_only_numbers(values):
            for item in values:
                refuse(item)
    elif obstacle := obstacle_in(unlabelled(values)):
        raise obstacle.error()


def holds_only_numbers(items: list[Any] | tuple[Any, ...]) -> bool:
    return all(issubclass(kind, NUMBERS) for kind in set(map(type, items)))


def of_element_type(dtype: np.dtype[Any]) -> Obstacle:
    """For an array whose elements no kernel can hold."""
    if not dtype.isnative:
        return Obstacle("array in another byte order", f"pass its `.astype('{dtype.name}')`")
    if dtype.kind in "mM":
        remedy = f"use one from weeks to nanoseconds, as with `.astype('{dtype.kind}8[s]')`"
        return Obstacle(f"{dtype.name}, whose unit kernels lack", remedy)
    return Obstacle(f"array of {dtype.name}", "convert it to numbers, as with `.astype(float)`")


def obstacle_in(array: Any) -> Obstacle | None:
    is_numpy, kind = isinstance(array, np.ndarray), type(array).__name__
    if is_numpy and is_plain(type(array)):
        return None
    if unit := _unit_of(array):
        remedy = "pass plain numbers in a unit that you choose, as from `.to_value()` or `.m_as()`"
        return Obstacle(f"{kind} whose unit ({unit}) would be lost", remedy)
    if is_scipy_sparse(array):
        return Obstacle(f"sparse {kind}", _SPARSE_REMEDY)
    if is_instance(array, "torch", "Tensor") and "sparse" in str(array.layout):
        return Obstacle(f"sparse {kind}", "pass its `.to_dense()`")
    if is_instance(array, "sparse", "SparseArray"):
        return Obstacle(f"sparse {kind}", "pass its `.todense()`")
    if not is_numpy:
        return None
    if is_masked(array):
        remedy = "pass its `.filled(value)`, or its `.data` and `.mask` as two arrays"
        # netCDF files give masked arrays even where nothing is missing.
        has_gaps = np.count_nonzero(array.mask)
        return Obstacle("masked array, whose mask would be lost", remedy) if has_gaps else None
    if not _indexes_as_numpy(array):
        remedy = "pass `np.asarray` of it if its memory is what you mean"
        return Obstacle(f"{kind} whose elements differ from its memory", remedy)
    return None


def _unit_of(array: Any) -> str | None:
    """The unit of a quantity, as Astropy, Pint and unyt have them. A mere label does not count."""
    if not hasattr(type(array), "__array_ufunc__"):
        return None
    for name in "unit", "units":
        # pandas and xarray answer to any name that is among their labels.
        is_own = hasattr(type(array), name) or name in getattr(array, "__dict__", ())
        if not is_own or getattr(array, name) is None:
            continue
        is_label = isinstance(array, np.ndarray) and not (
            type(array).__array_ufunc__ is not np.ndarray.__array_ufunc__
            or (array.size and hasattr(array[(0,) * array.ndim], name))
        )
        unit = str(getattr(array, name))
        if not is_label and unit not in ("", "dimensionless") and not _holds_times(array):
            return unit
    return None


def _holds_times(array: Any) -> bool:
    """pandas calls the resolution of times their unit, and NumPy keeps that."""
    return getattr(getattr(array, "dtype", None), "kind", None) in ("m", "M")


def _indexes_as_numpy(array: np.ndarray[Any, Any]) -> bool:
    """Tries the first and last elements of a subclass that may scale values or shift indices."""
    memory = np.asarray(array)
    corners = [(0,) * array.ndim, tuple(extent - 1 for extent in array.shape)] if array.size else []
    try:
        return all(np.asarray(array[at]).tobytes() == memory[at].tobytes() for at in corners)
    except (IndexError, AttributeError):
        return False
