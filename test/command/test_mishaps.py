"""The command under ordinary mishaps."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

RUN = ["metalx", "run", "examples/softmax.mlir", "examples/logits.npy"]


def test_an_npy_name_in_capitals_gets_an_npy(checkout):
    subprocess.run([*RUN, "--out", "Y.NPY"], check=True)
    assert np.load("Y.NPY").shape == (2, 4)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has a device that is always full")
@pytest.mark.parametrize(("option", "status"), [("--stats", 1), ("--time-passes", 0), ("--entry=missing", 1)])
def test_a_full_standard_error_is_no_panic(checkout, option, status):
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([*RUN, option], stdout=subprocess.PIPE, stderr=full, check=False).returncode == status
