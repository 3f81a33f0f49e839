"""Runs every op in every type, measures every function, and writes the outcome to docs/coverage.md.

usage: page.py METALX [--check]

With --check, it fails if the page is not what it would write.
"""

import difflib
import math
import re
import sys
from collections import defaultdict
from pathlib import Path

import accuracy
import numpy as np
import ops
import rounding
from harness import COMPLEX, DTYPES, FLOATS, INTEGERS, SMALL_FLOATS

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/coverage.md"

# The ops that no array test can run. test/coverage/other-ops.mlir and lib/compiler/tests/host_ops.rs have their tests.
OTHER_OPS = {
    "Calls the application": ["stablehlo.infeed", "stablehlo.outfeed", "stablehlo.recv", "stablehlo.send"],
    "Runs on quantized types": ["stablehlo.uniform_dequantize", "stablehlo.uniform_quantize"],
    "Runs as a host with Shardy's dialect writes it": [
        "sdy.all_gather",
        "sdy.all_reduce",
        "sdy.all_slice",
        "sdy.all_to_all",
        "sdy.collective_permute",
        "sdy.constant",
        "sdy.data_flow_edge",
        "sdy.named_computation",
        "sdy.propagation_barrier",
        "sdy.reduce_scatter",
        "sdy.replicated_to_unreduced",
        "sdy.sharded_to_unreduced",
    ],
}
# These are parts of other ops.
PARTS = {"stablehlo.return", "sdy.return", "sdy.mesh", "chlo._asin_acos_kernel"}

# Names for sets of types, each before its subsets.
GROUPS = {
    "every type": list(DTYPES),
    "integers": list(INTEGERS),
    "signed integers": [name for name in INTEGERS if name.startswith("i")],
    "floats": list(FLOATS),
    "floats of 16 bits and more": [name for name in FLOATS if name not in SMALL_FLOATS],
    "complex": list(COMPLEX),
}

TEXT = """\
# Ops, types and accuracy

`python test/coverage/page.py target/release/metalx` writes this page from runs on the `cpu` device, and a test fails
if it is out of date. No figure here was measured on Apple hardware.

## Element types

| Types | In a kernel |
|---|---|
| `i1` | `bool`; a byte in memory |
| `i2`, `i4`, `i8`, `i16` and their unsigned forms | Computed in 32 bits and wrapped; `i2` and `i4` are [packed](products.md#quantized-weights) in arguments and results |
| `i32`, `i64`, `ui32`, `ui64` | Native |
| {small_floats}, `bf16`, `f16` | Computed in `f32` and rounded after each op, except in [long sums](kernels.md#long-sums-of-narrow-floats) |
| `f32` | Native, with fast math off. Metal may flush subnormals to zero |
| `f64` | Software on 64-bit integers, subnormals included. A program without `f64` has none of that code |
| `complex<f32>`, `complex<f64>` | A pair of the part's type |

A [quantized type](producers.md#quantized-types) is stored as its integers.

## Ops

Each op is run in each of its listed types and compared with its definition in Python. A short list is what is tested,
not a restriction. `dynamic_*` ops need [sizes that are not data](producers.md#symbolic-shapes), and collectives and
`sdy` ops a single device.

| Status | Ops |
|---|---|
{ops}

## Where the specification leaves the result open

| Case | Result |
|---|---|
| Integer overflow | Wraps |
| Integer `x / 0`, `x % 0` | All bits set; `x` |
| The least integer divided by -1, and the remainder | Itself; 0 |
| A shift by the width or more, or by a negative count | 0, or the sign in every bit for `shift_right_arithmetic` |
| An integer to a negative power | 0, unless the base is 1 or -1 |
| Float to integer | Truncates and saturates; NaN gives 0 |
| Float to a narrower float | Rounds once, to nearest even; ties go up in `f8E8M0FNU` |
| Overflow in a float without infinities | NaN in the 8-bit types; the largest value in the 6- and 4-bit ones |
| NaN to a float without NaNs | -0 |
| Complex functions at infinities | As in C, but `tan(±∞ + 0i)` and `expm1(-∞ ± ∞i)` are NaN in both parts, as in XLA |
| Integer to a float narrower than `f32`, and `fma` in such a float | Rounds to `f32` first |

## Accuracy

The greatest error in units in the last place (ulp) on {count:,} seeded values a function. They include every pair of
edge values, arbitrary bit patterns, subnormals, near-multiples of π/2 and cancelling operands. *Exact* means the bits
of the host's IEEE 754 result. Other errors are against the host's C library in a wider type, rounded up to half an
ulp in `f32` and a tenth in `f64`. Subnormal operands and results are left out in `f32` only.

Where metalx calls Metal's own `precise::` function, the table gives the bound in the Metal Shading Language
Specification instead. The `f32` forms of `cbrt`, `logistic`, `erf` and `erfc` call Metal's `exp`, `exp2` or `log2`, and
can be off by that much more on an Apple GPU. `f64` does not depend on the device.

| Function | `f32` | `f64` |
|---|---|---|
{functions}

Comparisons of `f64`, and its conversions to and from `f32` and 64-bit integers, are exact on as many values. For each
narrower float, every value is widened, and both sides of every tie are narrowed from `f32` and from `f64`.
"""


