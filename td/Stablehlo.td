include "StablehloBase.td"
include "StablehloElementwise.td"
include "StablehloTensors.td"
include "StablehloControl.td"
include "ProducerAnnotations.td"

def ElementwiseOp : Family<"An op that computes each element from the same element of its operands", [
    Hlo_AbsOp, Hlo_AddOp, Hlo_AndOp, Hlo_Atan2Op, Hlo_BitcastConvertOp, Hlo_CbrtOp, Hlo_CeilOp, Hlo_ClampOp,
    Hlo_CompareOp, Hlo_ComplexOp, Hlo_ConvertOp, Hlo_CosineOp, Hlo_CountLeadingZerosOp, Hlo_DivideOp, Hlo_Exp2Op,
    Hlo_ExponentialOp, Hlo_ExponentialMinusOneOp, Hlo_FloorOp, Hlo_FmaOp, Hlo_ImagOp, Hlo_IsFiniteOp, Hlo_LogOp,
    Hlo_Log2Op, Hlo_LogPlusOneOp, Hlo_LogisticOp, Hlo_MaximumOp, Hlo_MinimumOp, Hlo_MultiplyOp, Hlo_NegateOp, Hlo_NotOp,
    Hlo_OrOp, Hlo_PopcntOp, Hlo_PowerOp, Hlo_RealOp, Hlo_ReducePrecisionOp, Hlo_RemainderOp, Hlo_RoundNearestAfzOp,
    Hlo_RoundNearestEvenOp, Hlo_RsqrtOp, Hlo_SelectOp, Hlo_ShiftLeftOp, Hlo_ShiftRightArithmeticOp,
    Hlo_ShiftRightLogicalOp, Hlo_SignOp, Hlo_SineOp, Hlo_SqrtOp, Hlo_SubtractOp, Hlo_TanOp, Hlo_TanhOp, Hlo_XorOp]>;
