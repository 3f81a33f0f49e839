"""A Llama-family language model in plain JAX, with a key-value cache, 4-bit weights and LoRA adapters."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# The matrices of a layer, by their names in a checkpoint. Each has its outputs first, and its inputs last.
MATRICES = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
# The inputs that share a scale in a quantized matrix, and the 4-bit codes in one word.
GROUP, CODES_PER_WORD = 32, 8

# "embedding", "head" (unless it is the embedding), "norm", and "layers", whose arrays have an axis of layers first.
type Weights = dict[str, Any]
# For some of the matrices, the two thin factors of what is added to them.
type Adapters = dict[str, tuple[Array, Array]]
# Keys and values, with axes of layer, batch, position, head and channel.
type Cache = tuple[Array, Array]


@dataclasses.dataclass(frozen=True)
class Shape:
    """What the weights do not tell about a model."""

    heads: int
    key_heads: int
    norm_epsilon: float
    # For each pair of a head's channels, the angle by which it turns from one position to the next.
    frequencies: tuple[float, ...]


class Quantized(NamedTuple):
    """A matrix whose elements are `code * scale + offset`, with a scale and an offset for each group of inputs."""

    codes: Array
    scales: Array
    offsets: Array

    def values(self) -> Array:
        """The matrix. A product that reads it unpacks it as it goes, so it is never stored."""
        codes = self.codes[..., None] >> jnp.arange(0, 32, 4, dtype=jnp.uint32) & 15
        groups = codes.reshape(*self.scales.shape, GROUP) * self.scales[..., None].astype(jnp.float32)
        return (groups + self.offsets[..., None]).astype(self.scales.dtype).reshape(*self.codes.shape[:-1], -1)


@jax.jit
def quantize(matrix: Array) -> Quantized:
    """Rounds each group to 16 even levels from its least value to its greatest."""
    groups = matrix.astype(jnp.float32).reshape(*matrix.shape[:-1], -1, GROUP)
    offsets = groups.min(-1).astype(matrix.dtype)
    scales = jnp.maximum((groups.max(-1) - offsets) / 15, 1e-10).astype(matrix.dtype)
    codes = jnp.clip(jnp.round((groups - offsets[..., None]) / scales[..., None]), 0, 15).astype(jnp.uint32)
    shifted = codes.reshape(*matrix.shape[:-1], -1, CODES_PER_WORD) << jnp.arange(0, 32, 4, dtype=jnp.uint32)
    return Quantized(shifted.sum(-1, dtype=jnp.uint32), scales, offsets)


def rms_norm(shape: Shape, x: Array, gain: Array) -> Array:
    wide = x.astype(jnp.float32)
    return (wide * lax.rsqrt((wide * wide).mean(-1, keepdims=True) + shape.norm_epsilon)).astype(x.dtype) * gain


def rotate(shape: Shape, x: Array, positions: Array) -> Array:
    """The rotary position embedding of queries or keys."""
    angles = positions[:, None, None] * np.array(shape.frequencies, np.float32)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    first, second = jnp.split(x.astype(jnp.float32), 2, -1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1).astype(x.dtype)


def layer(
    shape: Shape, weights: Weights, adapters: Adapters, x: Array, cache: Cache | None, start: Array | int
) -> tuple[Array, Cache | None]:
    """One layer, for the positions from `start`. Without a cache, they attend only to each other."""

    def project(name: str, x: Array) -> Array:
        matrix = weights[name]
        y: Array = x @ (matrix.values() if isinstance(matrix, Quantized) else matrix).T
        if name in adapters:
            down, up = (factor.astype(x.dtype) for factor in adapters[name])
            y += x @ down.T @ up.T
        return y + weights[f"{name}.bias"] if f"{name}.bias" in weights else y

    positions, normal = start + jnp.arange(x.shape[1]), rms_norm(shape, x, weights["input_layernorm"])
    q = rotate(shape, project("q_proj", normal).reshape(*x.shape[:2], shape.heads, -1), positions)
    k = rotate(shape, project("k_proj", normal).reshape(*x.shape[:2], shape.key_heads, -1), positions)
    v = project("v_proj", normal).reshape(k.shape)
    if cache is not None:
        k, v = (lax.dynamic_update_slice_in_dim(old, new, start, 1) for old, new in zip(cache, (k, v)))
        cache = k, v
    mixed = jax.nn.dot_product_attention(q, k, v, mask=jnp.arange(k.shape[1]) <= positions[:, None])
    x += project("o_proj", mixed.reshape(*x.shape[:2], -1))

    normal = rms_norm(shape, x, weights["post_attention_layernorm"])
    return x + project("down_proj", jax.nn.silu(project("gate_proj", normal)) * project("up_proj", normal)), cache


def transform(
    shape: Shape,
    weights: Weights,
    adapters: Adapters,
    tokens: Array,
    cache: Cache | None = None,
    start: Array | int = 0,
) -> tuple[Array, Cache | None]:
    """The last layer's output for a batch of tokens, and the cache with those in it."""

    # A gradient keeps only each layer's input, and computes the rest again.
    @jax.checkpoint
    def step(x: Array, own: tuple[Weights, Adapters, Cache | None]) -> tuple[Array, Cache | None]:
        return layer(shape, own[0], own[1], x, own[2], start)

    return lax.scan(step, weights["embedding"][tokens], (weights["layers"], adapters, cache))


def logits(shape: Shape, weights: Weights, x: Array) -> Array:
    head = weights["head" if "head" in weights else "embedding"]
    return jnp.matmul(rms_norm(shape, x, weights["norm"]), head.T, preferred_element_type=jnp.float32)


@functools.partial(jax.jit, static_argnames="shape", donate_argnames="cache")
def advance(
    shape: Shape, weights: Weights, adapters: Adapters, tokens: Array, cache: Cache, start: int
) -> tuple[Array, Cache | None]:
    """The likeliest token after `tokens`, in a batch of one. The cache is updated in place."""
    x, updated = transform(shape, weights, adapters, tokens, cache, start)
    return logits(shape, weights, x[:, -1:]).argmax(-1), updated


def generate(shape: Shape, weights: Weights, adapters: Adapters, prompt: Sequence[int], count: int) -> Iterator[int]:
    """The `count` likeliest tokens that follow `prompt`, one after another."""
    layers, dtype = len(weights["layers"]["input_layernorm"]), weights["embedding"].dtype
    size = (layers, 1, len(prompt) + count, shape.key_heads, 2 * len(shape.frequencies))
    cache = jnp.zeros(size, dtype), jnp.zeros(size, dtype)
    token, cache = advance(shape, weights, adapters, np.array([prompt], np.int32), cache, 0)
    for position in range(len(prompt), len(prompt) + count - 1):
        # The next step is queued before this token is read, so the GPU does not wait for Python.
        following, cache = advance(shape, weights, adapters, token, cache, position)
        yield token.item()
        token = following
    yield token.item()
