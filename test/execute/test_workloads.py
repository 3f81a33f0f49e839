"""Every benchmark program, at test size: its results, and how many dispatches it takes."""

import more_workloads
import pytest
import workloads

# Any other workload takes at most `USUAL`. A loop with a test also clears the word that says whether it has finished.
USUAL = 4
MOST_DISPATCHES = {
    "bias_gelu": 1,
    "softmax": 1,
    "transpose_add": 1,
    "adam_many_tensors": 1,
    "matmul_f32": 1,
    "matmul_bf16_epilogue": 1,
    "argsort_rows": 5,
    "transformer_train_step": 8,
}
# At test size these fit in few kernels only by leaving most cores idle. That pays where a dispatch costs much, and by
# the estimates not on an M1. They run for both targets, and the H100's dispatches are counted.
NARROW = {"hmc_logistic", "transformer_train_step", "transformer_decode", "conv_autoencoder_grad", "gaussian_process"}
# One kernel would have more lines than Apple's profiles allow, so the same goes for this one.
LONG = {"adam_many_tensors"}
UNCOUNTED = {"adaptive_ode", "conjugate_gradient", "batched_newton"}
SETS = {name: module for module in (workloads, more_workloads) for name in module.WORKLOADS}


@pytest.mark.parametrize("name", SETS)
def test_workload(agrees, monkeypatch, name):
    function, arguments = SETS[name].build(name, False)
    stats = agrees(function, *arguments, name=name)
    assert stats["readbacks"] == (name in UNCOUNTED)
    if name in NARROW | LONG:
        monkeypatch.setenv("METALX_TARGET", "h100")
        stats = agrees(function, *arguments, name=name)
    assert stats["dispatches"] <= MOST_DISPATCHES.get(name, USUAL)
