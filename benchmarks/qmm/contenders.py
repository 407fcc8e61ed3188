"""Each library's bf16 matmul over the same 4-bit weights, with a scale and an offset a group."""

import functools
import json
import math
from collections.abc import Callable
from typing import Any

import torch
from gputally import qmm
from torch import Tensor

CACHES_TO_FORGET = 6

# y from x, by the copy of the weights that is given to the call with that number.
Product = Callable[[Tensor, int], Tensor]


class Weights:
    """(code - zero) * scale, sized so that y is as large as x, however long a chain of calls."""

    def __init__(self, n: int, k: int, group: int):
        torch.manual_seed(n + group)
        self.n, self.k, self.group = n, k, group
        self.codes = torch.randint(0, 16, (n, k), device="cuda", dtype=torch.uint8)
        spreads = torch.rand(2, n, k // group, device="cuda")
        self.scales = ((spreads[0] + 0.5) / (4.85 * math.sqrt(k))).bfloat16()
        self.zeros = (spreads[1] * 2 + 6.5).bfloat16()
        self.words = (self.codes[:, ::2] | self.codes[:, 1::2] << 4).view(torch.int32)
        self.biases = -self.zeros * self.scales
        self.dense = qmm.dequantize(self.words, self.scales, self.biases)


def cold_copies(*tensors: Tensor) -> Callable[[int], list[Tensor]]:
    """Enough copies that none is still in the cache when its turn comes again."""
    cache_bytes = torch.cuda.get_device_properties().L2_cache_size
    count = math.ceil(CACHES_TO_FORGET * cache_bytes / sum(tensor.nbytes for tensor in tensors))
    copies = [[tensor.clone() for tensor in tensors] for _ in range(count)]
    return lambda call: copies[call % count]


def ours(weights: Weights, overlaps: bool = True) -> Product:
    layer = qmm.Linear(weights.words, weights.scales, weights.biases)
    layer.overlaps = overlaps
    cold = cold_copies(layer.packed)

    def product(x: Tensor, call: int) -> Tensor:
        (layer.packed,) = cold(call)
        return layer(x)

    return product


def dense(weights: Weights) -> Product:
    cold = cold_copies(weights.dense.bfloat16())
    return lambda x, call: torch.nn.functional.linear(x, *cold(call))


def pytorch_int4(weights: Weights) -> Product:
    pairs = weights.codes[:, ::2] << 4 | weights.codes[:, 1::2]
    offsets = (8 - weights.zeros) * weights.scales
    factors = torch.stack([weights.scales.t(), offsets.t()], dim=-1).contiguous()
    cold = cold_copies(torch._convert_weight_to_int4pack(pairs, 8), factors)
    return lambda x, call: torch._weight_int4pack_mm(x, cold(call)[0], weights.group, cold(call)[1])


def humming(weights: Weights) -> Product:
    from humming.forward import humming_forward
    from humming.layer import HummingLayer
    from humming.tune import get_heuristics_config

    schema = {"dtype": "uint4", "group_size": weights.group}
    schema |= {"has_zero_point": True, "is_fp_zero_point": True}
    layer = HummingLayer(
        shape_n=weights.n, shape_k=weights.k, weight_config=schema, torch_dtype=torch.bfloat16
    ).cuda()
    parts = {"weight": weights.words, "weight_scale": weights.scales, "zero_point": weights.zeros}
    layer.load_from_tensors(parts)
    layer.transform()
    cold = cold_copies(*(getattr(layer, name).data for name in parts))

    @functools.cache
    def tuning(m: int) -> str:
        """Its own choice. Left to itself, it would compile those for every M up to 8192."""
        return json.dumps(get_heuristics_config(layer.humming_config, shape_m=m))

    return lambda x, call: humming_forward(
        layer.humming_config,
        inputs=x,
        locks=layer.locks,
        tuning_config=tuning(len(x)),
        **dict(zip(parts, cold(call))),
    )


def gemlite(weights: Weights) -> Product:
    import gemlite
    from triton.testing import do_bench

    # Its autotuner runs for each shape, here with 5 ms for each candidate and not 125.
    for family in gemlite.core.GEMLITE_TRITON_KERNELS:
        for tuner in family.kernel:
            tuner.do_bench = functools.partial(do_bench, warmup=1, rep=4)
    bf16 = gemlite.DType.BF16
    layer = gemlite.GemLiteLinear(4, weights.group, weights.k, weights.n, bf16, bf16)
    layer.pack(weights.codes, weights.scales, weights.zeros)
    *parts, last = (tensor.data for tensor in layer.get_tensor_args())
    cold, settings = cold_copies(*parts), layer.get_meta_args()
    return lambda x, call: gemlite.forward_functional(x, None, [*cold(call), last], settings, -1)


OURS = {"gputally": ours, "serial": functools.partial(ours, overlaps=False)}
PEERS = {"humming": humming, "gemlite": gemlite, "int4": pytorch_int4, "dense": dense}
CONTENDERS: dict[str, Any] = OURS | PEERS
