//! Reading an attribute as a Rust value. One that does not fit is an error, never a default.

use crate::{Attr, Op, Type};

/// A value, or why it cannot be read.
pub type Reading<T = ()> = Result<T, String>;

/// A type that an attribute can be read as.
pub trait FromAttr: Sized {
    /// The value that `attribute` holds.
    fn from_attr(attribute: Attr) -> Reading<Self>;

    /// The value of one item of a packed list of integers, which has no attribute of its own.
    fn from_integer(integer: i64) -> Reading<Self> {
        Self::from_attr(Attr::int(integer))
    }
}

/// An enum whose cases have names in the IR.
pub trait Enumeration: Copy + PartialEq + 'static {
    /// Each case with its name.
    const CASES: &[(Self, &str)];

    /// Its name.
    fn word(self) -> &'static str {
        Self::CASES.iter().find(|case| case.0 == self).expect("every case is listed").1
    }

    /// The case with this name.
    fn from_word(word: &str) -> Reading<Self> {
        Self::CASES.iter().find(|case| case.1 == word).map(|case| case.0).ok_or_else(|| {
            let words: Vec<&str> = Self::CASES.iter().map(|case| case.1).collect();
            format!("{word} is not one of {}", words.join(", "))
        })
    }
}

/// The attribute `name` of `op`, if it has one.
pub fn optional<T: FromAttr>(op: Op, name: &str) -> Reading<Option<T>> {
    read(op.attr(name), name)
}

/// The attribute `name` of `op`.
pub fn required<T: FromAttr>(op: Op, name: &str) -> Reading<T> {
    optional(op, name)?.ok_or_else(|| format!("needs the attribute '{name}'"))
}

/// Reads an attribute. An error continues a sentence that starts with the name of its op.
pub fn read<T: FromAttr>(attribute: Option<Attr>, name: &str) -> Reading<Option<T>> {
    attribute
        .map(T::from_attr)
        .transpose()
        .map_err(|cause| format!("has an attribute '{name}' that cannot be read: {cause}"))
}

/// What was read from an op that is known to fit its definition.
pub fn trusted<T>(op: Op, reading: Reading<T>) -> T {
    reading.unwrap_or_else(|problem| panic!("'{}' {problem}", op.name()))
}

/// Sets the attribute `name` of `op`, or removes it.
pub fn store(op: Op, name: &str, attribute: Option<Attr>) {
    match attribute {
        Some(attribute) => op.set_attr(name, attribute),
        None => op.remove_attr(name),
    }
}

fn expected<T>(value: Option<T>, what: &str) -> Reading<T> {
    value.ok_or_else(|| format!("it is not {what}"))
}

impl FromAttr for Attr {
    fn from_attr(attribute: Attr) -> Reading<Attr> {
        Ok(attribute)
    }
}

impl FromAttr for bool {
    fn from_attr(attribute: Attr) -> Reading<bool> {
        if attribute.is_unit() { Ok(true) } else { expected(attribute.as_int().map(|value| value != 0), "a boolean") }
    }
}

impl FromAttr for i64 {
    fn from_attr(attribute: Attr) -> Reading<i64> {
        expected(attribute.as_int(), "an integer")
    }

    fn from_integer(integer: i64) -> Reading<i64> {
        Ok(integer)
    }
}

impl FromAttr for usize {
    fn from_attr(attribute: Attr) -> Reading<usize> {
        usize::from_integer(i64::from_attr(attribute)?)
    }

    fn from_integer(integer: i64) -> Reading<usize> {
        integer.try_into().map_err(|_| format!("{integer} is negative"))
    }
}

impl FromAttr for f64 {
    fn from_attr(attribute: Attr) -> Reading<f64> {
        expected(attribute.as_float(), "a float")
    }
}

impl FromAttr for String {
    fn from_attr(attribute: Attr) -> Reading<String> {
        expected(attribute.as_str(), "a string of UTF-8")
    }
}

impl FromAttr for Type {
    fn from_attr(attribute: Attr) -> Reading<Type> {
        expected(attribute.as_type(), "a type")
    }
}

/// A list is an `ArrayAttr` of its items. Integers and booleans may also be written `array<..>` or `dense<..>`.
impl<T: FromAttr> FromAttr for Vec<T> {
    fn from_attr(attribute: Attr) -> Reading<Vec<T>> {
        if let Some(items) = attribute.as_array() {
            return items.into_iter().map(T::from_attr).collect();
        }
        expected(attribute.as_ints(), "a list")?.into_iter().map(T::from_integer).collect()
    }
}
