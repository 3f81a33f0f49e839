//! Attributes, other than tensors of elements.

use mlir_sys::*;

use super::{Type, context_bytes, context_name, glue, session::context, string_ref};

handle! {
    /// An MLIR attribute.
    Attr(MlirAttribute)
}
display!(Attr as melior::ir::Attribute);

impl Attr {
    pub(crate) fn from_raw(raw: MlirAttribute) -> Option<Attr> {
        (!raw.ptr.is_null()).then_some(Attr(raw))
    }

    /// The attribute that `text` spells.
    pub fn parse(text: &str) -> Option<Attr> {
        Attr::from_raw(ffi!(mlirAttributeParseGet(context(), string_ref(text))))
    }

    /// The attribute whose presence is its meaning.
    pub fn unit() -> Attr {
        Attr(ffi!(mlirUnitAttrGet(context())))
    }

    /// A boolean.
    pub fn bool(value: bool) -> Attr {
        Attr::from_bits(Type::bool(), value.into())
    }

    /// An `i64`.
    pub fn int(value: i64) -> Attr {
        Attr::from_bits(Type::int(64), value as u64)
    }

    /// An `array<i64>`.
    pub fn ints(values: &[i64]) -> Attr {
        Attr(ffi!(mlirDenseI64ArrayGet(context(), values.len() as isize, values.as_ptr())))
    }

    /// An `array<i1>`.
    pub fn bools(values: &[bool]) -> Attr {
        let values: Vec<i32> = values.iter().map(|&value| value.into()).collect();
        Attr(ffi!(mlirDenseBoolArrayGet(context(), values.len() as isize, values.as_ptr())))
    }

    /// Axes or other positions, as an `array<i64>`.
    pub fn axes(axes: &[usize]) -> Attr {
        Attr::ints(&axes.iter().map(|&axis| axis as i64).collect::<Vec<_>>())
    }

    /// An `array<i32>`, as operand segment sizes are.
    pub fn sizes(values: &[usize]) -> Attr {
        let values: Vec<i32> = values.iter().map(|&size| size as i32).collect();
        Attr(ffi!(mlirDenseI32ArrayGet(context(), values.len() as isize, values.as_ptr())))
    }

    /// The float of type `ty` that is nearest to `value`.
    pub fn float(ty: Type, value: f64) -> Attr {
        assert!(ty.is_float(), "{ty} is not a float type");
        Attr(ffi!(mlirFloatAttrDoubleGet(context(), ty.0, value)))
    }

    /// The integer, index or float whose bits are the low ones of `bits`.
    pub fn from_bits(ty: Type, bits: u64) -> Attr {
        assert!(ty.is_integer() || ty.is_index() || ty.is_float(), "{ty} is not a scalar type");
        Attr(ffi!(glue::metalxScalarFromBits(ty.0, bits)))
    }

    /// A string.
    pub fn string(text: &str) -> Attr {
        Attr(ffi!(mlirStringAttrGet(context(), string_ref(text))))
    }

    /// A reference to a symbol.
    pub fn symbol(name: &str) -> Attr {
        Attr(ffi!(mlirFlatSymbolRefAttrGet(context(), string_ref(name))))
    }

    /// A type.
    pub fn of_type(ty: Type) -> Attr {
        Attr(ffi!(mlirTypeAttrGet(ty.0)))
    }

    /// A list.
    pub fn array(items: impl IntoIterator<Item = Attr>) -> Attr {
        let items: Vec<_> = items.into_iter().map(|item| item.0).collect();
        Attr(ffi!(mlirArrayAttrGet(context(), items.len() as isize, items.as_ptr())))
    }

    /// A dictionary with distinct names.
    pub fn dictionary(entries: &[(&str, Attr)]) -> Attr {
        let entries: Vec<_> = entries.iter().map(|&(name, value)| value.named(name)).collect();
        Attr(ffi!(mlirDictionaryAttrGet(context(), entries.len() as isize, entries.as_ptr())))
    }

    pub(crate) fn named(self, name: &str) -> MlirNamedAttribute {
        MlirNamedAttribute { name: ffi!(mlirIdentifierGet(context(), string_ref(name))), attribute: self.0 }
    }

    /// The type of a number or of elements.
    pub fn ty(self) -> Type {
        Type(ffi!(mlirAttributeGetType(self.0)))
    }

    /// Whether it is the attribute whose presence is its meaning.
    pub fn is_unit(self) -> bool {
        ffi!(mlirAttributeIsAUnit(self.0))
    }

