//! The functions of `cpp/Builder.cpp`.

use mlir_sys::{MlirAttribute, MlirBlock, MlirOperation, MlirType, MlirValue};

unsafe extern "C" {
    pub fn metalxOperationRetire(op: MlirOperation);
    pub fn metalxOperationFree(op: MlirOperation);
    pub fn metalxBlockRetireArgument(block: MlirBlock, position: u32) -> MlirBlock;
    pub fn metalxOperationCloneWithoutRegions(op: MlirOperation) -> MlirOperation;
    pub fn metalxOperationAttributes(op: MlirOperation) -> MlirAttribute;
    pub fn metalxOperationIsDead(op: MlirOperation) -> bool;
    pub fn metalxOperationFold(op: MlirOperation, value: *mut MlirValue, constant: *mut MlirAttribute) -> bool;
    pub fn metalxElementsData(attribute: MlirAttribute, length: *mut usize) -> *const u8;
    pub fn metalxScalarBits(attribute: MlirAttribute) -> u64;
    pub fn metalxScalarFromBits(ty: MlirType, bits: u64) -> MlirAttribute;
    pub fn metalxFloatBits(ty: MlirType) -> u32;
}
