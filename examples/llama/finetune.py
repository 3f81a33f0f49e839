"""Fine-tunes a language model with LoRA: its weights stay as they are, and a thin product is added to each matrix.

JAX_PLATFORMS=metalx,cpu python finetune.py conversations.jsonl --out adapters.safetensors

Each line of the file is a conversation that ends with the reply to learn:
{"messages": [{"role": "user", "content": "..."}, {"role": "assistant", "content": "..."}]}
"""

import argparse
import functools
import json
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from checkpoint import Checkpoint, add_options, save_adapters
from jax import Array
from model import CODES_PER_WORD, MATRICES, Adapters, Quantized, Shape, Weights, logits, transform
from numpy.typing import NDArray


def read_conversations(checkpoint: Checkpoint, path: Path, most: int) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """The tokens of each conversation, cut or padded to one length, and which of them are the last reply's."""
    examples = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        try:
            if line.strip():
                messages = json.loads(line)["messages"]
                examples.append((checkpoint.encode(messages)[:most], len(checkpoint.encode(messages[:-1]))))
        except (ValueError, LookupError, TypeError) as error:
            sys.exit(f"{path}:{number}: not a conversation with a reply: {error!r}")
    examples = [(tokens, start) for tokens, start in examples if start < len(tokens)]
    if not examples:
        sys.exit(f"{path} has no reply that starts within {most} tokens")
    size = len(examples), max(len(tokens) for tokens, _ in examples)
    padded, is_reply = np.zeros(size, np.int32), np.zeros(size, np.bool_)
    for row, (tokens, start) in enumerate(examples):
        padded[row, : len(tokens)] = tokens
        is_reply[row, start : len(tokens)] = True
    return padded, is_reply


def new_adapters(weights: Weights, rank: int, random: np.random.Generator) -> Adapters:
    """Adapters that add nothing yet, because their second factors are zero."""
    adapters = {}
    for name in MATRICES:
        matrix = weights["layers"][name]
        layers, outputs, inputs = (matrix.codes if isinstance(matrix, Quantized) else matrix).shape
        inputs *= CODES_PER_WORD if isinstance(matrix, Quantized) else 1
        down = random.standard_normal((layers, rank, inputs), np.float32) * inputs**-0.5
        adapters[name] = jnp.asarray(down), jnp.zeros((layers, outputs, rank), jnp.float32)
    return adapters


def loss(shape: Shape, adapters: Adapters, weights: Weights, tokens: Array, is_reply: Array) -> Array:
    x, _ = transform(shape, weights, adapters, tokens[:, :-1])
    losses: Array = optax.softmax_cross_entropy_with_integer_labels(logits(shape, weights, x), tokens[:, 1:])
    return losses.mean(where=is_reply[:, 1:])


def main(arguments: list[str] | None = None) -> list[float]:
    """Returns the loss of each step."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("conversations", type=Path)
    add_options(parser)
    parser.add_argument("--out", type=Path, default=Path("adapters.safetensors"), help="for chat.py --adapters")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--batch", type=int, default=4, help="the conversations of one step")
    parser.add_argument("--length", type=int, default=1024, help="the most tokens of a conversation")
    parser.add_argument("--rank", type=int, default=8, help="the inner size of each adapter")
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    options = parser.parse_args(arguments)
    if min(options.steps, options.batch, options.length, options.rank) < 1:
        parser.error("--steps, --batch, --length and --rank must be at least 1")

    checkpoint, random = Checkpoint(options.model), np.random.default_rng(0)
    tokens, is_reply = read_conversations(checkpoint, options.conversations, min(options.length, checkpoint.max_tokens))
    weights = checkpoint.weights(options.weights)
    adapters = new_adapters(weights, options.rank, random)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(options.learning_rate))

    @functools.partial(jax.jit, donate_argnames=("adapters", "state"))
    def learn(
        adapters: Adapters, state: optax.OptState, weights: Weights, tokens: Array, is_reply: Array
    ) -> tuple[Adapters, optax.OptState, Array]:
        value, gradients = jax.value_and_grad(loss, 1)(checkpoint.shape, adapters, weights, tokens, is_reply)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(adapters, updates), state, value

    state, losses = jax.jit(optimizer.init)(adapters), []
    for step in range(options.steps):
        start, rows = time.perf_counter(), random.permutation(len(tokens))[: options.batch]
        adapters, state, value = learn(adapters, state, weights, tokens[rows], is_reply[rows])
        losses.append(float(value))
        rate = tokens[rows].size / (time.perf_counter() - start)
        print(f"step {step + 1}: loss {losses[-1]:.3f}, {rate:.0f} tokens a second", flush=True)
    save_adapters(adapters, options.out)
    return losses


if __name__ == "__main__":
    main()