    /// The bits of an integer or float, zero-extended.
    pub fn as_bits(self) -> Option<u64> {
        let scalar = ffi!(mlirAttributeIsAInteger(self.0) || mlirAttributeIsAFloat(self.0));
        (scalar && self.ty().bits() <= 64).then(|| ffi!(glue::metalxScalarBits(self.0)))
    }

    /// The value of an integer: sign-extended, unless it is unsigned or a boolean.
    pub fn as_int(self) -> Option<i64> {
        let bits = self.as_bits().filter(|_| !self.ty().is_float())?;
        Some(extend(bits, self.ty()))
    }

    /// The value of a float.
    pub fn as_float(self) -> Option<f64> {
        ffi!(mlirAttributeIsAFloat(self.0)).then(|| ffi!(mlirFloatAttrGetValueDouble(self.0)))
    }

    /// A list of integers or booleans in any of MLIR's spellings: `array<i64>`, `dense<>` or `[]`.
    pub fn as_ints(self) -> Option<Vec<i64>> {
        let positions = || 0..ffi!(mlirDenseArrayGetNumElements(self.0));
        if ffi!(mlirAttributeIsADenseI64Array(self.0)) {
            Some(positions().map(|i| ffi!(mlirDenseI64ArrayGetElement(self.0, i))).collect())
        } else if ffi!(mlirAttributeIsADenseI32Array(self.0)) {
            Some(positions().map(|i| ffi!(mlirDenseI32ArrayGetElement(self.0, i)).into()).collect())
        } else if ffi!(mlirAttributeIsADenseBoolArray(self.0)) {
            Some(positions().map(|i| ffi!(mlirDenseBoolArrayGetElement(self.0, i)).into()).collect())
        } else if let Some(items) = self.as_array() {
            items.into_iter().map(Attr::as_int).collect()
        } else {
            self.integer_elements()
        }
    }

    /// The bytes of a string.
    pub fn as_bytes(self) -> Option<Vec<u8>> {
        ffi!(mlirAttributeIsAString(self.0)).then(|| context_bytes(ffi!(mlirStringAttrGetValue(self.0))))
    }

    /// The text of a string, or the name in a reference to a symbol.
    pub fn as_str(self) -> Option<String> {
        if ffi!(mlirAttributeIsAFlatSymbolRef(self.0)) {
            return String::from_utf8(context_bytes(ffi!(mlirFlatSymbolRefAttrGetValue(self.0)))).ok();
        }
        String::from_utf8(self.as_bytes()?).ok()
    }

    /// The type that it holds.
    pub fn as_type(self) -> Option<Type> {
        ffi!(mlirAttributeIsAType(self.0)).then(|| Type(ffi!(mlirTypeAttrGetValue(self.0))))
    }

    /// The items of a list.
    pub fn as_array(self) -> Option<Vec<Attr>> {
        let item = |i| Attr(ffi!(mlirArrayAttrGetElement(self.0, i)));
        ffi!(mlirAttributeIsAArray(self.0)).then(|| (0..ffi!(mlirArrayAttrGetNumElements(self.0))).map(item).collect())
    }

    /// The entries of a dictionary; none for anything else.
    pub fn entries(self) -> Vec<(String, Attr)> {
        self.named_attributes().map(|entry| (context_name(entry.name), Attr(entry.attribute))).collect()
    }

    pub(crate) fn named_attributes(self) -> impl Iterator<Item = MlirNamedAttribute> {
        let is_dictionary = ffi!(mlirAttributeIsADictionary(self.0));
        let count = if is_dictionary { ffi!(mlirDictionaryAttrGetNumElements(self.0)) } else { 0 };
        (0..count).map(move |i| ffi!(mlirDictionaryAttrGetElement(self.0, i)))
    }

    /// One entry of a dictionary.
    pub fn get(self, name: &str) -> Option<Attr> {
        let is_dictionary = ffi!(mlirAttributeIsADictionary(self.0));
        is_dictionary
            .then(|| ffi!(mlirDictionaryAttrGetElementByName(self.0, string_ref(name))))
            .and_then(Attr::from_raw)
    }
}

/// The value of an integer of type `ty` with these bits.
pub(super) fn extend(bits: u64, ty: Type) -> i64 {
    let spare = 64 - ty.bits();
    if ty.is_unsigned() || ty.is_bool() { bits as i64 } else { (bits << spare) as i64 >> spare }
}
