"""The tuned 4-bit matmul for PyTorch, on an NVIDIA GPU of compute capability 8.0 or later.

from gputally import qmm

qmm.quantize_linears(model)  # each torch.nn.Linear becomes a qmm.Linear
"""

from __future__ import annotations

import ctypes
import errno
import functools
from collections.abc import Collection

import torch
from torch import Tensor

from gputally._library import Error, own_file

__all__ = ["Linear", "dequantize", "quantize", "quantize_linears"]

_NAME = "libgputally_qmm.so.1"
_GROUPS = (32, 64, 128)
_WORD_CODES = 8

# These mirror gputally_qmm.h.
_TYPES = {torch.float16: 1, torch.bfloat16: 2}
_NO_OVERLAP = 2


class _Weights(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("size", "type", "n", "k", "group")),
        ("packed", ctypes.c_void_p),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(own_file(f"lib/{_NAME}") or _NAME)
    except OSError as error:
        fix = "install the wheel, or build gputally with nvcc"
        raise Error(errno.ENOENT, f"cannot load the 4-bit kernels ({error}): {fix}") from None
    weights, address, count = ctypes.POINTER(_Weights), ctypes.c_void_p, ctypes.c_uint32
    loaded.gputally_qmm.argtypes = (weights, address, address, count, count, address)
    loaded.gputally_qmm_pack.argtypes = (weights, address, address, address, address)
    loaded.gputally_qmm_packed_bytes.argtypes = (weights,)
    loaded.gputally_qmm_packed_bytes.restype = ctypes.c_size_t
    loaded.gputally_qmm_error.restype = ctypes.c_char_p
    return loaded


def _enqueue(name: str, device: torch.device, *arguments: object) -> None:
    """Calls the library on PyTorch's current stream for that device."""
    function = getattr(_library(), name)
    with torch.cuda.device(device):
        stream = torch.cuda.current_stream()
        status = function(*arguments, stream.cuda_stream)
        if status == -errno.ENODEV:  # a new thread has no context until it calls the CUDA runtime
            stream.query()
            status = function(*arguments, stream.cuda_stream)
    if status:
        raise Error(-status, _library().gputally_qmm_error().decode())


