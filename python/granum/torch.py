"""Compiled functions as operations of PyTorch's autograd. Importing this module imports Torch."""

from __future__ import annotations

import functools as _functools
import typing as _typing

import numpy as _np
import torch as _torch  # type: ignore[import-not-found, unused-ignore]

from ._functions._jit import Function as _Function
from ._gradients import _transforms
from ._view import ViewType as _ViewType

__all__ = ["function"]

_Any = _typing.Any


def _as_tensor(value: _Any, device: _torch.device) -> _Any:
    """A result as a tensor, in the same memory if that is on the device."""
    if isinstance(value, _ViewType) and device.type == "cuda":
        # Torch has no negative strides.
        strides = value._window.strides
        reversed_axes = [axis for axis, stride in enumerate(strides) if stride < 0]
        if not reversed_axes:
            return _torch.as_tensor(value, device=device)
        forwards = value[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in strides)]
        return _torch.as_tensor(forwards, device=device).flip(reversed_axes)
    if isinstance(value, _ViewType | _np.ndarray | _np.floating | float):
        array = _np.asarray(value)
        has_negative_stride = any(stride < 0 for stride in array.strides)
        return _torch.as_tensor(array.copy() if has_negative_stride else array, device=device)
    if isinstance(value, tuple | list):
        raise TypeError("an operation of Torch's returns one value, or one flat tuple of them")
    return value


def _as_argument(value: _Any) -> _Any:
    if not isinstance(value, _torch.Tensor):
        return value
    # The elements of an expanded tensor share memory, and each needs a derivative of its own.
    is_expanded = value.requires_grad and 0 in value.stride()
    return value.detach().contiguous() if is_expanded else value.detach()


class _Operation(_torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(context: _Any, f: _Function, is_recorded: bool, *arguments: _Any) -> _Any:
        tensors = [it for it in arguments if isinstance(it, _torch.Tensor)]
        devices = [it.device for it in tensors if it.device.type != "cpu"]
        device = devices[0] if devices else _torch.device("cpu")
        wanted = [at for at, it in enumerate(context.needs_input_grad[2:]) if it and is_recorded]
        given = tuple(map(_as_argument, arguments))
        if wanted:
            result, context.pull = _transforms.differentiate(
                f, "pullback", tuple(wanted), given, may_store=False
            )
            context.devices = {at: arguments[at].device for at in wanted}
        else:
            result = f(*given)
        context.is_tuple = isinstance(result, tuple | list)
        results = []
        for item in result if context.is_tuple else [result]:
            tensor = _as_tensor(item, device)
            # Torch would not know that a result and an argument share memory.
            is_shared = isinstance(item, _torch.Tensor) or (
                isinstance(item, _np.ndarray) and any(_shares(item, it) for it in tensors)
            )
            results.append(tensor.clone() if is_shared else tensor)
        return tuple(results) if context.is_tuple else results[0]

    @staticmethod
    @_torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator, unused-ignore]
    def backward(context: _Any, *cotangents: _Any) -> tuple[_Any, ...]:
        given = tuple(map(_as_argument, cotangents))
        gradients = context.pull(given if context.is_tuple else given[0])
        found = dict(zip(context.devices, gradients, strict=True))
        positions = range(len(context.needs_input_grad) - 2)
        return (
            None,
            None,
            *(
                _as_tensor(found[at], context.devices[at]) if at in found else None
                for at in positions
            ),
        )


def _shares(array: _np.ndarray[_Any, _Any], tensor: _torch.Tensor) -> bool:
    storage = tensor.untyped_storage()
    return bool(0 <= array.ctypes.data - storage.data_ptr() < storage.nbytes())


def function(f: _Function, /) -> _typing.Callable[..., _Any]:
    """Makes a `pk.jit` function take and return tensors, and take part in Torch's autograd.

    Tensors are used where they are, on the CPU or a GPU. Gradients pass through the results alone,
    and not through what `f` stores in its arguments.
    """
    _transforms.require_compiled(f, "granum.torch.function")

    @_functools.wraps(f, updated=())
    def call(*arguments: _Any) -> _Any:
        return _Operation.apply(f, _torch.is_grad_enabled(), *arguments)

    del call.__wrapped__
    return call
