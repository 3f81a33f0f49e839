import numpy as np
import pytest


@pytest.fixture
def run(metalx, tmp_path):
    """Runs a program, as text or bytes, with the command, and returns its results."""

    def run_program(program, *arrays):
        inputs, out = tmp_path / "inputs.npz", tmp_path / "out.npz"
        np.savez(inputs, *arrays)
        metalx("run", "-", inputs, "--out", out, stdin=program.encode() if isinstance(program, str) else bytes(program))
        with np.load(out) as results:
            return [results[f"arr_{n}"] for n in range(len(results))]

    return run_program