def _product(x: Tensor, packed: Tensor, n: int, group: int, flags: int) -> Tensor:
    k = x.shape[-1]
    if not x.is_contiguous() or x.data_ptr() % 16:
        x = x.clone(memory_format=torch.contiguous_format)
    y = x.new_empty((*x.shape[:-1], n))
    weights = _Weights(ctypes.sizeof(_Weights), _TYPES[x.dtype], n, k, group, packed.data_ptr())
    _enqueue("gputally_qmm", x.device, weights, x.data_ptr(), y.data_ptr(), x.numel() // k, flags)
    return y


# As an operator, it stays in torch.compile's graph, and a backward pass through it is an error.
_operator = torch.library.custom_op("gputally::qmm", _product, mutates_args=())
_operator.register_fake(lambda x, packed, n, group, flags: x.new_empty((*x.shape[:-1], n)))


def _check_type(dtype: torch.dtype) -> None:
    if dtype not in _TYPES:
        raise TypeError(f"the 4-bit kernels take torch.float16 or torch.bfloat16, not {dtype}")


def _shifts(device: torch.device) -> Tensor:
    return torch.arange(0, 32, 4, dtype=torch.int32, device=device)


def quantize(weight: Tensor, group: int = 32) -> tuple[Tensor, Tensor, Tensor]:
    """Rounds [n, k] weights to the nearest of 16 levels that span each group.

    Returns MLX's layout: int32 codes [n, k / 8], the first in the low nibble, and scales and biases
    [n, k / group].
    """
    _check_type(weight.dtype)
    if group not in _GROUPS:
        raise ValueError(f"the group is 32, 64 or 128, not {group}")
    if weight.dim() != 2 or not weight.numel() or weight.shape[1] % group:
        shape = list(weight.shape)
        raise ValueError(f"the weights must be [n, k] with k a multiple of {group}, not {shape}")
    groups = weight.detach().unflatten(1, (-1, group))
    biases, highest = groups.aminmax(dim=2, keepdim=True)
    scales = ((highest.float() - biases.float()) / 15).to(weight.dtype)
    levels = groups.float().sub_(biases).div_(scales).nan_to_num_(0).round_().clamp_(0, 15)
    nibbles = levels.int().flatten(1).unflatten(1, (-1, _WORD_CODES)) << _shifts(weight.device)
    return nibbles.sum(2, dtype=torch.int32), scales.squeeze(2), biases.squeeze(2)


def dequantize(codes: Tensor, scales: Tensor, biases: Tensor) -> Tensor:
    """The [n, k] weights that those stand for, in float32."""
    levels = codes.view(torch.int32)[..., None] >> _shifts(codes.device) & 15
    groups = levels.reshape(*scales.shape, -1)
    return (groups * scales.float()[..., None] + biases.float()[..., None]).flatten(1)


def _group_of(codes: Tensor, scales: Tensor, biases: Tensor) -> int:
    _check_type(scales.dtype)
    if codes.dtype not in (torch.int32, torch.uint32) or biases.dtype != scales.dtype:
        given = f"{codes.dtype} and {biases.dtype}"
        raise TypeError(f"codes must be 32-bit integers and biases {scales.dtype}, not {given}")
    if codes.dim() == 2 and codes.numel():
        n, k = codes.shape[0], codes.shape[1] * _WORD_CODES
        for group in _GROUPS:
            if k % group == 0 and scales.shape == biases.shape == (n, k // group):
                return group
    given = ", ".join(str(list(tensor.shape)) for tensor in (codes, scales, biases))
    raise ValueError(
        "codes must be [n, k / 8], and scales and biases [n, k / group] for a group of 32, 64 or "
        f"128, not {given}"
    )


class Linear(torch.nn.Module):  # type: ignore[misc]
    """torch.nn.Linear for inference, with weights as quantize() returns them, on a CUDA device.

    A call never waits for the GPU, so it can be captured in a CUDA graph. With `overlaps` false,
    its kernel does not start until the one before has ended.
    """

    overlaps = True

    def __init__(self, codes: Tensor, scales: Tensor, biases: Tensor, bias: Tensor | None = None):
        super().__init__()
        self.group, self.dtype = _group_of(codes, scales, biases), scales.dtype
        self.out_features, self.in_features = n, k = codes.shape[0], codes.shape[1] * _WORD_CODES
        if bias is not None and bias.shape != (n,):
            raise ValueError(f"the bias must be [{n}], not {list(bias.shape)}")
        if not codes.is_cuda or not codes.device == scales.device == biases.device:
            raise ValueError("codes, scales and biases must be on one CUDA device")
        weights = _Weights(ctypes.sizeof(_Weights), _TYPES[self.dtype], n, k, self.group)
        packed = codes.new_empty(_library().gputally_qmm_packed_bytes(weights), dtype=torch.uint8)
        weights.packed = packed.data_ptr()
        parts = [tensor.contiguous() for tensor in (codes, scales, biases)]
        _enqueue("gputally_qmm_pack", codes.device, weights, *(part.data_ptr() for part in parts))
        self.register_buffer("packed", packed)
        self.register_buffer("bias", None if bias is None else bias.detach().to(scales))

    @classmethod
    def from_linear(cls, linear: torch.nn.Linear, group: int = 32) -> Linear:
        codes, scales, biases = quantize(linear.weight, group)
        return cls(codes, scales, biases, linear.bias)

    def forward(self, x: Tensor) -> Tensor:
        packed, bias = self.packed, self.bias
        if x.dtype != self.dtype:
            if not torch.is_autocast_enabled():
                raise TypeError(f"x is {x.dtype}, but the weights are for {self.dtype}")
            x = x.to(self.dtype)
        if x.shape[-1:] != (self.in_features,):
            raise ValueError(f"x must be [..., {self.in_features}], not {list(x.shape)}")
        if not x.is_cuda or x.device != packed.device:
            places = f"{x.device} and {packed.device}"
            raise ValueError(f"x and the weights must be on one CUDA device, not {places}")
        # The dispatcher takes longer than the kernel, so plain calls go around it.
        is_traced = torch.compiler.is_compiling() or (x.requires_grad and torch.is_grad_enabled())
        product = _operator if is_traced else _product
        y = product(x, packed, self.out_features, self.group, 0 if self.overlaps else _NO_OVERLAP)
        return y if bias is None else y.add_(bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}, group={self.group}"


def quantize_linears(
    model: torch.nn.Module, group: int = 32, skip: Collection[str] = ()
) -> list[str]:
    """Replaces the model's torch.nn.Linear layers in place, and returns their names.

    It leaves those named in `skip`, those whose inputs are no multiple of the group, and
    subclasses. A parent that reads a layer's `weight` itself needs that layer in `skip`.
    """
    layers = dict(model.named_modules(remove_duplicate=False))
    skipped = {skip} if isinstance(skip, str) else set(skip)
    if unknown := skipped - layers.keys():
        raise ValueError(f"the model has no layer named {', '.join(sorted(unknown))}")
    if group not in _GROUPS:
        raise ValueError(f"the group is 32, 64 or 128, not {group}")
    names = [
        name
        for name, layer in layers.items()
        if name and name not in skipped
        if type(layer) is torch.nn.Linear and layer.in_features % group == 0
    ]
    for name in names:  # one at a time, so that each dense layer is freed before the next is packed
        parent, _, child = name.rpartition(".")
        setattr(layers[parent], child, Linear.from_linear(layers.pop(name), group))
    return names
