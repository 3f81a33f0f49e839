//! Tensors of elements as attributes, in the layout that they have on a device.

use mlir_sys::*;

use super::{Attr, Type, attribute::extend, glue};

/// A splat can claim any length in a few characters. A longer one is not read as a list.
const LONGEST_SPLAT_LIST: i64 = 1 << 20;

impl Attr {
    /// A tensor with the scalar `value` everywhere.
    pub fn splat(ty: Type, value: Attr) -> Attr {
        assert!(ty.is_tensor() && ty.element() == value.ty(), "{value} is not an element of {ty}");
        Attr(ffi!(mlirDenseElementsAttrSplatGet(ty.0, value.0)))
    }

    /// A tensor from the bytes of all its elements, or of the one that fills it. A boolean takes a byte.
    pub fn elements(ty: Type, bytes: &[u8]) -> Attr {
        let length = bytes.len() as i64;
        assert!(ty.is_tensor() && (length == ty.bytes() || length == ty.element().bytes()), "wrong size for {ty}");
        if ty.element().is_bool() {
            let flags: Vec<i32> = bytes.iter().map(|&byte| byte.into()).collect();
            return Attr(ffi!(mlirDenseElementsAttrBoolGet(ty.0, flags.len() as isize, flags.as_ptr())));
        }
        Attr(ffi!(mlirDenseElementsAttrRawBufferGet(ty.0, bytes.len(), bytes.as_ptr().cast())))
    }

    /// Whether it is a tensor with one value everywhere.
    pub fn is_splat(self) -> bool {
        ffi!(mlirAttributeIsADenseElements(self.0) && mlirDenseElementsAttrIsSplat(self.0))
    }

    /// Whether it is a tensor that lists only some of its elements.
    pub fn is_sparse(self) -> bool {
        ffi!(mlirAttributeIsASparseElements(self.0))
    }

    /// MLIR's storage of a tensor, if it is all there, and whether that is one bit an element.
    fn storage(&self) -> Option<(&[u8], bool)> {
        let dense = ffi!(mlirAttributeIsADenseElements(self.0));
        if !dense && !ffi!(mlirAttributeIsADenseResourceElements(self.0)) {
            return None;
        }
        let mut length = 0;
        let start = ffi!(glue::metalxElementsData(self.0, &mut length));
        let data = if length == 0 { &[] } else { ffi!(std::slice::from_raw_parts(start, length)) };
        (dense || length as i64 == self.ty().bytes()).then_some((data, dense && self.ty().element().is_bool()))
    }

    /// The bytes of one element of a tensor, by its row-major position.
    pub fn element_bytes(self, position: i64) -> Option<Vec<u8>> {
        let (data, packed) = self.storage()?;
        let position = if self.is_splat() { 0 } else { usize::try_from(position).ok()? };
        let element = self.ty().element();
        if packed {
            return Some(vec![data.get(position / 8)? >> (position % 8) & 1]);
        }
        let size = element.bytes() as usize;
        Some(data.get(position * size..(position + 1) * size)?.iter().map(|byte| byte & mask(element)).collect())
    }

    /// The bytes of all elements of a tensor; `None` if it is something else, or a resource without its data.
    pub fn all_bytes(self) -> Option<Vec<u8>> {
        let (data, packed) = self.storage()?;
        let count = self.ty().count() as usize;
        if count == 0 {
            Some(Vec::new())
        } else if self.is_splat() {
            Some(self.element_bytes(0)?.repeat(count))
        } else if packed {
            Some((0..count).map(|i| data[i / 8] >> (i % 8) & 1).collect())
        } else {
            let mask = mask(self.ty().element());
            Some(data.iter().map(|byte| byte & mask).collect())
        }
    }

    /// One element of a tensor as scalar attributes: two if it is complex, else one.
    pub fn element_parts(self, position: i64) -> Option<Vec<Attr>> {
        let bytes = self.element_bytes(position)?;
        let part = self.ty().element().part();
        Some(bytes.chunks(part.bytes() as usize).map(|bytes| Attr::from_bits(part, little_endian(bytes))).collect())
    }

    pub(super) fn integer_elements(self) -> Option<Vec<i64>> {
        let element = self.ty().element();
        if element.bits() > 64 || self.is_splat() && self.ty().count() > LONGEST_SPLAT_LIST {
            return None;
        }
        let bytes = self.all_bytes()?;
        let values = bytes.chunks(element.bytes() as usize).map(|bytes| extend(little_endian(bytes), element));
        element.is_integer().then(|| values.collect())
    }
}

/// The bits of each byte that an element may use.
fn mask(element: Type) -> u8 {
    u8::MAX >> 8u32.saturating_sub(element.bits())
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
