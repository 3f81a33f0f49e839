"""The platform's entry in JAX's tables."""

import sys
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lib import xla_client

PLATFORM = "metalx"
# Above every back end that JAX ships.
PRIORITY = 500


class NamedGpu:
    """A client whose platform is "gpu", and whose every other attribute is that of `client`."""

    platform = "gpu"

    def __init__(self, client: Any) -> None:
        self.client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self.client, name)


def register_plugin(library: Path) -> None:
    """Loads the plugin, and adds it to the platforms that have donation and a compilation cache."""
    xla_bridge.register_plugin(PLATFORM, priority=PRIORITY, library_path=str(library))
    # Nothing is compiled without a device. With no factory, JAX says so in the words that its callers look for.
    del xla_bridge._topology_factories[PLATFORM]
    mlir._platforms_with_donation.append(PLATFORM)

    is_cache_used = compilation_cache.is_cache_used

    def is_cache_used_with_metalx(backend: Any) -> bool:
        # Before JAX 0.12.2, the list of platforms is local to this function.
        return is_cache_used(NamedGpu(backend) if backend.platform == PLATFORM else backend)

    compilation_cache.is_cache_used = is_cache_used_with_metalx


def is_ours(device: Any) -> bool:
    return bool(device.client.platform == PLATFORM)


def cpu_device(purpose: str, process: int | None = None) -> Any:
    """The first device of JAX's CPU back end in this process or another, which `purpose` needs."""
    try:
        return jax.local_devices(process, backend="cpu")[0]
    except RuntimeError as error:
        raise RuntimeError(f"metalx needs JAX's CPU back end for {purpose}; set JAX_PLATFORMS=metalx,cpu") from error


def answer_to_gpu() -> None:
    """Makes "gpu" a name for our back end where JAX has no other GPU.

    JAX's table of aliases would do that too, but would also give us every lowering rule that is written for CUDA.
    """
    canonicalize_platform = xla_bridge.canonicalize_platform

    def canonicalize(platform: str) -> str:
        if platform == "gpu":
            present = xla_bridge.backends()
            if PLATFORM in present and present.keys().isdisjoint(xla_bridge.expand_platform_alias(platform)):
                return PLATFORM
        return canonicalize_platform(platform)

    xla_bridge.canonicalize_platform = canonicalize


def pose_as_gpu() -> None:
    """Makes `device.platform` "gpu" for everyone but JAX, which would take that to mean NVIDIA's or AMD's."""
    device_type: Any = xla_client.Device
    true_platform = device_type.platform.__get__

    def platform(device: Any) -> str:
        name = true_platform(device)
        asker = sys._getframe(1).f_globals.get("__name__", "")
        return "gpu" if name == PLATFORM and not asker.startswith("jax.") else name

    device_type.platform = property(platform)
