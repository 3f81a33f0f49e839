"""Several processes on this machine, joined by jax.distributed. METALX_TEST_PROCESSES=4 tries four instead of two."""

import os
import re
from pathlib import Path

import cluster
import numpy as np
import pytest
from built import ROOT
from numpy.testing import assert_allclose

COUNT = int(os.environ.get("METALX_TEST_PROCESSES", "2"))
CHECKS = Path(__file__).with_name("Inputs") / "across_processes.py"
CORE = ["devices", "collectives", "pmap", "multihost_utils", "automatic_partitioning_is_refused"]
OTHERS = [name for name in re.findall(r"^def check_(\w+)", CHECKS.read_text(), re.MULTILINE) if name not in CORE]
SURVIVOR = """
import os, sys, jax, numpy as np
jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]), heartbeat_timeout_seconds=4)
total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")
for step in range(3):
    if jax.process_index() == 1 and step == int(sys.argv[3]):
        os._exit(9)
    try:
        print("sum:", total(np.ones(1)), flush=True)
    except Exception as error:
        print(error, flush=True)
        os._exit(3)
"""


@pytest.mark.parametrize("expected", [CORE, pytest.param(OTHERS, marks=pytest.mark.slow)], ids=["core", "others"])
def test_programs_across_processes(expected):
    for status, output in cluster.run(COUNT, CHECKS, "{address}", COUNT, "{index}", *expected):
        assert (status, re.findall(r"passed: (\w+)", output)) == (0, expected), output


@pytest.mark.slow
def test_data_parallel_training_has_the_losses_of_one_process(python):
    pytest.importorskip("flax")

    def losses(output):
        return np.array(re.search("losses: (.*)", output)[1].split(), float)

    example = ROOT / "examples/jax/data_parallel.py"
    alone = losses(python(example))
    assert alone[-1] < alone[0] / 2
    for status, output in cluster.run(
        COUNT, example, "--coordinator={address}", f"--processes={COUNT}", "--index={index}"
    ):
        assert status == 0, output
        assert_allclose(losses(output), alone, rtol=1e-4)


@pytest.mark.slow
def test_a_death_is_an_exception_in_the_next_collective(tmp_path):
    (script := tmp_path / "survivor.py").write_text(SURVIVOR)
    (status, output), _ = cluster.run(2, script, "{address}", "{index}", 1, seconds=120)
    assert status == 3 and output.count("sum: [2.]") == 1 and "the collective failed" in output, output


@pytest.mark.slow
def test_a_death_before_any_collective_ends_the_others(tmp_path):
    """No connection exists yet that could close, so it is the coordinator that notices."""
    (script := tmp_path / "survivor.py").write_text(SURVIVOR)
    (status, output), _ = cluster.run(2, script, "{address}", "{index}", 0, seconds=120)
    assert status != 0 and "sum:" not in output and "heartbeat" in output, output
