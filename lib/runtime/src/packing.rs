//! Between the host's form of narrow elements, a byte each, and the device's.
//!
//! On a device, elements of 4 and 2 bits are *packed*: a byte has two or four of them, the first in its lowest bits.

use std::borrow::Cow;

use metalx_program::Element;

/// The bits that each byte of a tensor's host form takes on a device, where it is packed if it can be.
pub fn packed_bits(element: Element) -> u32 {
    if element.is_packable() { element.bits() } else { u8::BITS }
}

/// The bytes on the device for so many on the host, of `bits` each.
pub fn device_bytes(host_bytes: u64, bits: u32) -> u64 {
    host_bytes.div_ceil((u8::BITS / bits).into())
}

/// `data` with each byte in `bits` bits. Its higher ones must be zero.
pub fn pack(data: &[u8], bits: u32) -> Cow<'_, [u8]> {
    if bits == u8::BITS {
        return Cow::Borrowed(data);
    }
    let byte = |elements: &[u8]| elements.iter().rev().fold(0, |byte, element| byte << bits | element);
    data.chunks((u8::BITS / bits) as usize).map(byte).collect()
}

/// Fills `data` with the elements of `packed`, which have 4 or 2 `bits`.
pub fn unpack(packed: &[u8], bits: u32, data: &mut [u8]) {
    for (elements, byte) in data.chunks_mut((u8::BITS / bits) as usize).zip(packed) {
        for (nth, element) in (0..).zip(elements) {
            *element = byte >> (nth * bits) & ((1 << bits) - 1);
        }
    }
}
