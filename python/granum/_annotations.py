"""The types that annotate a workunit's parameters and locals.

Kernels read annotations from the source. These classes let Python evaluate them and let type
checkers follow them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from types import GenericAlias
from typing import TYPE_CHECKING, Annotated, Any, Generic, Protocol, TypeVar, get_origin

import numpy as np

from ._spaces import Layout, MemorySpace, Trait

REDUCERS = ("Acc", "Prod", "Min", "Max", "MinLoc", "MaxLoc")

_T = TypeVar("_T")
_Element = TypeVar("_Element", covariant=True)


if TYPE_CHECKING:
    from abc import ABCMeta as _ProtocolMeta
else:
    _ProtocolMeta = type(Protocol)


class Reducer(_ProtocolMeta):
    """The type of the values of `reducer=`. They are classes, since some are annotations too."""


def aliased(annotation: Any) -> Any:
    """The type that an `Annotated[...]` or a `type` statement stands for, or else `None`."""
    if get_origin(annotation) is Annotated:
        return annotation.__origin__
    alias = get_origin(annotation) or annotation
    if type(alias).__name__ != "TypeAliasType":
        return None
    try:
        value = alias.__value__
        if alias is annotation:
            return value
        given = dict(zip(alias.__type_params__, annotation.__args__, strict=True))
        if isinstance(value, TypeVar):
            return given[value]
        return value[tuple(given[parameter] for parameter in value.__parameters__)]
    except Exception:
        # The value is evaluated only now, and may name what exists only for type checkers.
        return None


def unaliased(annotation: Any) -> Any:
    """An annotation without its aliases. One may stand for itself, so the search has a limit."""
    for _ in range(16):
        if (plain := aliased(annotation)) is None:
            break
        annotation = plain
    return annotation


class _Arithmetic(Protocol[_Element]):
    """A sum or product is an ordinary number inside its kernel."""

    def __add__(self, other: Any, /) -> Any: ...
    def __radd__(self, other: Any, /) -> Any: ...
    def __sub__(self, other: Any, /) -> Any: ...
    def __rsub__(self, other: Any, /) -> Any: ...
    def __mul__(self, other: Any, /) -> Any: ...
    def __rmul__(self, other: Any, /) -> Any: ...
    def __truediv__(self, other: Any, /) -> Any: ...
    def __lt__(self, other: Any, /) -> Any: ...
    def __le__(self, other: Any, /) -> Any: ...
    def __gt__(self, other: Any, /) -> Any: ...
    def __ge__(self, other: Any, /) -> Any: ...
    def __float__(self) -> float: ...
    def __int__(self) -> int: ...


class Acc(_Arithmetic[_Element], Protocol):
    """`acc: Acc[T]` is an accumulator of type `T`: a sum, unless the launch or body says not."""

    if TYPE_CHECKING:

        def __getattr__(self, member: str) -> Any: ...
        def __setattr__(self, member: str, value: Any) -> None: ...
        def __and__(self, other: Any, /) -> Any: ...
        def __or__(self, other: Any, /) -> Any: ...


class Prod(_Arithmetic[_Element], Protocol, metaclass=Reducer):
    """`acc: Prod[T]` is a product of type `T`, updated with `*=`."""


class _Extreme(Protocol[_Element]):
    def join(self, value: Any, /) -> None:
        """Offers a value. NaN wins, as in `np.min`."""


class Min(_Extreme[_Element], Protocol, metaclass=Reducer):
    """`acc: Min[T]` is the least value given to `acc.join(value)`."""


class Max(_Extreme[_Element], Protocol, metaclass=Reducer):
    """`acc: Max[T]` is the greatest value given to `acc.join(value)`."""


class _Located(Protocol[_Element]):
    def join(self, value: Any, index: int, /) -> None:
        """Offers a value and where it is. The lowest index wins a tie."""


class MinLoc(_Located[_Element], Protocol, metaclass=Reducer):
    """`acc: MinLoc[T]` is the least `(value, index)` given to `acc.join(value, index)`."""


class MaxLoc(_Located[_Element], Protocol, metaclass=Reducer):
    """`acc: MaxLoc[T]` is the greatest `(value, index)` given to `acc.join(value, index)`."""


class Sum(metaclass=Reducer):
    """`reducer=Sum` starts at 0, and adds partial results."""


class BAnd(metaclass=Reducer):
    """`reducer=BAnd` starts with all bits set, and joins partial results with `&`."""


class BOr(metaclass=Reducer):
    """`reducer=BOr` starts at 0, and joins partial results with `|`."""


class LAnd(metaclass=Reducer):
    """`reducer=LAnd` starts true, and joins partial results with `and`."""


class LOr(metaclass=Reducer):
    """`reducer=LOr` starts false, and joins partial results with `or`."""


class MinMax(metaclass=Reducer):
    """`reducer=MinMax` keeps the least `acc.min_val` and the greatest `acc.max_val`."""


class MinMaxLoc(metaclass=Reducer):
    """`reducer=MinMaxLoc` is `MinMax` with the locations `acc.min_loc` and `acc.max_loc`."""


class TeamMember(Protocol):
    """The first parameter of a workunit that is launched with a `TeamPolicy`."""

    def league_rank(self) -> int:
        """The number of this team."""

    def league_size(self) -> int:
        """How many teams there are."""

    def team_rank(self) -> int:
        """The number of this thread in its team."""

    def team_size(self) -> int:
        """How many threads the team has."""

    def team_barrier(self) -> None:
        """Waits for all threads of the team."""

    def team_scratch(self, level: int) -> Any:
        """The team's scratch memory at a level, for making a scratch view."""

    def thread_scratch(self, level: int) -> Any:
        """This thread's scratch memory at a level, for making a scratch view."""


