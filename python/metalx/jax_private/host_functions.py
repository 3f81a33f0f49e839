"""What `metalx.host_linalg` needs: functions that stand for a call to the host, and rules for primitives to come."""

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import func as func_dialect
from jax.extend.core import Primitive

from metalx.jax_private.lowering import Context, Rule, register_lowering
from metalx.jax_private.modules import copy_module
from metalx.jax_private.platform import PLATFORM

# Its stubs describe the generated builders, and not the friendlier ones that replace them.
func: Any = func_dialect

# The attributes of a function that a custom call may replace.
TARGET, CONFIG = "host_call_target", "host_call_config"


def call_with_fallback(ctx: Context, target: str, config: str, operands: Sequence[Any], fallback: Rule) -> list[Any]:
    """Calls a new function whose body `fallback` lowers, and which says what custom call would do the same."""
    module = ctx.module_context
    result_types: list[Any] = [mlir.aval_to_ir_type(module, aval) for aval in ctx.avals_out]
    with ir.InsertionPoint.at_block_begin(module.module.body):
        function = func.FuncOp(target, ([operand.type for operand in operands], result_types), visibility="private")
    function.attributes[TARGET], function.attributes[CONFIG] = ir.StringAttr.get(target), ir.StringAttr.get(config)
    module.symbol_table.insert(function)
    with ir.InsertionPoint(function.add_entry_block()):
        func.ReturnOp(list(fallback(ctx, *function.arguments)))
    return list(func.CallOp(function, list(operands)).results)


def prefer_host_calls() -> None:
    """Has our back end replace the body of each such function by its custom call, just before it compiles."""
    compile_or_get_cached = compiler.compile_or_get_cached

    def marked(module: ir.Module) -> list[Any]:
        return [function for function in module.body.operations if TARGET in function.attributes]

    def compile_module(backend: Any, module: ir.Module, *args: Any, **kwargs: Any) -> Any:
        if backend.platform == PLATFORM and marked(module):
            # The caller can still print or export the one that it lowered.
            module = copy_module(module)
            with module.context:
                for function in marked(module):
                    replace_body(function)
        return compile_or_get_cached(backend, module, *args, **kwargs)

    compiler.compile_or_get_cached = compile_module  # type: ignore[assignment]


def replace_body(function: Any) -> None:
    target, config = (ir.StringAttr(function.attributes[name]).value for name in (TARGET, CONFIG))
    block = function.entry_block
    for op in reversed(list(block.operations)):
        op.erase()
    with ir.InsertionPoint(block), function.location:
        operands, result_types = list(block.arguments), function.type.results
        call = mlir.custom_call(target, result_types=result_types, operands=operands, backend_config=config)
        func.ReturnOp(list(call.results))


def register_lowering_by_name(name: str, rule_for: Callable[[Primitive], Rule]) -> None:
    """Sets the rule of a primitive when JAX first looks for it, so that its module need not be imported now."""

    class Rules(dict[Primitive, Any]):
        def __contains__(self, primitive: Any) -> bool:
            if primitive.name == name and not super().__contains__(primitive):
                register_lowering(primitive, rule_for(primitive))
            return super().__contains__(primitive)

        def get(self, primitive: Any, default: Any = None) -> Any:
            return super().get(primitive) if primitive in self else default

    mlir._platform_specific_lowerings[PLATFORM] = Rules(mlir._platform_specific_lowerings[PLATFORM])
