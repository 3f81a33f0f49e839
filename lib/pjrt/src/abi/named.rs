//! `PJRT_NamedValue`: options, attributes and estimates.

use std::ffi::c_int;

use super::{Header, List};

const INTEGER: c_int = 1;
const INTEGERS: c_int = 2;
const FLOAT: c_int = 3;

#[repr(C)]
pub struct NamedValue {
    header: Header,
    name: List<u8>,
    kind: c_int,
    value: Value,
    /// The length of a list or a string, and otherwise 1.
    count: usize,
}

#[repr(C)]
union Value {
    integer: i64,
    integers: *const i64,
    float: f32,
}

// SAFETY: it never changes, and those that we make point only to static data.
unsafe impl Sync for NamedValue {}
// SAFETY: as above.
unsafe impl Send for NamedValue {}

impl NamedValue {
    const fn new(name: &'static str, kind: c_int, value: Value, count: usize) -> NamedValue {
        NamedValue { header: Header::of::<NamedValue>(), name: List::of(name), kind, value, count }
    }

    pub const fn integers(name: &'static str, values: &'static [i64]) -> NamedValue {
        NamedValue::new(name, INTEGERS, Value { integers: values.as_ptr() }, values.len())
    }

    pub const fn float(name: &'static str, float: f32) -> NamedValue {
        NamedValue::new(name, FLOAT, Value { float }, 1)
    }

    /// The value, if this is an integer with that name.
    pub fn as_integer_named(&self, name: &str) -> Option<i64> {
        if self.name.get() != name.as_bytes() || self.kind != INTEGER {
            return None;
        }
        // SAFETY: the kind says which field of the union is set.
        Some(unsafe { self.value.integer })
    }
}