class _Array(Protocol[_Element]):
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> Any: ...
    @property
    def data(self) -> np.ndarray[Any, Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def __iter__(self) -> Iterator[Any]: ...
    def __array__(self) -> np.ndarray[Any, Any]: ...
    def extent(self, dimension: int, /) -> int: ...
    def fill(self, value: Any, /) -> None: ...
    def rank(self) -> int: ...
    def resize(self, dimension: int, size: int, /) -> None: ...


class ScratchView(Generic[_T]):
    """Uninitialised memory that a team shares: `ScratchView1D[T](team.team_scratch(0), n)`."""

    if TYPE_CHECKING:

        def __init__(self, memory: Any, *extents: int) -> None: ...
        def __getitem__(self, key: Any, /) -> Any: ...
        def __setitem__(self, key: Any, value: Any, /) -> None: ...
        def extent(self, dimension: int, /) -> int: ...

    def __class_getitem__(cls, element: Any) -> Any:
        return _ScratchAlias(cls, element)

    @classmethod
    def shmem_size(cls, *extents: int) -> int:
        """The bytes of scratch that a view with these extents needs."""
        return scratch_bytes(float, extents)


class _ScratchAlias(GenericAlias):
    """Unlike a plain alias, it lets `shmem_size` see the element type."""

    def __getattribute__(self, name: str) -> Any:
        if name == "shmem_size":
            return lambda *extents: scratch_bytes(self.__args__[0], extents)
        return super().__getattribute__(name)


def scratch_bytes(element: Any, extents: tuple[int, ...]) -> int:
    """Whole words, so that the sizes of several views add up with each one aligned."""
    itemsize: int = np.dtype(getattr(element, "np_equiv", element)).itemsize
    return -(-itemsize * math.prod(map(int, extents)) // 8) * 8


class ViewTypeInfo:
    """What a decorator's keyword says about the view of that name.

    Only `trait=pk.Atomic` has an effect: the view itself knows its space and layout.
    """

    def __init__(
        self,
        *,
        space: MemorySpace | None = None,
        layout: Layout | None = None,
        trait: Trait | None = None,
    ) -> None:
        self.space = space
        self.layout = layout
        self.trait = trait


class View1D(_Array[_Element], Protocol):
    """`View1D[T]` annotates a view or array of rank 1 with elements of type `T`."""


class View2D(_Array[_Element], Protocol):
    """`View2D[T]` annotates a view or array of rank 2 with elements of type `T`."""


class View3D(_Array[_Element], Protocol):
    """`View3D[T]` annotates a view or array of rank 3 with elements of type `T`."""


class View4D(_Array[_Element], Protocol):
    """`View4D[T]` annotates a view or array of rank 4 with elements of type `T`."""


class View5D(_Array[_Element], Protocol):
    """`View5D[T]` annotates a view or array of rank 5 with elements of type `T`."""


class View6D(_Array[_Element], Protocol):
    """`View6D[T]` annotates a view or array of rank 6 with elements of type `T`."""


class View7D(_Array[_Element], Protocol):
    """`View7D[T]` annotates a view or array of rank 7 with elements of type `T`."""


class View8D(_Array[_Element], Protocol):
    """`View8D[T]` annotates a view or array of rank 8 with elements of type `T`."""


class ScratchView1D(ScratchView[_T]):
    """A `ScratchView` of rank 1."""


class ScratchView2D(ScratchView[_T]):
    """A `ScratchView` of rank 2."""


class ScratchView3D(ScratchView[_T]):
    """A `ScratchView` of rank 3."""


class ScratchView4D(ScratchView[_T]):
    """A `ScratchView` of rank 4."""


class ScratchView5D(ScratchView[_T]):
    """A `ScratchView` of rank 5."""


class ScratchView6D(ScratchView[_T]):
    """A `ScratchView` of rank 6."""


class ScratchView7D(ScratchView[_T]):
    """A `ScratchView` of rank 7."""


class ScratchView8D(ScratchView[_T]):
    """A `ScratchView` of rank 8."""