def defined_ops():
    """Every op of the input dialects, from their ODS."""
    files = {"stablehlo": "Stablehlo*.td", "chlo": "Chlo.td", "sdy": "Sdy.td"}
    return {
        f"{dialect}.{name}"
        for dialect, pattern in files.items()
        for path in (ROOT / "td").glob(pattern)
        for name in re.findall(r'^def \w+Op\s*: (?!Family)\w+<(?:\w+, )?"([^"]+)"', path.read_text(), re.MULTILINE)
    }


def describe(types):
    """A set of types in few words."""
    left, words = set(types), []
    for word, group in GROUPS.items():
        missing = [f"`{name}`" for name in group if name not in left]
        if len(missing) <= (2 if len(group) > 12 else 0):
            left.difference_update(group)
            words.append(f"{word} (not {' or '.join(missing)})" if missing else word)
    return ", ".join([f"`{name}`" for name in DTYPES if name in left] + words)


def op_rows(passed):
    untested = defined_ops() - set(passed) - PARTS - {op for names in OTHER_OPS.values() for op in names}
    if untested:
        sys.exit(f"these ops have no test: {', '.join(sorted(untested))}")
    rows = defaultdict(list)
    for op, types in sorted(
        passed.items(), key=lambda item: (-len(item[1]), not item[0].startswith("stablehlo"), item[0])
    ):
        rows[f"Runs in {describe(types)}"].append(op)
    for status, names in (rows | OTHER_OPS).items():
        yield f"| {status} | {', '.join('`' + name.removeprefix('stablehlo.') + '`' for name in names)} |"


def function_rows(errors):
    for function in accuracy.FUNCTIONS:
        single, double = (errors[function.name, dtype] for dtype in (np.float32, np.float64))
        cells = ["exact"] * 2 if function.exact else [math.ceil(single * 2) / 2, math.ceil(double * 10) / 10]
        if function.metal_ulps:
            cells[0] = f"Metal's: {function.metal_ulps}"
        yield f"| `{function.op.removeprefix('stablehlo.')}` | {cells[0]} | {cells[1]} |"


def main(metalx, check=False):
    rows = "\n".join(op_rows(ops.check_all(metalx)))
    rounding.check_all(metalx)
    text = TEXT.format(
        small_floats=", ".join(f"`{name}`" for name in SMALL_FLOATS),
        ops=rows,
        count=accuracy.COUNT,
        functions="\n".join(function_rows(accuracy.measure_all(metalx))),
    )
    if not check:
        PAGE.write_text(text, encoding="utf-8")
    elif changes := list(difflib.unified_diff(PAGE.read_text("utf-8").splitlines(), text.splitlines(), lineterm="")):
        sys.exit("\n".join([*changes, f"{PAGE} is out of date; run this without --check"]))


if __name__ == "__main__":
    main(sys.argv[1], check=sys.argv[2:] == ["--check"])
