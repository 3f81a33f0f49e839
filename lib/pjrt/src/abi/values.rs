//! Element types and layouts.

use std::ffi::c_int;

use metalx_program::{Element, TensorType};

use super::{Header, List};
use crate::error::{Code, Error, Result};

/// `PJRT_Buffer_Type`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct BufferType(c_int);

const TOKEN: BufferType = BufferType(23);

macro_rules! buffer_types {
    ($($element:ident $number:literal)*) => {
        impl BufferType {
            pub fn of(element: Element) -> BufferType {
                match element { $(Element::$element => BufferType($number),)* }
            }

            fn element(self) -> Option<Element> {
                match self.0 { $($number => Some(Element::$element),)* _ => None }
            }
        }
    };
}

buffer_types! {
    Bool 1 I8 2 I16 3 I32 4 I64 5 U8 6 U16 7 U32 8 U64 9 F16 10 F32 11 F64 12 BF16 13 C64 14 C128 15
    F8E5M2 16 F8E4M3FN 17 F8E4M3B11FNUZ 18 F8E5M2FNUZ 19 F8E4M3FNUZ 20 I4 21 U4 22 I2 24 U2 25
    F8E4M3 26 F8E3M4 27 F8E8M0FNU 28 F4E2M1FN 29 F6E2M3FN 32 F6E3M2FN 33
}

impl BufferType {
    /// The type of a buffer with these dimensions. A token is no booleans, as in a compiled program.
    pub fn tensor(self, dimensions: &[i64]) -> Result<TensorType> {
        if self == TOKEN {
            return Ok(TensorType { element: Element::Bool, shape: vec![0] });
        }
        let unknown = || Error::new(Code::Unimplemented, format!("metalx has no element type for PJRT's {}", self.0));
        let shape: Result<_, _> = dimensions.iter().map(|&size| u64::try_from(size)).collect();
        let shape = shape.map_err(|_| Error::invalid(format!("the shape {dimensions:?} has a negative size")))?;
        Ok(TensorType { element: self.element().ok_or_else(unknown)?, shape })
    }
}

/// `PJRT_Buffer_MemoryLayout`: a union of a tiled and a strided form, which both start with a list.
#[repr(C)]
pub struct Layout {
    header: Header,
    form_header: std::mem::MaybeUninit<Header>,
    /// The axes from minor to major, or the strides in bytes.
    numbers: List<i64>,
    /// The tiles' sizes and ranks, then their count.
    tiles: [std::mem::MaybeUninit<usize>; 3],
    form: c_int,
}

impl Layout {
    const TILED: c_int = 0;

    /// The strides, in bytes, of a `ty` in this layout, which must leave no gaps.
    pub fn strides(&self, ty: &TensorType) -> Result<Vec<i64>> {
        let rank = ty.shape.len();
        let numbers = self.numbers.get();
        let unsupported = || Error::new(Code::Unimplemented, format!("metalx has only dense, untiled layouts of {ty}"));
        if numbers.len() != rank {
            return Err(Error::invalid(format!("a layout of {} axes does not fit {ty}", numbers.len())));
        }
        if self.form != Layout::TILED {
            let row_major = crate::strides::row_major(ty);
            return if numbers == row_major { Ok(row_major) } else { Err(unsupported()) };
        }
        // SAFETY: the tiled form has this field.
        let tiles = unsafe { self.tiles[2].assume_init() };
        if tiles > 0 || (0..rank as i64).any(|axis| !numbers.contains(&axis)) {
            return Err(unsupported());
        }
        Ok(crate::strides::dense(ty, numbers.iter().map(|&axis| axis as usize)))
    }

    /// Refuses any layout but the one that buffers have on the device.
    pub fn require_row_major(layout: Option<&Layout>, ty: &TensorType) -> Result<()> {
        match layout {
            Some(layout) if layout.strides(ty)? != crate::strides::row_major(ty) => {
                Err(Error::new(Code::Unimplemented, format!("metalx keeps every buffer row-major, this {ty} too")))
            }
            _ => Ok(()),
        }
    }
}
