"""Keeps the benchmark of M1 machine code in step with the printer: what it gives Mesa must be valid OpenCL C."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from built import LLVM, ROOT

sys.path.insert(0, str(ROOT / "benchmarks"))
from msl_as_opencl import kernels


def halve_until_small(x):
    return jax.lax.while_loop(lambda x: x.sum() > 1, lambda x: x[::-1] / 2, x)


def array(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


PROGRAMS = {
    "product": (lambda x: jnp.tanh(x @ x.T), [array(256, 256)]),
    "narrow product": (lambda x: x @ x, [array(256, 256, dtype=jnp.bfloat16)]),
    "rows": (lambda x: jnp.cumsum(jax.nn.softmax(x), 1), [array(64, 1024)]),
    "scatters": (lambda x, i: (x.at[i].add(1), x.at[i].mul(2)), [array(100), array(10000, dtype=np.int32)]),
    "loop": (halve_until_small, [array(100)]),
    "table": (lambda *xs: sum(xs), [array(1000)] * 40),
    "float64": (lambda x: jnp.exp(x) / x, [array(100, dtype=np.float64)]),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_clang_accepts_the_rewritten_kernels(metalx, monkeypatch, name):
    monkeypatch.setenv("METALX_TARGET", "m1")
    function, arguments = PROGRAMS[name]
    with jax.enable_x64(name == "float64"):
        program = jax.jit(function).lower(*arguments).as_text()
    rewritten = kernels(metalx("compile", "-", "--emit", "msl", stdin=program.encode()).stdout.decode())
    assert rewritten
    for kernel in rewritten:
        command = [LLVM / "bin/clang", "-xcl", "-cl-std=CL3.0", "--target=spir64", "-fsyntax-only", "-w", "-"]
        done = subprocess.run(command, input=kernel.opencl, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
