"""jaxlib has the real StableHLO dialect: what metalx reads from text or an artifact must be what jaxlib reads."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters.mlir import make_ir_context

ROOT = Path(__file__).resolve().parents[2]
PARTS = [part for part in (ROOT / "test/dialect/stablehlo.mlir").read_text().split("\n\n") if "func.func" in part]
VERSIONS = [f"0.{minor}.0" for minor in range(9, 21)] + [f"1.{minor}.0" for minor in range(28)]
# The functions that use something newer than 0.9.0, with the first version that has it.
SINCE = {"calls": (0, 19), "algorithm": (1, 6), "packed_dot": (1, 26)}


@pytest.fixture
def disassemble(metalx):
    return lambda source, *flags: metalx("compile", "-", "--emit", "stablehlo", *flags, stdin=source).stdout.decode()


def canonical(text):
    """As jaxlib prints it after a trip through VHLO, which drops the attributes that have their default."""
    artifact = stablehlo.serialize_portable_artifact_str(text, stablehlo.get_current_version())
    with make_ir_context() as context:
        return str(stablehlo.deserialize_portable_artifact(context, artifact))


def syntax_for(version):
    number = tuple(map(int, version.split(".")))
    names = [re.search(r"func\.func @(\w+)", part)[1] for part in PARTS]
    return "\n".join(part for part, name in zip(PARTS, names) if name != "chlo" and number >= SINCE.get(name, ()))


@pytest.mark.parametrize("generic", [False, True])
def test_text(disassemble, generic):
    with make_ir_context():
        module = ir.Module.parse("\n".join(PARTS))
        text = module.operation.get_asm(print_generic_op_form=generic, enable_debug_info=True)
        assert str(ir.Module.parse(disassemble(text.encode()))) == str(module)


@pytest.mark.parametrize("version", VERSIONS)
def test_artifact(disassemble, version):
    text = syntax_for(version)
    assert canonical(disassemble(stablehlo.serialize_portable_artifact_str(text, version))) == canonical(text)


def test_large_constants_and_newest_ops(disassemble):
    table = np.random.default_rng(0).normal(size=700).astype(np.float32)

    def function(x, key):
        return jnp.exp2(x) * table + jnp.log2(x) + jax.random.normal(key, x.shape)

    exported = jax.export.export(jax.jit(function))(table, jax.random.PRNGKey(0))
    text = exported.mlir_module()
    newest = stablehlo.serialize_portable_artifact_str(text, stablehlo.get_current_version())
    assert canonical(disassemble(newest)) == canonical(text)
    assert re.search(r'test_oracle\.py":\d+', disassemble(exported.mlir_module_serialized, "--locations"))


@pytest.mark.parametrize("version", ["0.9.0", "1.25.0"])
def test_booleans_are_packed_for_mlir_22(disassemble, version):
    mask = np.random.default_rng(0).normal(size=2001) > 0
    text = jax.export.export(jax.jit(lambda x: x & mask))(mask).mlir_module()
    digits = np.packbits(mask, bitorder="little").tobytes().hex().upper()
    for source in (text.encode(), stablehlo.serialize_portable_artifact_str(text, version)):
        assert f'dense<"0x{digits}">' in disassemble(source)


# Run as a script, it renews the artifacts that other tests read.
if __name__ == "__main__":
    for version in ("0.9.0", "1.27.4"):
        artifact = stablehlo.serialize_portable_artifact_str(syntax_for(version), version)
        (ROOT / f"test/command/Inputs/syntax-{version}.mlirbc").write_bytes(artifact)
