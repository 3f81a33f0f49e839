"""What takes a new process: start-up, settings from the environment, and the compilation cache."""

import re
import sys
from pathlib import Path

import pytest

DEFAULT = "import jax; print(jax.default_backend())"
CACHED = """
import jax, numpy as np
@jax.jit
def f(x):
    return jax.pure_callback(lambda x: x * np.float32({factor}), x, x + 1)
print(f(np.float32(1)))
"""


@pytest.mark.skipif(sys.platform == "darwin", reason="metalx is the default there")
def test_it_is_opt_in(python):
    assert python("-c", DEFAULT, JAX_PLATFORMS=None, METALX_DEVICE="metal") != "metalx\n"


def test_other_back_ends_never_load_it(python):
    assert python("-c", DEFAULT, JAX_PLATFORMS="cpu", METALX_PJRT_LIBRARY="missing") == "cpu\n"


@pytest.mark.skipif(sys.platform == "darwin", reason="this plays a Mac without a device")
def test_without_a_device_it_does_not_become_the_default(python):
    script = "import jax, sys, metalx.backend as b; sys.platform = 'darwin'; print(b.is_wanted())"
    assert python("-c", script, JAX_PLATFORMS=None, METALX_DEVICE=None) == "False\n"
    assert python("-c", script, JAX_PLATFORMS=None, METALX_DEVICE="cpu") == "True\n"


def test_a_missing_device_is_named(python):
    script = "import jax\ntry: jax.devices()\nexcept RuntimeError as error: print(error)"
    assert "there is no device `abacus`" in python("-c", script, METALX_DEVICE="abacus")


def test_the_cache_spares_a_compilation_and_calls_the_new_callback(python, tmp_path):
    cache = {"JAX_COMPILATION_CACHE_DIR": tmp_path / "cache", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}
    assert python("-c", CACHED.format(factor=2), METALX_DUMP=tmp_path / "first", **cache) == "4.0\n"
    assert python("-c", CACHED.format(factor=3), METALX_DUMP=tmp_path / "second", **cache) == "6.0\n"
    assert (tmp_path / "first").exists()
    assert not (tmp_path / "second").exists()


def test_the_key_of_the_cache_has_the_build_the_target_and_the_tiles(python):
    script = "import jax; print(jax.devices()[0].client.platform_version)"
    assert re.search(r"metalx [\d.]+ \(build [0-9a-f]{16}\), target [\w-]+$", python("-c", script, METALX_TILES=None))
    assert python("-c", script, METALX_TILES="scalar").endswith(", tiles scalar\n")
    assert python("-c", script, METALX_TILES=None, METALX_TARGET="m2,cores=8").endswith("), target m2,cores=8\n")


def test_a_dump_can_be_run_by_the_command(python, tmp_path):
    python("-c", "import jax; jax.jit(lambda: jax.numpy.arange(3) * 7)()", METALX_DUMP=tmp_path)
    metal, mlir = sorted(tmp_path.iterdir())
    assert "kernel void" in metal.read_text()
    assert re.search(r"0,? +7,? +14", python("-m", "metalx", "run", mlir))


def test_one_package_has_the_private_names():
    sources = Path(__file__).parents[2].glob("python/**/*.py")
    users = [source for source in sources if re.search(r"jax\._src|jaxlib", source.read_text())]
    assert {source.parent.name for source in users} == {"jax_private"}
