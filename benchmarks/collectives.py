"""The time of a training step's sums across processes, on metalx and on JAX's CPU back end in the same processes.

for i in 0 1; do JAX_PLATFORMS=metalx,cpu python benchmarks/collectives.py 127.0.0.1:5005 2 $i & done; wait

Each program takes a model's gradients and returns their sums. A time is the median of samples that are taken in turns.
"""

import math
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import P

SAMPLES = 21
# About this many bytes are summed in one sample, so that a small model's sample is long enough to time.
SAMPLE_BYTES = 2 << 20

type Shapes = list[tuple[int, ...]]


def example_shapes() -> Shapes:
    sys.path.insert(0, str(Path(__file__).parents[1] / "examples/jax"))
    import flax_transformer as example

    params = jax.eval_shape(example.Transformer().init, jax.random.key(0), example.sequences()[:, :-1])
    return [leaf.shape for leaf in jax.tree.leaves(params)]


def transformer_shapes(layers: int, width: int) -> Shapes:
    matrices = [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)]
    vectors = [(width,)] * 9 + [(4 * width,)]
    return [*matrices, *vectors] * layers


def summer(backend: str, shapes: Shapes) -> Callable[[], Any]:
    mesh = jax.sharding.Mesh(np.array(jax.devices(backend)), ("batch",))
    by_rows = jax.NamedSharding(mesh, P("batch"))
    gradients = [jax.make_array_from_process_local_data(by_rows, np.ones(shape, np.float32)) for shape in shapes]
    total = jax.jit(jax.shard_map(lambda xs: jax.lax.psum(xs, "batch"), mesh=mesh, in_specs=P("batch"), out_specs=P()))
    assert all((np.asarray(each) == mesh.size).all() for each in total(gradients))
    return lambda: jax.block_until_ready(total(gradients))


def seconds(step: Callable[[], Any], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        step()
    return (time.perf_counter() - start) / calls


def main() -> None:
    jax.distributed.initialize(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    models = {
        "The example's transformer": example_shapes(),
        "4 layers of width 128": transformer_shapes(4, 128),
        "6 layers of width 512": transformer_shapes(6, 512),
    }
    rows = ["| Gradients of | Arrays | MB | metalx, ms | CPU back end, ms | Ratio |", "|---|--:|--:|--:|--:|--:|"]
    for name, shapes in models.items():
        size = 4 * sum(map(math.prod, shapes))
        steps = [summer(backend, shapes) for backend in ("metalx", "cpu")]
        samples = [[seconds(step, max(1, SAMPLE_BYTES // size)) for step in steps] for _ in range(SAMPLES)]
        ours, theirs = (1e3 * statistics.median(times) for times in zip(*samples))
        rows.append(f"| {name} | {len(shapes)} | {size / 1e6:.2f} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")
    if jax.process_index() == 0:
        print("\n".join(rows))


if __name__ == "__main__":
    main()
