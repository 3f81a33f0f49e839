"""The kernel cache under concurrent processes, and processes that are killed."""

import contextlib
import os
import signal
import subprocess

import pytest

RUN = ["metalx", "run", "examples/softmax.mlir", "examples/logits.npy", "--device", "cpu"]


@pytest.fixture
def cache(checkout, monkeypatch):
    monkeypatch.setenv("METALX_CACHE_DIR", str(checkout / "cache"))
    return checkout / "cache"


def test_processes_fill_one_cache_at_once(cache):
    runs = [subprocess.Popen(RUN, stdout=subprocess.PIPE) for _ in range(4)]
    outputs = {run.communicate()[0] for run in runs}
    assert [run.returncode for run in runs] == [0] * 4 and len(outputs) == 1
    assert len(list(cache.glob("*/*.so"))) == 1 and not list(cache.glob("*/.tmp*"))


@pytest.mark.parametrize("draft", ["*.pch*", "support.c", "*-O0.clcpp"])
def test_a_killed_process_leaves_nothing_that_is_used(cache, draft):
    run = subprocess.Popen(RUN, stdout=subprocess.DEVNULL, start_new_session=True)
    while run.poll() is None:
        with contextlib.suppress(FileNotFoundError):
            if any(cache.glob(f"*/.tmp*/{draft}")):
                os.killpg(run.pid, signal.SIGKILL)
                break
    run.wait()
    assert subprocess.run(RUN, capture_output=True, check=True).stdout


def test_a_damaged_entry_is_rebuilt(cache):
    first = subprocess.run(RUN, capture_output=True, check=True).stdout
    (entry,) = cache.glob("*/*.so")
    entry.write_bytes(entry.read_bytes()[:7000])
    assert subprocess.run(RUN, capture_output=True, check=True).stdout == first


def test_an_unusable_cache_is_named(cache):
    cache.write_text("a file")
    done = subprocess.run(RUN, capture_output=True, check=False)
    assert done.returncode == 1 and b"METALX_CACHE_DIR" in done.stderr
