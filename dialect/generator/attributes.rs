//! The Rust types of attributes: enums, structs, and the keys of annotations.

use std::collections::BTreeMap;

use heck::{ToShoutySnakeCase, ToUpperCamelCase};
use proc_macro2::TokenStream;
use quote::quote;

use super::identifier;
use super::kinds::{Kind, generated_name, is_struct, unwrapped};
use super::records::{Entry, Record, Records};

/// The enums and structs of one of our dialects.
pub fn definitions(records: &Records) -> TokenStream {
    let keywords = records.instances("Keyword").into_iter().map(keyword_enum);
    let enums = records.instances("EnumAttr").into_iter().map(dialect_enum);
    let structs = records.instances("AttrDef").into_iter().filter(|&attribute| is_struct(attribute)).map(structure);
    keywords.chain(enums).chain(structs).collect()
}

/// The enums that upstream's `ops` store as integers, such as the predicates of `arith.cmpi`.
pub fn integer_enums(ops: &[Record]) -> TokenStream {
    let arguments = ops.iter().flat_map(|op| op.entries("arguments")).filter_map(|entry| entry.kind.ok());
    let items = arguments.map(unwrapped).map(|attribute| attribute.record("elementAttr").unwrap_or(attribute));
    let enums = items.filter(|attribute| attribute.is_a("IntEnumAttr"));
    let distinct: BTreeMap<&str, Record> = enums.map(|attribute| (attribute.name(), attribute)).collect();
    distinct.into_values().map(integer_enum).collect()
}

fn type_name(attribute: Record) -> proc_macro2::Ident {
    identifier(generated_name(attribute).expect("a type is generated for the attribute"))
}

/// An enum with a case for each word, and the conversions to and from the words.
fn enumeration(attribute: Record, words: &[&str]) -> TokenStream {
    let name = type_name(attribute);
    let cases: Vec<_> = words.iter().map(|word| identifier(&word.to_upper_camel_case())).collect();
    let docs = words.iter().map(|word| format!(" `{word}`."));
    let doc = format!(" One of {}.", words.join(", "));
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum #name { #(#[doc = #docs] #cases,)* }

        impl Enumeration for #name {
            const CASES: &[(Self, &str)] = &[#((Self::#cases, #words),)*];
        }

        impl std::fmt::Display for #name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { f.write_str(self.word()) }
        }
    }
}

/// Adds to a type how it is read from `attribute` and written from `self`.
fn stored(attribute: Record, definition: TokenStream, read: TokenStream, write: TokenStream) -> TokenStream {
    let name = type_name(attribute);
    quote! {
        #definition

        impl FromAttr for #name {
            fn from_attr(attribute: Attr) -> Reading<Self> { #read }
        }

        impl #name {
            /// The attribute that holds it.
            pub fn to_attr(&self) -> Attr { #write }
        }
    }
}

fn keyword_enum(attribute: Record) -> TokenStream {
    let definition = enumeration(attribute, &attribute.texts("words"));
    stored(
        attribute,
        definition,
        quote!(Self::from_word(&String::from_attr(attribute)?)),
        quote!(Attr::string(self.word())),
    )
}

