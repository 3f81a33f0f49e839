"""Steps in between JAX's lowering and the plugin's compiler."""

import dataclasses
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax._src import compiler
from jax._src.interpreters import pxla
from jax._src.lib import xla_client
from jax._src.lib.mlir import ir

from metalx.jax_private.platform import PLATFORM, cpu_device


@dataclasses.dataclass
class Shardings:
    """XLA's sharding of each argument and each result of a program."""

    arguments: list[Any]
    results: list[Any]


class ByExecutable[T]:
    """Keeps a value for as long as its executable lives. An executable takes no attribute and no weak reference."""

    def __init__(self) -> None:
        self.values: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def put(self, executable: Any, value: T) -> None:
        executable.keep_alive(value)
        self.values[id(executable)] = value

    def get(self, executable: Any) -> T | None:
        return self.values.get(id(executable))


def check_options(options: Any) -> None:
    """Refuses `compiler_options` that XLA would. They are all XLA's own, so a valid one changes nothing here."""
    if options.env_option_overrides:
        cpu, trial = cpu_device("checking compiler_options"), xla_client.CompileOptions()
        trial.env_option_overrides = options.env_option_overrides
        trial.device_assignment = xla_client.DeviceAssignment.create(np.array([[cpu.id]]))
        cpu.client.compile_and_load("func.func @main() { return }", xla_client.DeviceList((cpu,)), trial)


def prepare_modules(for_one_device: Callable[[ir.Module, Sequence[int]], tuple[ir.Module, Shardings]]) -> None:
    """Has `for_one_device` rewrite each module that spans several of our devices, given their ids.

    That happens before JAX looks in its compilation cache, because JAX asks for the shardings after a hit too.
    """
    compile_or_get_cached = compiler.compile_or_get_cached
    shardings_from_xla = pxla.get_op_sharding_from_executable
    known: ByExecutable[Shardings] = ByExecutable()

    def compile_module(backend: Any, module: ir.Module, *args: Any, **kwargs: Any) -> Any:
        # The positions of the arguments differ between releases.
        devices = next(each for each in (*args, *kwargs.values()) if isinstance(each, xla_client.DeviceList))
        if backend.platform == PLATFORM:
            check_options(
                next(each for each in (*args, *kwargs.values()) if isinstance(each, xla_client.CompileOptions))
            )
        if backend.platform != PLATFORM or len(devices) == 1:
            return compile_or_get_cached(backend, module, *args, **kwargs)
        module, shardings = for_one_device(module, [device.id for device in devices])
        executable = compile_or_get_cached(backend, module, *args, **kwargs)
        known.put(executable, shardings)
        return executable

    def shardings_of(executable: Any) -> Any:
        shardings = known.get(executable)
        return (shardings.arguments, shardings.results) if shardings else shardings_from_xla(executable)

    compiler.compile_or_get_cached = compile_module  # type: ignore[assignment]
    pxla.get_op_sharding_from_executable = shardings_of
