"""What `bench` needs of NumPy, CuPy and PyTorch. It imports none of them."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any

_INTEGER_POISON = 0x5A


class Arrays:
    """NumPy's, whose interface the others mostly share."""

    is_cuda = False

    def address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def count(self, array: Any) -> int:
        return int(math.prod(array.shape))

    def is_contiguous(self, array: Any) -> bool:
        return bool(array.flags.c_contiguous)

    def copy(self, array: Any) -> Any:
        return array.copy(order="C")

    def assign(self, target: Any, source: Any) -> None:
        target[...] = source

    def poison(self, array: Any) -> None:
        array[...] = math.nan if array.dtype.kind == "f" else _INTEGER_POISON

    @contextlib.contextmanager
    def on_device(self, array: Any) -> Iterator[None]:
        """Makes the array's device current, with its earlier work finished."""
        yield

    def on_stream(self, stream: int | None) -> Any:
        """A context in which work goes to that CUDA stream."""
        return contextlib.nullcontext()


class _CudaArrays(Arrays):
    """A variant may use either library, whichever the output is from."""

    is_cuda = True

    @contextlib.contextmanager
    def on_stream(self, stream: int | None) -> Iterator[None]:
        torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
        with contextlib.ExitStack() as scope:
            if torch and torch.cuda.is_initialized():
                scope.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(stream)))
            if cupy:
                scope.enter_context(cupy.cuda.ExternalStream(stream))
            yield


class _CuPy(_CudaArrays):
    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def assign(self, target: Any, source: Any) -> None:
        target[...] = sys.modules["cupy"].asarray(source)

    @contextlib.contextmanager
    def on_device(self, array: Any) -> Iterator[None]:
        with array.device:
            array.device.synchronize()
            yield


class _Torch(Arrays):
    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def is_contiguous(self, array: Any) -> bool:
        return bool(array.is_contiguous())

    def copy(self, array: Any) -> Any:
        return array.detach().clone(memory_format=sys.modules["torch"].contiguous_format)

    def assign(self, target: Any, source: Any) -> None:
        target.copy_(sys.modules["torch"].as_tensor(source, device=target.device).detach())

    def poison(self, array: Any) -> None:
        array.detach().fill_(math.nan if array.is_floating_point() else _INTEGER_POISON)


class _CudaTorch(_Torch, _CudaArrays):
    @contextlib.contextmanager
    def on_device(self, array: Any) -> Iterator[None]:
        cuda = sys.modules["torch"].cuda
        with cuda.device(array.device):
            cuda.synchronize()
            yield


def as_array(result: Any) -> Any:
    """NumPy reduces to a scalar, which has no memory to check, where the others give an array."""
    numpy = sys.modules.get("numpy")
    return numpy.asarray(result) if numpy and isinstance(result, numpy.generic) else result


def arrays_like(array: Any) -> Arrays:
    libraries = {kind.__module__.partition(".")[0] for kind in type(array).__mro__}
    if "torch" in libraries and array.device.type in ("cuda", "cpu"):
        return _CudaTorch() if array.is_cuda else _Torch()
    if "cupy" in libraries:
        return _CuPy()
    if "numpy" in libraries and hasattr(array, "ctypes"):
        return Arrays()
    raise TypeError(
        f"{type(array).__name__} is not a PyTorch, CuPy or NumPy array on CUDA or the CPU"
    )
