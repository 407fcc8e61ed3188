"""gputally.qmm: quantizing on any machine with PyTorch, and the linear layer on a GPU."""

import copy
import sys
from concurrent.futures import ThreadPoolExecutor

import harness
import pytest
from harness import ROOT

torch = pytest.importorskip("torch")
qmm = pytest.importorskip("gputally.qmm")

pytestmark = pytest.mark.slow  # Python cannot load a sanitized library
gpu = pytest.mark.gpu


def random(*shape, dtype=torch.bfloat16, device="cuda"):
    return torch.randn(shape, device=device).to(dtype)


def layer_and_weights(n, k, group=32, dtype=torch.bfloat16, size=1.0):
    parts = qmm.quantize(random(n, k, dtype=dtype) * size / k**0.5, group)
    return qmm.Linear(*parts), qmm.dequantize(*parts).double()


def assert_product(y, x, weights, bias=0):
    expected = x.double() @ weights.t() + bias
    assert y.shape == expected.shape
    assert ((y - expected).abs() / (expected.abs() + expected.abs().mean())).max() < 0.016


@pytest.mark.parametrize("group", [32, 64, 128])
def test_each_weight_goes_to_its_nearest_level(group):
    weight = random(5, 256, dtype=torch.float16, device="cpu")
    weight[0] = 0.25
    codes, scales, biases = qmm.quantize(weight, group)
    error = (qmm.dequantize(codes, scales, biases) - weight).abs().view(5, -1, group)
    assert (error <= scales[..., None] * 0.501).all()


def test_codes_are_in_the_layout_of_mlx():
    codes, scales, biases = qmm.quantize(torch.arange(32).remainder(16).sub(3).bfloat16()[None])
    assert [word & 0xFFFFFFFF for word in codes[0].tolist()] == [0x76543210, 0xFEDCBA98] * 2
    assert (scales.item(), biases.item()) == (1, -3)


def test_bad_weights_are_refused_with_the_cause():
    weight = random(4, 96, device="cpu")
    codes, scales, biases = qmm.quantize(weight)
    model = torch.nn.Sequential(torch.nn.Linear(32, 4))
    for call, complaint in [
        (lambda: qmm.quantize(weight.float()), "not torch.float32"),
        (lambda: qmm.quantize(weight, 64), "multiple of 64"),
        (lambda: qmm.quantize(weight, 48), "not 48"),
        (lambda: qmm.Linear(codes.long(), scales, biases), "32-bit integers"),
        (lambda: qmm.Linear(codes, scales.t(), biases), r"not \[4, 12\], \[3, 4\], \[4, 3\]"),
        (lambda: qmm.Linear(codes, scales, biases, weight), r"bias must be \[4\]"),
        (lambda: qmm.Linear(codes, scales, biases), "CUDA device"),
        (lambda: qmm.quantize_linears(model, skip=["head"]), "no layer named head"),
    ]:
        with pytest.raises((TypeError, ValueError), match=complaint):
            call()


@gpu
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("n", "k", "group"), [(47, 160, 32), (1000, 4160, 64), (14336, 512, 128)])
def test_the_product_is_right_and_repeats_at_every_batch_size(dtype, n, k, group):
    layer, weights = layer_and_weights(n, k, group, dtype)
    for m in (1, 2, 3, 9, 17, 33, 65, 128, 200, 300, 513, 1100, 2500):
        x = random(m, k, dtype=dtype)
        assert_product(layer(x), x, weights)
        assert torch.equal(layer(x), layer(x))


@gpu
@pytest.mark.parametrize("size", [2.0**-50, 2.0**40])
def test_bf16_weights_may_be_far_from_one(size):
    (layer, weights), x = layer_and_weights(64, 256, size=size), random(16, 256)
    assert_product(layer(x), x, weights)


@gpu
def test_x_may_have_any_shape_and_strides():
    layer, weights = layer_and_weights(40, 64)
    for x in (random(64), random(2, 3, 64), random(64, 5).t(), random(129)[1:].view(2, 64)):
        assert_product(layer(x), x, weights)
    assert layer(random(0, 64)).shape == (0, 40)
    for x, complaint in [(random(2, 32), "64"), (random(64).half(), "float16")]:
        with pytest.raises((TypeError, ValueError), match=complaint):
            layer(x)
    with pytest.raises(ValueError, match="cpu"):
        layer(random(64, device="cpu"))


@gpu
@pytest.mark.parametrize("m", [1, 16, 64, 512])
def test_overlapped_calls_in_a_graph_each_see_the_last_ones_output(m):
    chain = torch.nn.Sequential(*[layer_and_weights(4096, 4096)[0] for _ in range(3)] * 8)
    x, graph = random(m, 4096), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = chain(x)
    for layer in chain:
        layer.overlaps = False
    for _ in range(5):
        x.normal_()
        graph.replay()
        assert torch.equal(y, chain(x))


@gpu
@pytest.mark.parametrize("m", [1, 16])
def test_weights_may_be_written_by_the_kernel_just_before(m):
    layer, others = layer_and_weights(4096, 4096)[0], layer_and_weights(4096, 4096)[0]
    x, flips = random(m, 4096), layer.packed ^ others.packed
    expected, results = [layer(x), others(x)], []
    for _ in range(20):
        results.append(layer(x))
        layer.packed ^= flips
    assert all(torch.equal(y, expected[i % 2]) for i, y in enumerate(results))


@gpu
def test_a_model_keeps_its_biases_and_works_as_modules_do():
    sizes = [(64, 48), (48, 64), (64, 32)]
    model = torch.nn.Sequential(*(torch.nn.Linear(*size) for size in sizes)).cuda().bfloat16()
    weights, bias = qmm.dequantize(*qmm.quantize(model[0].weight)).double(), model[0].bias
    assert qmm.quantize_linears(model, skip=["2"]) == ["0"]
    layer, x = model[0], random(7, 64)
    y = layer(x)
    assert_product(y, x, weights, bias)
    assert torch.equal(copy.deepcopy(layer).cpu().cuda()(x), y)
    assert torch.equal(torch.compile(layer, backend="aot_eager", fullgraph=True)(x), y)
    with torch.autocast("cuda", torch.bfloat16):
        assert torch.equal(layer(x.float()), y)
    with ThreadPoolExecutor(1) as new_thread:
        assert torch.equal(new_thread.submit(layer, x).result(), y)
    with pytest.raises(RuntimeError, match=r"gputally\.qmm"):
        layer(x.requires_grad_()).sum().backward()


@gpu
def test_the_llama_example_decodes_both_ways():
    pytest.importorskip("transformers")
    command = (sys.executable, ROOT / "examples/llama/decode.py", "bf16", "4bit", "--layers=2")
    lines = harness.run(*command, env={"PYTHONPATH": str(ROOT / "python")}).stdout.splitlines()
    assert [line.partition(":")[0] for line in lines] == ["bf16", "4bit"]
