"""The limits of element types."""

from ..array_api import finfo, iinfo

__all__ = ["finfo", "iinfo"]
