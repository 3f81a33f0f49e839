//! Element and tensor types, and the memory that they take.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! elements {
    ($($variant:ident $name:literal $bits:literal,)*) => {
        /// The type of a tensor's elements.
        ///
        /// For the host, every element takes whole bytes. One narrower than a byte lies in the low bits of its own byte,
        /// with the high bits zero; a complex number is its real part, then its imaginary part.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Element {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Element {
            /// Every element type.
            pub const ALL: &[Element] = &[$(Element::$variant),*];

            /// The name that MLIR prints.
            pub fn name(self) -> &'static str {
                match self { $(Element::$variant => $name,)* }
            }

            /// The number of bits that carry the value.
            pub fn bits(self) -> u32 {
                match self { $(Element::$variant => $bits,)* }
            }
        }
    };
}

elements! {
    Bool "i1" 1,
    I2 "i2" 2, I4 "i4" 4, I8 "i8" 8, I16 "i16" 16, I32 "i32" 32, I64 "i64" 64,
    U2 "ui2" 2, U4 "ui4" 4, U8 "ui8" 8, U16 "ui16" 16, U32 "ui32" 32, U64 "ui64" 64,
    F4E2M1FN "f4E2M1FN" 4, F6E2M3FN "f6E2M3FN" 6, F6E3M2FN "f6E3M2FN" 6,
    F8E3M4 "f8E3M4" 8, F8E4M3 "f8E4M3" 8, F8E4M3FN "f8E4M3FN" 8, F8E4M3FNUZ "f8E4M3FNUZ" 8,
    F8E4M3B11FNUZ "f8E4M3B11FNUZ" 8, F8E5M2 "f8E5M2" 8, F8E5M2FNUZ "f8E5M2FNUZ" 8, F8E8M0FNU "f8E8M0FNU" 8,
    BF16 "bf16" 16, F16 "f16" 16, F32 "f32" 32, F64 "f64" 64,
    C64 "complex<f32>" 64, C128 "complex<f64>" 128,
}

impl Element {
    /// The element type that MLIR prints as `name`.
    pub fn from_name(name: &str) -> Option<Element> {
        Element::ALL.iter().copied().find(|element| element.name() == name)
    }

    /// The bytes that one element takes in memory.
    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    /// Whether a device can hold it *packed*: two or four elements in a byte, the first in the lowest bits.
    pub fn is_packable(self) -> bool {
        matches!(self.bits(), 2 | 4)
    }
}

/// The type of a dense, row-major tensor.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TensorType {
    /// The type of each element.
    pub element: Element,
    /// The size of each axis.
    pub shape: Vec<u64>,
}

impl TensorType {
    /// The number of elements.
    pub fn elements(&self) -> u64 {
        self.shape.iter().fold(1, |count, &size| count.saturating_mul(size))
    }

    /// The bytes that the tensor takes in memory.
    pub fn bytes(&self) -> u64 {
        self.elements().saturating_mul(self.element.bytes())
    }

    /// The bytes that it takes on a device, [packed](Element::is_packable) if it can be.
    pub fn packed_bytes(&self) -> u64 {
        if self.element.is_packable() {
            self.elements().div_ceil((8 / self.element.bits()).into())
        } else {
            self.bytes()
        }
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tensor<")?;
        self.shape.iter().try_for_each(|size| write!(f, "{size}x"))?;
        write!(f, "{}>", self.element.name())
    }
}
