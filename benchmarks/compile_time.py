"""Time the compiler: StableHLO to MSL, from the start of the command to its end.

    python benchmarks/compile_time.py METALX growth      programs of 1,000 to 100,000 ops
    python benchmarks/compile_time.py METALX iree DIR    each DIR/*.mlir, against `iree-compile` for Metal

`python benchmarks/via_jax.py export benchmarks/workloads.py --to DIR` writes the workloads there, and
`pip install iree-base-compiler` brings the peer.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

MATRIX = "tensor<64x64xf32>"
SIZES = [1_000, 10_000, 100_000]
ROUNDS = 3
IREE = ["iree-compile", "--iree-hal-target-device=metal", "--iree-metal-compile-to-metallib=false"]


def seconds(command: list[str], runs: int) -> float | None:
    """The best of several runs, or None if the command fails."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        if subprocess.run([*command, "-o", "/dev/null"], capture_output=True, check=False).returncode:
            return None
        times.append(time.perf_counter() - start)
    return min(times)


def chain(n: int) -> Iterator[str]:
    """Elementwise diamonds, which fuse."""
    yield f"%a{n} = stablehlo.tanh %v{n} : {MATRIX}"
    yield f"%v{n + 1} = stablehlo.add %a{n}, %v{n} : {MATRIX}"


def layers(n: int) -> Iterator[str]:
    """Products and row sums, which do not."""
    yield f"%p{n} = stablehlo.dot_general %v{n}, %v0, contracting_dims = [1] x [0] : ({MATRIX}, {MATRIX}) -> {MATRIX}"
    yield f"%e{n} = stablehlo.exponential %p{n} : {MATRIX}"
    yield (
        f"%s{n} = stablehlo.reduce(%e{n} init: %zero) applies stablehlo.add across dimensions = [1]"
        f" : ({MATRIX}, tensor<f32>) -> tensor<64xf32>"
    )
    yield f"%b{n} = stablehlo.broadcast_in_dim %s{n}, dims = [0] : (tensor<64xf32>) -> {MATRIX}"
    yield f"%v{n + 1} = stablehlo.divide %e{n}, %b{n} : {MATRIX}"


def program(step: Callable[[int], Iterator[str]], ops: int) -> str:
    steps = ops // len(list(step(0)))
    head = [f"func.func @main(%v0: {MATRIX}) -> {MATRIX} {{", "%zero = stablehlo.constant dense<0.0> : tensor<f32>"]
    return "\n".join([*head, *(line for n in range(steps) for line in step(n)), f"return %v{steps} : {MATRIX}", "}"])


def growth(ours: list[str]) -> None:
    """Mean times, with the sizes taking turns and each given the same number of ops in a round.

    A shared machine's speed drifts. A short run can fall wholly in a quiet spell and a long one cannot, so the best
    of a few runs would show growth that the compiler does not have.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.mlir")
        for step in (chain, layers):
            times: dict[int, list[float]] = {ops: [] for ops in SIZES}
            for ops in SIZES * ROUNDS:
                path.write_text(program(step, ops))
                for _ in range(SIZES[-1] // ops):
                    once = seconds([*ours, str(path)], 1)
                    if once is None:
                        raise SystemExit(f"{step.__name__} of {ops} ops did not compile")
                    times[ops].append(once)
            before = None
            for ops in SIZES:
                now = statistics.mean(times[ops])
                factor = f", {now / before:.1f} times the one before" if before else ""
                spread = f"from {min(times[ops]):.2f} to {max(times[ops]):.2f}"
                print(f"{step.__name__}, {ops} ops: {now:.2f} s ({spread}){factor}", flush=True)
                before = now


def against_iree(ours: list[str], folder: Path) -> None:
    ratios = []
    for path in sorted(folder.glob("*.mlir")):
        own, theirs = seconds([*ours, str(path)], 2), seconds([*IREE, str(path)], 2)
        if own is None:
            raise SystemExit(f"{path} did not compile")
        ratios += [theirs / own] if theirs else []
        print(f"{path.stem}: metalx {own:.3f} s, IREE " + (f"{theirs:.2f} s" if theirs else "fails"), flush=True)
    print(f"IREE / metalx: {statistics.geometric_mean(ratios):.1f}, the geometric mean of {len(ratios)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("metalx")
    parser.add_argument("what", choices=["growth", "iree"])
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    options = parser.parse_args()
    ours = [options.metalx, "compile", "--emit", "msl"]
    if options.what == "growth":
        growth(ours)
    else:
        against_iree(ours, options.folder)


if __name__ == "__main__":
    main()
