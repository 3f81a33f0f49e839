"""A program gives the same result in each form that it comes in, and a bad one gets an error that says why."""

import json
from pathlib import Path

import numpy as np
import pytest
from jax.extend.mlir.dialects import stablehlo

ROOT = Path(__file__).resolve().parents[2]
TEXT = (ROOT / "examples/softmax.mlir").read_text()
LOGITS = ROOT / "examples/logits.npy"
ARTIFACT = stablehlo.serialize_portable_artifact_str(TEXT, "1.0.0")


@pytest.fixture
def assert_softmax(metalx, tmp_path):
    def check(program):
        metalx("run", "-", LOGITS, "--out", tmp_path / "y.npy", stdin=program)
        exp = np.exp(np.load(LOGITS))
        np.testing.assert_allclose(np.load(tmp_path / "y.npy"), exp / exp.sum(1, keepdims=True), rtol=1e-6)

    return check


FORMS = {
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "BOM": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "Latin-1 comment": ("// caf\xe9\n" + TEXT).encode("latin-1"),
    "only function": TEXT.replace("@main", "@softmax").encode(),
    "artifact": ARTIFACT,
}


@pytest.mark.parametrize("form", FORMS)
def test_sources(assert_softmax, form):
    assert_softmax(FORMS[form])


@pytest.mark.parametrize("emit", ["program", "mlir", "stablehlo"])
def test_what_compile_writes_runs(metalx, assert_softmax, emit):
    assert_softmax(metalx("compile", "-", "--emit", emit, stdin=ARTIFACT).stdout)


def test_stats_and_bench(metalx):
    stats = json.loads(metalx("run", "-", LOGITS, "--stats", stdin=ARTIFACT).stderr.splitlines()[-1])
    assert stats == {"dispatches": 1, "readbacks": 0, "scratch_bytes": 0}
    report = json.loads(metalx("bench", "-", "--runs", "2", "--json", stdin=ARTIFACT).stdout)
    assert (report["runs"], [kernel["dispatches"] for kernel in report["kernels"]]) == (2, [1])


def test_entry(metalx):
    function = "func.func @{}() -> tensor<i8> {{ %0 = stablehlo.constant dense<{}> : tensor<i8> return %0 : tensor<i8> }}"
    caller = "func.func @b() -> tensor<i8> { %0 = call @main() : () -> tensor<i8> return %0 : tensor<i8> }"
    module = (function.format("main", 1) + function.format("a", 2) + caller).encode()
    for flags, value in [([], b"1"), (["--entry", "a"], b"2"), (["--entry", "b"], b"1")]:
        assert metalx("run", "-", *flags, stdin=module).stdout.split()[-1] == value
    assert b"the entry can be main, a, b" in metalx("run", "-", "--entry", "c", stdin=module, status=1).stderr


UNKNOWN_CALL = """func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.custom_call @mystery(%x) : (tensor<f32>) -> tensor<f32> loc("jit(f)"("model.py":12:4))
  return %0 : tensor<f32>
}"""
REFUSALS = {
    "empty": (b"", "<stdin>: error: there is no function named 'main'"),
    "syntax": (TEXT.replace("%exp, %sums", "%exp %sums").encode(), "<stdin>:13:34: error: expected ','"),
    "shape": (TEXT.replace("dims = [0]", "dims = [1]", 1).encode(), "<stdin>:7:12: error: 'stablehlo.broadcast_in_dim'"),
    "Python line": (UNKNOWN_CALL.encode(), "model.py:12:4: error: 'stablehlo.custom_call' to 'mystery'"),
    "line in an artifact": (stablehlo.serialize_portable_artifact_str(UNKNOWN_CALL, "1.0.0"), "model.py:12:4: error:"),
    "nesting": (b"module {" * 100_000, "<stdin>:1:2056: error: brackets nest deeper than the limit of 256"),
    "encoding": (b'func.func @main(%x: tensor<2xf32, "e">) { return }', "which has an encoding"),
    "array": (LOGITS.read_bytes(), "neither MLIR text nor a StableHLO portable artifact"),
    "newer": (ARTIFACT.replace(b"_v1.0.0", b"_v2.1.0"), "StableHLO 2.1.0, and the newest that metalx reads is 1.27.4"),
    "truncated": (ARTIFACT[:-9], "the artifact is damaged or truncated"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals(metalx, tmp_path, case):
    source, message = REFUSALS[case]
    (tmp_path / "old").write_text("kept")
    assert message in metalx("compile", "-", "-o", tmp_path / "old", stdin=source, status=1).stderr.decode()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]


def test_other_bytecode_is_named(metalx, mlir_opt):
    bytecode = mlir_opt("--emit-bytecode", stdin=b"func.func @main() { return }").stdout
    assert b"not a StableHLO portable artifact" in metalx("run", "-", stdin=bytecode, status=1).stderr


def test_oversized_file_is_not_read(metalx, tmp_path):
    with open(tmp_path / "huge.mlir", "wb") as file:
        file.truncate(5 << 30)
    assert b"over the limit of 4294967296 bytes" in metalx("run", tmp_path / "huge.mlir", status=1).stderr


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions(metalx, shell):
    assert b"stop-after" in metalx("completions", shell).stdout
