include "MetalxBase.td"
include "MetalxAnnotations.td"
include "MetalxTarget.td"
include "MetalxLoops.td"
include "MetalxControl.td"
include "MetalxHost.td"
include "MetalxGpu.td"

defvar loopOps = [Metalx_MapOp, Metalx_ReduceOp, Metalx_ContractOp, Metalx_AttentionOp, Metalx_ScanOp, Metalx_SortOp,
                  Metalx_ScatterOp];
defvar controlOps = [Metalx_ForOp, Metalx_WhileOp, Metalx_IfOp];

def LoopOp : Family<"A loop-level op: one that gives tensors by saying what lies at each index", loopOps>;
def Loop : Family<"A loop on tensors", [Metalx_ForOp, Metalx_WhileOp]>;
def ControlOp : Family<"A loop or a branch on tensors", controlOps>;
def TensorOp : Family<"A loop-level op, a loop or a branch: what a team can run", loopOps # controlOps>;
def ProductOp : Family<"An op that may be computed in tiles", [Metalx_ContractOp, Metalx_AttentionOp]>;
def OverOp : Family<"A loop-level op whose domain has the axes `over`, which its results lack",
                    [Metalx_ReduceOp, Metalx_ContractOp, Metalx_AttentionOp, Metalx_ScatterOp]>;
def PositionOp : Family<"The position of a thread or of a threadgroup", [Metalx_ThreadOp, Metalx_GroupOp]>;
def IndexingOp : Family<"An op with an index list, which `Op::indices` reads",
                        [Metalx_IndexOp, Metalx_WithinOp, Metalx_ReadOp, Metalx_LoadOp, Metalx_StoreOp, Metalx_AtomicOp,
                         Metalx_AtomicUpdateOp, Metalx_MatrixLoadOp, Metalx_MatrixStoreOp, Metalx_TileMultiplyOp,
                         Metalx_TileStoreOp]>;
def AccessOp : Family<"An op that reads or writes memory at one position",
                      [Metalx_LoadOp, Metalx_StoreOp, Metalx_AtomicOp, Metalx_AtomicUpdateOp, Metalx_MatrixLoadOp,
                       Metalx_MatrixStoreOp, Metalx_TileStoreOp]>;
