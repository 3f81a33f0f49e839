//! What each kind of attribute is in Rust.

use proc_macro2::TokenStream;
use quote::quote;

use super::identifier;
use super::records::Record;

/// How the value of an attribute is seen from Rust.
pub struct Kind {
    /// The type that a getter returns. Its `FromAttr` reads the attribute.
    pub value: TokenStream,
    /// The type that a setter or a builder takes.
    pub argument: TokenStream,
    /// An expression that makes the attribute from such an argument, which is named `value`.
    pub write: TokenStream,
}

/// What it means when an op lacks an attribute.
pub enum Absence {
    /// The op is malformed.
    Malformed,
    /// The attribute is a flag, and it is off.
    False,
    /// It is an empty list.
    Empty,
    /// It has this value.
    Default(TokenStream),
    /// The getter says so with `None`.
    None,
}

impl Absence {
    pub fn of(attribute: Record) -> Absence {
        let default = attribute.text("defaultValue");
        let is_list = attribute.text("storageType").ends_with("ArrayAttr");
        if attribute.text("storageType") == "::mlir::UnitAttr" {
            Absence::False
        } else if default == "{}" && is_list {
            Absence::Empty
        } else if let Ok(literal) = syn::parse_str::<syn::Lit>(default) {
            Absence::Default(quote!(#literal))
        } else if !default.is_empty() || attribute.number("isOptional") == 1 {
            // A default that is a C++ expression cannot be evaluated here.
            Absence::None
        } else {
            Absence::Malformed
        }
    }
}

/// The constraint inside wrappers such as `OptionalAttr<..>` and `ConfinedAttr<..>`.
pub fn unwrapped(attribute: Record) -> Record {
    let is_own_kind = attribute.is_a("RustType") || attribute.is_a("EnumInfo");
    attribute.record("baseAttr").filter(|_| !is_own_kind).map_or(attribute, unwrapped)
}

/// Whether an attribute is written `<name = value, ...>`.
pub fn is_struct(attribute: Record) -> bool {
    attribute.is_a("AttrDef") && attribute.text("assemblyFormat").contains("struct(params)")
}

/// The name in Rust of a struct or an enum that ODS defines, if `attribute` is one for which a type is generated.
pub fn generated_name(attribute: Record<'_>) -> Option<&str> {
    let is_ours = attribute.text("cppNamespace").starts_with("::metalx");
    if attribute.is_a("Keyword") || attribute.is_a("IntEnumAttr") {
        Some(attribute.text("className"))
    } else if attribute.is_a("EnumAttr") && is_ours {
        Some(attribute.record("enum")?.text("className"))
    } else if is_struct(attribute) && is_ours {
        attribute.text("cppClassName").strip_suffix("Attr")
    } else {
        None
    }
}

impl Kind {
    pub fn of(attribute: Record) -> Kind {
        let attribute = unwrapped(attribute);
        if attribute.is_a("RustType") {
            return Kind::named(attribute.text("rustType"));
        }
        if let Some(name) = generated_name(attribute) {
            return Kind::named(name);
        }
        let bits = attribute.record("valueType").map_or(0, |ty| ty.number("bitwidth")) as u32;
        match attribute.text("storageType").trim_start_matches("::mlir::") {
            "UnitAttr" => Kind::copied(quote!(bool), quote!(Attr::unit())),
            "BoolAttr" => Kind::copied(quote!(bool), quote!(Attr::bool(value))),
            "IntegerAttr" => {
                let ty = match bits {
                    0 => quote!(Type::index()),
                    _ if attribute.is_a("UnsignedIntegerAttrBase") => quote!(Type::unsigned(#bits)),
                    _ => quote!(Type::int(#bits)),
                };
                Kind::copied(quote!(i64), quote!(Attr::from_bits(#ty, value as u64)))
            }
            "FloatAttr" if bits == 32 => Kind::copied(quote!(f64), quote!(Attr::float(Type::f32(), value))),
            "FloatAttr" => Kind::copied(quote!(f64), quote!(Attr::float(Type::f64(), value))),
            "TypeAttr" => Kind::copied(quote!(Type), quote!(Attr::of_type(value))),
            "StringAttr" => Kind::text(quote!(Attr::string(value))),
            "FlatSymbolRefAttr" => Kind::text(quote!(Attr::symbol(value))),
            "DenseI64ArrayAttr" => Kind::named("Vec<i64>"),
            "DenseI32ArrayAttr" => Kind::list(quote!(usize), quote!(Attr::sizes(value))),
            "ArrayAttr" => Kind::array(attribute.record("elementAttr").map_or_else(Kind::opaque, Kind::of)),
            _ => Kind::opaque(),
        }
    }

    /// The kind for a type that ODS names.
    fn named(name: &str) -> Kind {
        match name {
            "usize" => Kind::copied(quote!(usize), quote!(Attr::int(value as i64))),
            "Vec<usize>" => Kind::list(quote!(usize), quote!(Attr::axes(value))),
            "Vec<i64>" => Kind::list(quote!(i64), quote!(Attr::ints(value))),
            "Vec<bool>" => Kind::list(quote!(bool), quote!(Attr::bools(value))),
            _ => {
                let path = name.split("::").map(identifier);
                Kind::copied(quote!(#(#path)::*), quote!(value.to_attr()))
            }
        }
    }

    /// An attribute that Rust gets as it is.
    fn opaque() -> Kind {
        Kind::copied(quote!(Attr), quote!(value))
    }

    fn copied(ty: TokenStream, write: TokenStream) -> Kind {
        Kind { value: ty.clone(), argument: ty, write }
    }

    fn text(write: TokenStream) -> Kind {
        Kind { value: quote!(String), argument: quote!(&str), write }
    }

    fn list(item: TokenStream, write: TokenStream) -> Kind {
        Kind { value: quote!(Vec<#item>), argument: quote!(&[#item]), write }
    }

    /// An `ArrayAttr` of `item`s.
    fn array(item: Kind) -> Kind {
        let (write, argument) = (&item.write, item.argument_from_reference());
        Kind::list(item.value.clone(), quote!(Attr::array(value.iter().map(|value| { let value = #argument; #write }))))
    }

    /// An expression for the argument, given a reference named `value` to what a getter returns.
    pub fn argument_from_reference(&self) -> TokenStream {
        if self.argument.to_string().starts_with('&') { quote!(&value[..]) } else { quote!(value.clone()) }
    }
}
