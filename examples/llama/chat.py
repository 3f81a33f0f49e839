"""Streams a language model's reply to a message, and says how fast it came.

JAX_PLATFORMS=metalx,cpu python chat.py "Why is the sky blue?" --weights 4bit
"""

import argparse
import itertools
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import jax
from checkpoint import Checkpoint, add_options, load_adapters
from model import generate


def show(checkpoint: Checkpoint, prompt: list[int], tokens: Iterable[int]) -> list[int]:
    """Prints each token as it comes, and returns them all."""
    stream, reply, times = checkpoint.tokenizer.decode_stream(prompt, skip_special_tokens=True), [], []
    for token in tokens:
        print(stream.step(token) or "", end="", flush=True)
        reply.append(token)
        times.append(time.perf_counter())
    print()
    # The first two tokens wait for the prompt, and for their programs to be compiled.
    if len(times) > 2:
        rate = (len(times) - 2) / (times[-1] - times[1])
        print(f"{len(reply)} tokens, {rate:.1f} tokens a second on {jax.default_backend()}", file=sys.stderr)
    return reply


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("message")
    add_options(parser)
    parser.add_argument("--tokens", type=int, default=256, help="the most to generate")
    parser.add_argument("--adapters", type=Path, help="what finetune.py has saved")
    parser.add_argument("--compare", action="store_true", help="fail unless the CPU back end gives the same tokens")
    options = parser.parse_args(arguments)

    checkpoint = Checkpoint(options.model)
    prompt = checkpoint.encode([{"role": "user", "content": options.message}])
    if min(len(prompt), options.tokens) < 1 or len(prompt) + options.tokens > checkpoint.max_tokens:
        parser.error(f"the message and the reply need a token each, and at most {checkpoint.max_tokens} in all")

    def reply() -> Iterator[int]:
        adapters = load_adapters(options.adapters) if options.adapters else {}
        tokens = generate(checkpoint.shape, checkpoint.weights(options.weights), adapters, prompt, options.tokens)
        return itertools.takewhile(lambda token: token not in checkpoint.end_tokens, tokens)

    ours = show(checkpoint, prompt, reply())
    if options.compare:
        with jax.default_device(jax.devices("cpu")[0]):
            theirs = list(reply())
        if ours != theirs:
            sys.exit(f"The CPU back end replies differently: {checkpoint.tokenizer.decode(theirs)!r}")
        print(f"The {len(ours)} tokens are the CPU back end's.", file=sys.stderr)


if __name__ == "__main__":
    main()
