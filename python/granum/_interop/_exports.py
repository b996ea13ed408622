"""Offers the memory of views and standard arrays to other libraries, on the host or on a GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._gpu_arrays import CUDA_DEVICES

if TYPE_CHECKING:
    from .._native import Window

_HOST = (1, 0)
_CUDA = CUDA_DEVICES[0]


class Exports:
    """For a subclass of `ViewBase`.

    Torch and CuPy ask where the memory is, and then name a stream or use the CUDA array interface.
    NumPy does neither, and gets the host's memory.
    """

    __slots__ = ()

    if TYPE_CHECKING:
        _window: Window

    def _is_for_gpu(self) -> bool:
        """Whether the user made it for a GPU."""
        raise NotImplementedError

    def _element_name(self) -> str:
        return self._window.dtype.name

    def __dlpack_device__(self) -> tuple[int, int]:
        ordinal = self._window.gpu_for_export() if self._is_for_gpu() else None
        return _HOST if ordinal is None else (_CUDA, ordinal)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is None:
            wants_gpu = stream is not None and self.__dlpack_device__() != _HOST
        else:
            wants_gpu = dl_device[0] == _CUDA
        if not wants_gpu:
            # NumPy 2.0 knows only `stream`.
            options = {"max_version": max_version, "dl_device": dl_device, "copy": copy}
            given: Any = {name: value for name, value in options.items() if value is not None}
            return self._window.alias().__dlpack__(stream=stream, **given)
        if dl_device is not None and dl_device[1] != self._window.gpu_for_export():
            raise BufferError(f"the elements cannot be shared on GPU {dl_device[1]}")
        if copy:
            # Consumers take this to mean that the copy is theirs to make.
            raise TypeError("a copy on the GPU is not offered")
        if min(self._window.strides, default=0) < 0:
            # Torch would end the process, and a consumer does not say who it is.
            raise BufferError("a reversed view cannot be shared on a GPU through DLPack; copy it")
        # The export waits for queued launches, so the consumer's stream need not.
        shared = self._window.export()
        if shared is None:
            raise BufferError("the elements cannot stay on a GPU while a NumPy array shares them")
        return shared.capsule(self._element_name(), max_version is not None and max_version[0] >= 1)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        window = self._window
        # This protocol never says when the consumer is done, so the memory stays shared.
        shared = window.export(for_good=True) if self._is_for_gpu() else None
        if shared is None:
            raise AttributeError("only what can stay on an NVIDIA GPU has a CUDA array interface")
        return {
            "version": 3,
            "shape": window.shape,
            "strides": window.strides,
            "typestr": window.dtype.str,
            "data": (shared.address, window.is_read_only),
            "stream": None,
        }
