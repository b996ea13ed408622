"""The conversions that views and standard arrays make alike."""

from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from .._native import Window


class Conversions:
    """For a subclass of `ViewBase`."""

    __slots__ = ()

    #: What an error calls the object, with its article.
    _NOUN: ClassVar[str]
    if TYPE_CHECKING:
        _window: Window

        @property
        def shape(self) -> tuple[int, ...]: ...
        @property
        def size(self) -> int: ...

    def _item(self) -> Any:
        if self.size != 1:
            raise TypeError(f"{self._NOUN} of shape {self.shape} is not a single number")
        return self._window.peek().item()

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())
