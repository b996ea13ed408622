"""The constants of the array API standard."""

from ..array_api import e, inf, nan, newaxis, pi

__all__ = ["e", "inf", "nan", "newaxis", "pi"]
