"""The platform's entry in JAX's tables."""

from pathlib import Path
from typing import Any

from jax._src import compilation_cache, xla_bridge
from jax._src.interpreters import mlir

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
    mlir._platforms_with_donation.append(PLATFORM)

    is_cache_used = compilation_cache.is_cache_used

    def is_cache_used_with_metalx(backend: Any) -> bool:
        # Before JAX 0.12.2, the list of platforms is local to this function.
        return is_cache_used(NamedGpu(backend) if backend.platform == PLATFORM else backend)

    compilation_cache.is_cache_used = is_cache_used_with_metalx
