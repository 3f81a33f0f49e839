"""Where JAX asks what a program costs, and for its text."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from jax._src import stages
from jax._src.interpreters import mlir
from jax._src.lib import _jax

from metalx.jax_private.compiling import ByExecutable
from metalx.jax_private.platform import PLATFORM, cpu_device


@dataclasses.dataclass
class Source:
    module: Any


def is_for_us(lowered: Any) -> bool:
    backend = getattr(lowered._lowering, "compile_args", {}).get("backend")
    return backend is not None and backend.platform == PLATFORM


def count_operations(module: Any) -> dict[str, float]:
    """XLA's estimate from the module alone. It is the same for any device, but jaxlib has it only for its own."""
    computation = _jax.mlir.mlir_module_to_xla_computation(mlir.module_to_bytecode(module), use_tuple_args=False)
    return dict(_jax.hlo_module_cost_analysis(cpu_device("cost_analysis").client, computation.as_hlo_module()))


def route_reports(kernels_of: Callable[[bytes], str]) -> None:
    """Answers `cost_analysis` and `Compiled.as_text` for our programs. `kernels_of` takes an executable's fingerprint."""
    lowered_type: Any = stages.Lowered
    compiled_type: Any = stages.Compiled
    compile_lowered, cost_of_lowered = lowered_type.compile, lowered_type.cost_analysis
    cost_of_compiled, text_of_compiled = compiled_type.cost_analysis, compiled_type.as_text
    sources: ByExecutable[Source] = ByExecutable()

    def executable_of(compiled: Any) -> Any:
        executable = getattr(compiled._executable, "xla_executable", None)
        return executable if executable is not None and executable.client.platform == PLATFORM else None

    def compile_and_remember(lowered: Any, *args: Any, **kwargs: Any) -> Any:
        compiled = compile_lowered(lowered, *args, **kwargs)
        if (executable := executable_of(compiled)) and not sources.get(executable):
            # The lowering refers to its executable, which would then never be freed. The module does not.
            sources.put(executable, Source(lowered._lowering.stablehlo()))
        return compiled

    def lowered_cost(lowered: Any) -> Any:
        return count_operations(lowered._lowering.stablehlo()) if is_for_us(lowered) else cost_of_lowered(lowered)

    def compiled_cost(compiled: Any) -> Any:
        costs = cost_of_compiled(compiled)
        if (executable := executable_of(compiled)) and (source := sources.get(executable)):
            # The plugin knows the bytes, which depend on what it fused.
            operations = count_operations(source.module)
            return {name: operations.get(name, 0.0) for name in ("flops", "transcendentals")} | costs
        return costs

    def compiled_text(compiled: Any) -> Any:
        executable = executable_of(compiled)
        return kernels_of(executable.fingerprint) if executable else text_of_compiled(compiled)

    lowered_type.compile = functools.wraps(compile_lowered)(compile_and_remember)
    lowered_type.cost_analysis = functools.wraps(cost_of_lowered)(lowered_cost)
    compiled_type.cost_analysis = functools.wraps(cost_of_compiled)(compiled_cost)
    compiled_type.as_text = functools.wraps(text_of_compiled)(compiled_text)
