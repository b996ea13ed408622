"""PyKokkos' path to the number types."""

from .._dtypes import (
    DataType,
    DataTypeClass,
    complex64,
    complex128,
    double,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    real,
    uint8,
    uint16,
    uint32,
    uint64,
)
from .._dtypes import bool as bool
from .._dtypes import float as float

__all__ = [
    "DataType",
    "DataTypeClass",
    "complex64",
    "complex128",
    "double",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "real",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