fn dialect_enum(attribute: Record) -> TokenStream {
    let cases = attribute.record("enum").expect("an enum attribute has its cases").records("enumerants");
    let definition = enumeration(attribute, &cases.iter().map(|case| case.text("str")).collect::<Vec<_>>());
    let (dialect, mnemonic) = attribute.text("attrName").split_once('.').expect("a name has its dialect");
    let read = quote!(Self::from_word(printed::enum_case(&attribute.to_string(), #mnemonic)?));
    let spelling = format!("#{dialect}<{mnemonic} {{self}}>");
    stored(attribute, definition, read, quote!(Attr::parse(&format!(#spelling)).expect("the case is valid")))
}

fn integer_enum(attribute: Record) -> TokenStream {
    let cases = attribute.records("enumerants");
    let definition = enumeration(attribute, &cases.iter().map(|case| case.text("str")).collect::<Vec<_>>());
    let numbers: Vec<i64> = cases.iter().map(|case| case.number("value")).collect();
    let bits = attribute.number("bitwidth") as u32;
    let read = quote! {
        let number = i64::from_attr(attribute)?;
        let position = [#(#numbers),*].iter().position(|&known| known == number);
        position.map(|position| Self::CASES[position].0).ok_or_else(|| format!("{number} is none of its cases"))
    };
    stored(
        attribute,
        definition,
        read,
        quote!(Attr::from_bits(Type::int(#bits), [#(#numbers),*][*self as usize] as u64)),
    )
}

/// One field of a struct.
struct Field<'a> {
    key: &'a str,
    doc: String,
    ty: TokenStream,
    /// Its value where the text leaves it out, if the text may.
    default: Option<TokenStream>,
}

/// The Rust type for a field's C++ type. A type of MLIR is kept as its spelling, so that a struct holds no handle.
fn field_type(cpp: &str) -> TokenStream {
    if let Some(item) = cpp.strip_prefix("::llvm::ArrayRef<").and_then(|rest| rest.strip_suffix('>')) {
        let item = field_type(item);
        return quote!(Vec<#item>);
    }
    match cpp {
        "int64_t" => quote!(i64),
        "double" => quote!(f64),
        "bool" => quote!(bool),
        "::llvm::StringRef" | "::mlir::StringAttr" | "std::string" => quote!(String),
        "::mlir::Type" => quote!(printed::Spelling),
        _ => {
            let unqualified = cpp.rsplit("::").next().unwrap_or(cpp);
            let name = identifier(unqualified.trim_end_matches("Attr"));
            quote!(#name)
        }
    }
}

impl<'a> Field<'a> {
    fn of(Entry { name: key, kind }: Entry<'a>) -> Field<'a> {
        let parameter = match kind {
            Ok(parameter) => parameter,
            Err(cpp) => return Field { key, doc: format!(" `{key}`."), ty: field_type(cpp), default: None },
        };
        let doc = match parameter.text("summary") {
            "" => format!(" `{key}`."),
            summary => format!(" {summary}."),
        };
        let cpp = parameter.text("cppType");
        let ty = parameter.text("rustType").parse().ok().filter(|_| parameter.is_a("RustType"));
        let ty = ty.unwrap_or_else(|| field_type(cpp));
        match parameter.text("defaultValue") {
            "" => Field { key, doc, ty, default: None },
            _ if cpp.ends_with("Attr") => Field { key, doc, ty: quote!(Option<#ty>), default: Some(quote!(None)) },
            _ if parameter.is_a("OptionalParameter") => {
                Field { key, doc, ty, default: Some(quote!(Default::default())) }
            }
            literal => Field { key, doc, ty, default: literal.parse().ok() },
        }
    }
}

fn structure(attribute: Record) -> TokenStream {
    let (name, full_name) = (type_name(attribute), attribute.text("attrName"));
    let fields: Vec<Field> = attribute.entries("parameters").into_iter().map(Field::of).collect();
    let names: Vec<_> = fields.iter().map(|field| identifier(field.key)).collect();
    let keys = fields.iter().map(|field| field.key);
    let (docs, types) = (fields.iter().map(|field| &field.doc), fields.iter().map(|field| &field.ty));
    let reads = fields.iter().map(|Field { key, default, .. }| match default {
        Some(default) => quote!(fields.optional(#key)?.unwrap_or_else(|| #default)),
        None => quote!(fields.required(#key)?),
    });
    let is_plain = |field: &Field| matches!(field.ty.to_string().as_str(), "i64" | "usize" | "f64" | "bool");
    let copy = fields.iter().all(is_plain).then(|| quote!(#[derive(Copy)]));
    let defaults: Option<Vec<_>> = fields.iter().map(|field| field.default.as_ref()).collect();
    let default = defaults
        .map(|defaults| quote!(impl Default for #name { fn default() -> Self { Self { #(#names: #defaults,)* } } }));
    let doc = match attribute.text("summary") {
        "" => format!(" `#{full_name}`."),
        summary => format!(" `#{full_name}`: {summary}."),
    };
    let definition = quote! {
        #[doc = #doc]
        #[derive(Clone, Debug, PartialEq)]
        #copy
        pub struct #name { #(#[doc = #docs] pub #names: #types,)* }

        #default

        impl printed::Field for #name {
            fn read(node: printed::Node) -> Reading<Self> {
                let mut fields = printed::Fields::of(node, #full_name)?;
                let value = Self { #(#names: #reads,)* };
                fields.finish().map(|()| value)
            }

            fn write(&self) -> Option<String> {
                Some(printed::structure(&[#((#keys, printed::Field::write(&self.#names)),)*]))
            }
        }

        impl std::str::FromStr for #name {
            type Err = String;

            fn from_str(text: &str) -> Reading<Self> { printed::Field::read(printed::Node::parse(text)?) }
        }

        impl std::fmt::Display for #name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "#{}{}", #full_name, printed::Field::write(self).unwrap_or_default())
            }
        }
    };
    let write = quote!(Attr::parse(&self.to_string()).unwrap_or_else(|| panic!("{self} is not a valid attribute")));
    stored(attribute, definition, quote!(attribute.to_string().parse()), write)
}

/// A typed key for each annotation.
pub fn annotations(records: &Records) -> TokenStream {
    let key = |annotation: Record| {
        let (name, key) = (identifier(&annotation.name().to_shouty_snake_case()), annotation.text("key"));
        let doc = format!(" `{key}`: {}.", annotation.text("summary"));
        let attribute = annotation.record("attribute").expect("an annotation has a kind");
        if attribute.text("storageType") == "::mlir::UnitAttr" {
            return quote!(#[doc = #doc] pub const #name: Mark = Mark::new(#key););
        }
        let kind = Kind::of(attribute);
        let (value, write, argument) = (&kind.value, &kind.write, kind.argument_from_reference());
        quote!(#[doc = #doc] pub const #name: Key<#value> = Key::new(#key, |value| { let value = #argument; #write });)
    };
    records.instances("Annotation").into_iter().map(key).collect()
}

/// A line `ANNOTATION(key, class)` for each annotation, from which C++ makes their verifier.
pub fn annotations_for_cpp(records: &Records) -> String {
    let line = |annotation: Record| {
        let class = annotation.record("attribute").expect("an annotation has a kind").text("storageType");
        format!("ANNOTATION(\"{}\", {class})\n", annotation.text("key"))
    };
    records.instances("Annotation").into_iter().map(line).collect()
}
