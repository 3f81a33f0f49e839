//! Confines the device to some of the card's multiprocessors, so that one large GPU can stand in for a small one.

use std::ptr;

use cudarc::driver::sys::{self, CUdevResource, CUdevResourceType, CUgreenCtxCreate_flags};

use super::driver::{check, output};
use crate::{Error, Result};

const VARIABLE: &str = "METALX_CUDA_MULTIPROCESSORS";
/// Green contexts came with CUDA 12.4.
const FIRST_DRIVER: i32 = 12_040;

/// The number of multiprocessors that the user asks for, if any.
pub fn wanted() -> Result<Option<u32>> {
    let Some(text) = std::env::var_os(VARIABLE).filter(|text| !text.is_empty()) else { return Ok(None) };
    let count = text.to_str().and_then(|text| text.parse().ok()).filter(|count| *count > 0);
    count.map(Some).ok_or_else(|| Error::Unavailable(format!("{VARIABLE} is {text:?}; it must be a positive number")))
}

/// A green context with at least `count` multiprocessors, and how many it has: a card divides only in certain steps.
///
/// # Safety
/// The driver must be initialised, and `device` one of its devices.
pub unsafe fn green_context(device: sys::CUdevice, count: u32) -> Result<(sys::CUcontext, u32)> {
    let refused = |cause: &str| Error::Unavailable(format!("{VARIABLE} is {count}, but {cause}"));
    // SAFETY: the driver has these functions from the version that is checked first. Every pointer is to a local of
    // the type that the call takes, a resource is plain data, and one of multiprocessors has `sm` set.
    unsafe {
        if output(0, |out| sys::cuDriverGetVersion(out))? < FIRST_DRIVER {
            return Err(refused("that needs a driver for CUDA 12.4 or later"));
        }
        let blank: CUdevResource = std::mem::zeroed();
        let kind = CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM;
        let whole = output(blank, |out| sys::cuDeviceGetDevResource(device, out, kind))?;
        let total = whole.__bindgen_anon_1.sm.smCount;

        let (mut part, mut parts) = (blank, 1);
        let split = check(sys::cuDevSmResourceSplitByCount(&mut part, &mut parts, &whole, ptr::null_mut(), 0, count));
        if split.is_err() || parts == 0 {
            return Err(refused(&format!("this card cannot set so many of its {total} apart")));
        }
        let description = output(ptr::null_mut(), |out| sys::cuDevResourceGenerateDesc(out, &mut part, 1))?;
        let flags = CUgreenCtxCreate_flags::CU_GREEN_CTX_DEFAULT_STREAM as u32;
        let green = output(ptr::null_mut(), |out| sys::cuGreenCtxCreate(out, description, device, flags))?;
        Ok((output(ptr::null_mut(), |out| sys::cuCtxFromGreenCtx(out, green))?, part.__bindgen_anon_1.sm.smCount))
    }
}
