"""Runs programs on XLA's CPU back end and on metalx, and says where they differ."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
from jax.extend.backend import get_backend, get_compile_options

DONOR = " {jax.buffer_donor = true}"
# After this many seconds, a program has hung.
PATIENCE = 120
# XLA merges dynamic slices without clamping each, its fusion may update an array that it is still reading, and it
# miscounts some loops whose step is not 1.
UNSOUND_PASSES = ["algsimp", "fusion", "simplify-while-loops", "while-loop-trip-count-annotator"]


@dataclass
class Case:
    """A program, its arguments, the right results if they are known yet, and how far from each another may be."""

    text: str
    inputs: list
    expected: list | None
    tolerances: list


class Failure(Exception):
    """What went wrong with a program."""


def run_on(platform, text, inputs, settings=()):
    """The results of a program on a PJRT back end."""
    backend, options = get_backend(platform), get_compile_options(1, 1)
    options.env_option_overrides = list(settings)
    device = backend.devices()[0]
    executable = backend.compile_and_load(text, [device], options)
    return [np.asarray(array) for array in executable.execute([jax.device_put(array, device) for array in inputs])]


def run_xla(text, inputs, quick=False):
    """XLA's results. It compiles faster with its unsound passes."""
    settings = [("xla_backend_optimization_level", 0), ("xla_cpu_parallel_codegen_split_count", 1)]
    settings += [] if quick else [("xla_disable_hlo_passes", ",".join(UNSOUND_PASSES))]
    return run_on("cpu", text.replace(DONOR, ""), inputs, settings)


def difference(case, results):
    """The first way in which `results` are wrong, or None."""
    for position, (actual, expected, tolerance) in enumerate(zip(results, case.expected, case.tolerances, strict=True)):
        if actual.shape != expected.shape or actual.itemsize != expected.itemsize:
            return f"result {position} has the wrong type"
        actual = actual.view(expected.dtype)
        right = (actual == expected) | (actual != actual) & (expected != expected)  # noqa: PLR0124
        if tolerance:
            right |= np.abs(actual.astype(np.complex128) - expected.astype(np.complex128)) <= tolerance
        if not right.all():
            at = tuple(map(int, np.unravel_index(np.argmin(right), right.shape)))
            return f"result {position} at {at} is {actual[at]}, expected {expected[at]}; {np.sum(~right)} of {right.size} differ"
    return None


def save_arrays(path, arrays):
    """NumPy stores the types that it lacks as opaque bytes."""
    np.savez(path, *(x.view(f"V{x.itemsize}") if x.dtype.isbuiltin == 2 else x for x in arrays))


def save(case, stem):
    """Writes the program, its arguments and the right results."""
    Path(f"{stem}.mlir").write_text(case.text)
    save_arrays(f"{stem}.inputs.npz", case.inputs)
    if case.expected is not None:
        save_arrays(f"{stem}.expected.npz", case.expected)


def run_command(metalx, text, inputs):
    """The results that the `metalx` command gives, or else a `Failure`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.mlir").write_text(text)
        save_arrays(Path(folder, "inputs.npz"), inputs)
        command = [metalx, "run", "case.mlir", *["inputs.npz"] * bool(inputs), "--out", "results.npz"]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE, check=False)
        except subprocess.TimeoutExpired:
            raise Failure("did not finish") from None
        if done.returncode:
            raise Failure(f"status {done.returncode}: {done.stderr}")
        with np.load(Path(folder, "results.npz")) as results:
            return [results[f"arr_{i}"] for i in range(len(results))]


def problem(metalx, case):
    """What goes wrong when the `metalx` command runs a case, or None."""
    try:
        return difference(case, run_command(metalx, case.text, case.inputs))
    except Failure as failure:
        return str(failure)
