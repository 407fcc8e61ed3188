"""A Hugging Face Llama that decodes in a CUDA graph, in bf16 or with gputally's 4-bit layers.

gputally record -o bf16.gtally -- python3 examples/llama/decode.py bf16
gputally record -o 4bit.gtally -- python3 examples/llama/decode.py 4bit
gputally diff bf16.gtally 4bit.gtally
"""

import argparse
import time

import gputally
import torch
from gputally import qmm
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache

PROMPT_TOKENS = 16


def load(checkpoint: str, layers: int) -> LlamaForCausalLM:
    if checkpoint:
        return LlamaForCausalLM.from_pretrained(checkpoint, dtype=torch.bfloat16).cuda().eval()
    llama_3_8b = LlamaConfig(
        vocab_size=128256, intermediate_size=14336, num_key_value_heads=8, num_hidden_layers=layers
    )
    with torch.device("cuda"):
        return LlamaForCausalLM._from_config(llama_3_8b, dtype=torch.bfloat16).eval()


def decode(model: LlamaForCausalLM, prompt: torch.Tensor, count: int) -> float:
    """Picks `count` tokens greedily after the prompt, and returns the seconds that they took."""
    places = torch.arange(prompt.shape[1] + count + 1, device=prompt.device)
    cache = StaticCache(model.config, max_cache_len=len(places))

    def next_token(tokens: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        visible = places <= positions[:, None, :, None]
        logits = model(tokens, visible, positions, cache, logits_to_keep=1).logits
        return logits.argmax(-1)

    gputally.step("prefill")
    position = places[None, : prompt.shape[1]]
    token, position = next_token(prompt, position), position[:, -1:] + 1

    def step() -> None:
        token.copy_(next_token(token, position))
        position.add_(1)

    step()  # libraries set themselves up in a first call, which a graph cannot hold
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    start_s = time.perf_counter()
    for _ in range(count):
        gputally.step("decode")
        graph.replay()
        token.tolist()  # as a server reads each token, to send it
    return time.perf_counter() - start_s


def main() -> None:
    parser = argparse.ArgumentParser(description="Times a Llama's decoding.")
    parser.add_argument("weights", choices=["bf16", "4bit"], nargs="+")
    parser.add_argument("--model", help="a checkpoint (default: Llama 3 8B, with random weights)")
    parser.add_argument("--layers", type=int, default=32, help="of the random one (default: 32)")
    parser.add_argument("--batch", type=int, default=1, help="sequences (default: 1)")
    parser.add_argument("--tokens", type=int, default=100, help="for each (default: 100)")
    options = parser.parse_args()
    if min(options.layers, options.batch, options.tokens) < 1:
        parser.error("--layers, --batch and --tokens must be at least 1")
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA device")

    torch.manual_seed(0)
    model = load(options.model, options.layers)
    prompt = torch.randint(model.config.vocab_size, (options.batch, PROMPT_TOKENS), device="cuda")
    for weights in sorted(set(options.weights), reverse=True):  # bf16 first, while it is there
        if weights == "4bit":
            qmm.quantize_linears(model)
        with torch.no_grad():
            rate = options.batch * options.tokens / decode(model, prompt, options.tokens)
        size_gb = sum(tensor.nbytes for tensor in model.state_dict().values()) / 1e9
        print(f"{weights}: {rate:.1f} tokens a second, with {size_gb:.1f} GB of weights")


if __name__ == "__main__":
    main()
