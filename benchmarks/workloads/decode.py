"""Batch-1 decoding of a Llama with random weights, in PyTorch on CUDA."""

import argparse
import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import torch
import turns
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache

PROMPT_TOKENS, CACHE_TOKENS = 16, 1024


def make_model(layers: int) -> Any:
    torch.manual_seed(0)
    config = LlamaConfig(
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=32000,
    )
    torch.set_default_dtype(torch.float16)
    with torch.device("cuda"):
        return LlamaForCausalLM(config).eval()


def eager_decoder(model: Any, prompt_tokens: int = PROMPT_TOKENS) -> Callable[[int], list[int]]:
    def decode(count: int) -> list[int]:
        ids = torch.ones(1, prompt_tokens, dtype=torch.long, device="cuda")
        cache, tokens = None, []
        for _ in range(count):
            output = model(ids, past_key_values=cache, use_cache=True)
            cache, ids = output.past_key_values, output.logits[:, -1:].argmax(-1)
            tokens.append(ids.item())
        return tokens

    return decode


class GraphDecoder:
    """One token's work, captured once and replayed. It owns the tensors that the graph uses."""

    def __init__(self, model: Any) -> None:
        self.cache = StaticCache(config=model.config, max_cache_len=CACHE_TOKENS)
        self.ids = torch.ones(1, 1, dtype=torch.long, device="cuda")
        self.mask = torch.zeros(1, 1, 1, CACHE_TOKENS, device="cuda")
        self.step(model)
        self.length, self.graph = 1, torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.step(model)

    def step(self, model: Any) -> None:
        output = model(self.ids, attention_mask=self.mask, past_key_values=self.cache)
        self.ids.copy_(output.logits[:, -1:].argmax(-1))

    def replay(self) -> int:
        if self.length == CACHE_TOKENS:
            self.cache.reset()
            self.length = 0
        self.length += 1
        self.graph.replay()
        return int(self.ids.item())

    def __call__(self, count: int) -> list[int]:
        return [self.replay() for _ in range(count)]


@contextlib.contextmanager
def peer_profiler(name: str) -> Iterator[None]:
    if name == "proton":
        from triton import profiler

        profiler.start(os.path.join(tempfile.mkdtemp(), "profile"))
    elif name == "pytorch":
        torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]).start()
    elif name == "pytorch-stacks":
        torch.profiler.profile(with_stack=True).start()
    yield
    if name:
        os._exit(0)  # processing what they gathered takes minutes, and is not measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=20)
    parser.add_argument("--layers", type=int, default=16)
    parser.add_argument("--graph", action="store_true", help="replay a CUDA graph")
    parser.add_argument("--item-in-layer", action="store_true", help="read a value in each layer")
    parser.add_argument("--peer", choices=["pytorch", "pytorch-stacks", "proton"], default="")
    parser.add_argument("--turns", help="run --tokens tokens for each turn given through this path")
    options = parser.parse_args()

    torch.set_grad_enabled(False)
    model = make_model(options.layers)
    if options.item_in_layer:

        def read_a_value(_module: Any, _inputs: Any, output: Any) -> None:
            output[0, 0, 0].item()

        for layer in model.model.layers:
            layer.mlp.register_forward_hook(read_a_value)
    decode = GraphDecoder(model) if options.graph else eager_decoder(model)
    with peer_profiler(options.peer):
        if options.turns:
            turns.serve(options.turns, lambda: len(decode(options.tokens)))
        else:
            print(decode(options.tokens), flush=True)


if __name__ == "__main__":
    main()
