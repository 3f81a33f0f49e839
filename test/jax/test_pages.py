"""Runs the Python examples of the manual's pages on JAX, those of a page as one script."""

import re

import pytest
from built import ROOT


@pytest.mark.parametrize("page", ["profiling.md", "custom-kernels.md"])
def test_examples(page, tmp_path, monkeypatch):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    monkeypatch.chdir(tmp_path)
    exec(compile("".join(blocks), page, "exec"), {})  # noqa: S102
