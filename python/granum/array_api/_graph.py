"""Deferred evaluation: an element-wise result is an expression until something needs its memory.

Nobody can tell. An expression is deferred only while all memory that it reads is private to
granum and watched, and `settle` runs before any of that memory is written or handed out.

A thread holds `lock` from taking a cell's expression until it has launched it or deferred it anew.
Otherwise another thread could settle that cell in between, and write what the expression reads.
"""

import math
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._native import Window
from .._spaces import ExecutionSpace
from . import _launches, _memory
from ._devices import is_gpu
from ._launches import Written, box
from ._memory import Shape
from ._nodes import Applied, Node, Number, Stored, blank, cast
from ._types import Type
from ._writer import Writer, innermost

Device = ExecutionSpace

#: The most that one kernel takes on.
MOST_OPERATIONS, _MOST_NUMBERS, _MOST_ARRAYS = 128, 64, 16
#: `settle` looks at every deferred result.
_MOST_DEFERRED = 1024
#: A deferred result that others keep recomputing is stored after so many times.
_MOST_RECOMPUTED = 32
#: Up to this size, launches cost far less than building a kernel for each layout and type would.
TINY = 256
#: Up to this size, NumPy copies or fills an array on a CPU in less time than a launch takes.
_MOST_COPIED_BY_NUMPY = 1 << 13

#: Spares most cells a dictionary of their own. It stays empty.
NONE_KEPT: dict[Any, Any] = {}

_deferred: set[weakref.ref["Cell"]] = set()
_forget = _deferred.discard


lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


class _State:
    """Changes only under the lock."""

    is_evaluating = False
    deferrals = 0


_state = _State()


class Cell:
    """The contents of an array, stored or not. Arrays and views of one cell share its memory."""

    __slots__ = ("__weakref__", "built", "device", "is_grown", "kept", "node", "shape", "uses")

    def __init__(self, node: Node, device: Device) -> None:
        self.node = node
        self.shape = node.shape
        self.device = device
        #: How many kernels have computed it as a part of something else.
        self.uses = 0
        #: Whether it extends an expression that such a kernel had already computed.
        self.is_grown = False
        #: Arrays over its memory, for indexing and `reshape` to give again.
        self.kept = NONE_KEPT
        #: The expressions that were built on one sliced array alone, for `_steps` to give again.
        #: Only cells that read just that array's memory share it, so it keeps no other alive.
        self.built: dict[Any, Applied] | None = None

    def stored(self) -> Stored:
        """The contents in memory, evaluated if need be."""
        if type(self.node) is not Stored:
            with lock:
                self._evaluate()
        return self.node  # type: ignore[return-value]

    def window(self) -> Window:
        """The memory of the `stored` contents."""
        node = self.node
        return (node if type(node) is Stored else self.stored()).window

    def _evaluate(self) -> None:
        # Another thread may have been quicker.
        if type(self.node) is not Stored:
            self.built = None
            was_evaluating, _state.is_evaluating = _state.is_evaluating, True
            try:
                self.node = evaluate(self.node, self.device)
            finally:
                _state.is_evaluating = was_evaluating
            self.uses, self.is_grown = 0, False
            _forget(weakref.ref(self))

    def defer(self, node: Node, is_watched: bool = False) -> None:
        """Makes `node` the contents. It is read at once if outside code could change its inputs."""
        self.node = node
        _state.deferrals += 1
        _deferred.add(weakref.ref(self, _forget))
        is_safe = is_watched or all(map(Window.watch, node.windows))
        if not is_safe or len(_deferred) > _MOST_DEFERRED:
            self._evaluate()

    def operand(self, device: Device) -> Node:
        """The node for an expression on `device` to build on, for a caller that holds the lock.

        A loop that extends a chain and looks at it each time round would need a new kernel each
        time, so the chain is cut on its second round. Another device might round it differently.
        """
        is_foreign = device is not self.device and type(self.node) is Applied
        if is_foreign or self.uses > (0 if self.is_grown else _MOST_RECOMPUTED):
            self._evaluate()
        return self.node

    @contextmanager
    def reading(self, device: Device | None = None) -> Iterator[Node]:
        """The `operand`, which is good until the block ends."""
        with lock:
            yield self.operand(device or self.device)


def settle(memory: int) -> bool:
    """Evaluates the deferred results that read this memory, and tells whether none can be left."""
    with lock:
        if _state.is_evaluating:
            # The Debug space takes an alias even of what it only reads.
            return False
        for reference in list(_deferred):
            if (cell := reference()) is not None and cell.node.reads(memory):
                cell.window()
        deferrals = _state.deferrals
    # Another thread may run as soon as the lock is free.
    return deferrals == _state.deferrals


def note_use(root: Node) -> None:
    """Tells the deferred results inside `root` that a kernel computes them without keeping them."""
    if type(root) is Applied:
        inside = None
        for reference in list(_deferred):
            if (cell := reference()) is None:
                continue
            if cell.node is root:
                cell.uses += 1
            elif cell.node.sources and cell.node.sources[0] in root.sources:
                inside = inside or set(root.walk())
                cell.uses += cell.node in inside


def fits(node: Applied) -> bool:
    """Whether an expression is within the bounds of one kernel."""
    if node.operations > MOST_OPERATIONS:
        # The count so far has a shared operand once for each use.
        node.operations = sum(type(it) is Applied for it in node.walk())
        if node.operations > MOST_OPERATIONS:
            return False
    if len(node.sources) <= _MOST_ARRAYS:
        return True
    arrays = len(node.windows)
    return arrays <= _MOST_ARRAYS and len(node.sources) - arrays <= _MOST_NUMBERS


def prepared(node: Node, shape: Shape, dtype: Type, device: Device) -> Node:
    """`node` as an operand of this shape and type. A tiny one is first made dense and converted."""
    if not 0 < math.prod(shape) <= TINY or isinstance(node, Number):
        return cast(node, dtype)
    is_irregular = isinstance(node, Stored) and not _memory.is_dense(node.window)
    if is_irregular or math.prod(node.shape) != math.prod(shape):
        node = dense(node, shape, device)
    return node if node.dtype == dtype else evaluate(cast(node, dtype), device)


def dense(node: Node, shape: Shape, device: Device) -> Stored:
    """A copy of `node`, broadcast to `shape`, in C's order."""
    if node.shape != shape and isinstance(node, Applied) and math.prod(shape) <= TINY:
        node = evaluate(node, device)
    target = blank(shape, node.dtype)
    store(target, node, device)
    return target


def evaluate(node: Node, device: Device) -> Stored:
    """Computes `node` into new memory."""
    if type(node) is Number:
        return Stored(_memory.share(np.array(node.value)))
    target = blank(node.shape, node.dtype, node.is_fortran())
    store(target, node, device)
    return target


def store(target: Stored, node: Node, device: Device) -> None:
    """Computes `node` into `target`, which has its type and does not disturb its inputs."""
    if 0 in target.shape:
        return
    if type(node) is Applied:
        _launches.run(_map, node, target, device, "elementwise")
        note_use(node)
    elif _suits_numpy(target, device):
        target.window.overwrite(node.value if type(node) is Number else node.sources[0].peek())
    elif isinstance(node, Stored):
        for part, source in zip(*map(_memory.bits, (target.window, node.window)), strict=True):
            _launches.run(_map, Stored(source), Stored(part), device, "copy")
    elif isinstance(node, Number) and node.dtype.kind != "c":
        bits = np.asarray(node.value).view(f"u{node.dtype.itemsize}")[()]
        _launches.run(_map, Number(bits), Stored(_memory.bits(target.window)[0]), device, "fill")
    else:
        _launches.run(_map, node, target, device, "elementwise")


def _suits_numpy(target: Stored, device: Device) -> bool:
    is_small = math.prod(target.shape) <= _MOST_COPIED_BY_NUMPY
    return is_small and not target.window.is_on_device and not is_gpu(device)


def _map(node: Node, target: Window, device: Device, name: str) -> Written:
    axes = range(len(target.shape))
    order = axes[::-1] if len(axes) > 1 and _memory.is_fortran(target) else axes
    writer = Writer(target.shape, [order], [target, *node.windows])
    indices, extents, lines = writer.loops(innermost(writer.runs[0], 3))
    lines += writer.evaluate(node)
    lines.append(f"{writer.element(target)} = value")
    return writer.finish(name, box(device, extents), indices, lines)


def assign(target: Stored, node: Node, device: Device) -> None:
    """Stores `node` in memory that others may be reading, `node` itself among them."""
    window = target.window
    if window.is_read_only:
        raise ValueError("the array is read-only")
    if type(node) is Stored:
        if node.dtype != target.dtype:
            node = prepared(node, node.shape, target.dtype, device)
        elif _memory.coincide(window, node.window):
            # `x[key] += y` ends so.
            return
        elif _suits_numpy(target, device):
            # NumPy minds an overlap itself.
            return window.overwrite(node.window.peek())
    node = cast(node, target.dtype)
    is_scattered = math.prod(target.shape) <= TINY and not (
        _memory.is_dense(window) and node.shape == target.shape
    )
    if (is_scattered and isinstance(node, Applied)) or any(
        _memory.disturbs(window, read) for read in node.windows
    ):
        node = evaluate(node, device)
    store(target, node, device)


def assign_contents(target: Stored, cell: Cell, device: Device) -> None:
    """As `assign`, for what a cell holds, which broadcasts to `target`."""
    with lock:
        node = cell.operand(device)
        if type(node) is Applied:
            if node.reads(target.window.memory):
                # The write would settle it in any case.
                cell._evaluate()
            elif node.dtype == target.dtype and math.prod(target.shape) > TINY:
                # What it reads is private, so no other memory overlaps that.
                return store(target, node, device)
        assign(target, cell.node, device)
