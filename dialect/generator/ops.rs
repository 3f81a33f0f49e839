//! The view of each op: its accessors, its builder and its check.

use heck::ToSnakeCase;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::identifier;
use super::kinds::{Absence, Kind};
use super::records::{Entry, Record, Records};

/// How many values or blocks stand for one name in an op's definition. `src/ops/layout.rs` has the same cases.
#[derive(Clone, Copy, PartialEq)]
enum Arity {
    One,
    Optional,
    Many,
}

impl Arity {
    fn of(constraint: Record) -> Arity {
        if constraint.is_a("Variadic") || constraint.is_a("VariadicRegion") {
            Arity::Many
        } else if constraint.is_a("Optional") {
            Arity::Optional
        } else {
            Arity::One
        }
    }

    fn tokens(self) -> TokenStream {
        match self {
            Arity::One => quote!(Arity::One),
            Arity::Optional => quote!(Arity::Optional),
            Arity::Many => quote!(Arity::Many),
        }
    }
}

/// An operand, an attribute, a result or a region of an op.
#[derive(Clone)]
struct Part<'a> {
    /// Its name in the IR.
    key: &'a str,
    /// Its name in Rust.
    name: String,
    constraint: Record<'a>,
}

fn parts<'a>(op: Record<'a>, field: &str) -> Vec<Part<'a>> {
    let part = |(position, Entry { name: key, kind }): (usize, Entry<'a>)| {
        // `Arg<Type, "", [MemRead]>` wraps the constraint.
        let constraint = kind.ok().map(|record| record.record("constraint").unwrap_or(record))?;
        let name = if key.is_empty() { format!("{field}_{position}") } else { key.to_snake_case() };
        Some(Part { key, name, constraint })
    };
    op.entries(field).into_iter().enumerate().filter_map(part).collect()
}

/// The name of an op's view: `AddF` for the record `Arith_AddFOp`.
fn view_name(op: Record) -> Ident {
    let name = op.name().rsplit('_').next().unwrap_or_default();
    identifier(name.strip_suffix("Op").unwrap_or(name))
}

fn full_name(op: Record) -> String {
    format!("{}.{}", op.record("opDialect").expect("an op has a dialect").text("name"), op.text("opName"))
}

/// All that the code of one view is made from.
struct Definition<'a> {
    op: Record<'a>,
    arguments: Vec<Part<'a>>,
    operands: Vec<Part<'a>>,
    attributes: Vec<Part<'a>>,
    results: Vec<Part<'a>>,
    regions: Vec<Part<'a>>,
    /// Whether it has the attribute `map` with the operands `indices`, which Rust sees as one list of expressions.
    has_index_list: bool,
}

impl<'a> Definition<'a> {
    fn of(op: Record<'a>) -> Definition<'a> {
        let arguments = parts(op, "arguments");
        let those_of = |class| arguments.iter().filter(|part| part.constraint.is_a(class)).cloned().collect::<Vec<_>>();
        let (operands, attributes) = (those_of("TypeConstraint"), those_of("Attr"));
        let has_index_list = op.is_a("Metalx_Op") && attributes.iter().any(|attribute| attribute.key == "map");
        let (results, regions) = (parts(op, "results"), parts(op, "regions"));
        Definition { op, arguments, operands, attributes, results, regions, has_index_list }
    }

    fn is_in_index_list(&self, part: &Part) -> bool {
        self.has_index_list && matches!(part.key, "map" | "indices")
    }

    /// Whether an attribute says how many operands stand for each name.
    fn has_segment_sizes(&self) -> bool {
        self.op.records("traits").iter().any(|r#trait| r#trait.name() == "AttrSizedOperandSegments")
    }

    /// The getters and setters, each as one item.
    fn accessors(&self) -> Vec<TokenStream> {
        let operands = self.operands.iter().enumerate().filter(|(_, part)| !self.is_in_index_list(part));
        let attributes = self.attributes.iter().filter(|part| !self.is_in_index_list(part));
        let operands = operands.map(|(position, _)| operand_accessors(&self.operands, position));
        let results = (0..self.results.len()).map(|position| result_getter(&self.results, position));
        let regions = self.regions.iter().enumerate().map(|(position, part)| region_getter(part, position));
        operands.chain(attributes.map(attribute_accessors)).chain(results).chain(regions).collect()
    }

    /// `build`, which takes what the op cannot do without, in the order of its definition, and then its regions.
    fn builder(&self) -> TokenStream {
        let (mut parameters, mut steps, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        for part in &self.arguments {
            let (name, key) = (identifier(&part.name), part.key);
            if self.is_in_index_list(part) {
                if key == "indices" {
                    parameters.push(quote!(indices: &[Expr]));
                    steps.push(quote!(let (map, indices) = Expr::to_affine(indices);));
                    steps.push(quote!(new = new.attr("map", map).operands(&indices);));
                    counts.push(quote!(indices.len()));
                }
            } else if part.constraint.is_a("TypeConstraint") {
                let (ty, values) = match Arity::of(part.constraint) {
                    Arity::One => (quote!(Value), quote!(std::slice::from_ref(&#name))),
                    Arity::Optional => (quote!(Option<Value>), quote!(#name.as_slice())),
                    Arity::Many => (quote!(&[Value]), quote!(#name)),
                };
                parameters.push(quote!(#name: #ty));
                steps.push(quote!(new = new.operands(#values);));
                counts.push(quote!(#values.len()));
            } else if part.constraint.is_a("Attr") && matches!(Absence::of(part.constraint), Absence::Malformed) {
                let Kind { argument, write, .. } = Kind::of(part.constraint);
                parameters.push(quote!(#name: #argument));
                steps.push(quote!(new = new.attr(#key, { let value = #name; #write });));
            }
        }
        for part in &self.regions {
            let name = identifier(&part.name);
            let (ty, step) = match Arity::of(part.constraint) {
                Arity::Many => (quote!(&[Block]), quote!(regions(#name.iter().copied()))),
                _ => (quote!(Block), quote!(region(#name))),
            };
            parameters.push(quote!(#name: #ty));
            steps.push(quote!(new = new.#step;));
        }
        if self.has_segment_sizes() {
            steps.push(quote!(new = new.attr(layout::OPERAND_SEGMENTS, Attr::sizes(&[#(#counts),*]));));
        }
        quote! {
            /// Starts one.
            pub fn build<'a>(builder: &'a Builder, #(#parameters),*) -> Draft<'a, Self> {
                let mut new = builder.op(Self::NAME);
                #(#steps)*
                Draft::new(new)
            }
        }
    }

    fn view(&self, is_ours: bool) -> TokenStream {
        let (name, full_name) = (view_name(self.op), full_name(self.op));
        let doc = match self.op.text("summary") {
            summary if is_ours && !summary.is_empty() => format!(" `{full_name}`: {summary}."),
            _ => format!(" `{full_name}`."),
        };
        let arities = |parts: &[Part]| {
            let arities = parts.iter().map(|part| Arity::of(part.constraint).tokens());
            quote!(&[#(#arities),*])
        };
        let (operands, results, regions) = (arities(&self.operands), arities(&self.results), arities(&self.regions));
        let checks = self.attributes.iter().map(|Part { key, constraint, .. }| {
            let value = Kind::of(*constraint).value;
            match Absence::of(*constraint) {
                Absence::Malformed => quote!(typed::required::<#value>(self.0, #key)?;),
                _ => quote!(typed::optional::<#value>(self.0, #key)?;),
            }
        });
        let (accessors, builder) = (self.accessors(), self.builder());
        let options = self.attributes.iter().filter_map(draft_option);
        quote! {
            view! { #[doc = #doc] #name, #full_name }

            impl #name {
                /// Its name, with the dialect.
                pub const NAME: &'static str = #full_name;
                const LAYOUT: Layout = Layout { operands: #operands, results: #results, regions: #regions };

                #(#accessors)*
                #builder

                /// Says what is wrong, unless every getter can be used.
                pub fn check(self) -> Reading {
                    Self::LAYOUT.check(self.0)?;
                    #(#checks)*
                    Ok(())
                }
            }

            impl Draft<'_, #name> { #(#options)* }
        }
    }
}

/// Whether the parts up to `position` are one value each, so that the part's position is also its value's.
fn is_fixed(parts: &[Part], position: usize) -> bool {
    parts[..=position].iter().all(|part| Arity::of(part.constraint) == Arity::One)
}

/// A getter of the values at `positions`, where `get` is the method of `Op` that gives one.
fn values_getter(part: &Part, positions: TokenStream, get: TokenStream, doc: String) -> TokenStream {
    let name = identifier(&part.name);
    let (ty, body) = match Arity::of(part.constraint) {
        Arity::One => (quote!(Value), quote!(self.0.#get(#positions.start))),
        Arity::Optional => (quote!(Option<Value>), quote!(#positions.next().map(|position| self.0.#get(position)))),
        Arity::Many => (quote!(Vec<Value>), quote!(#positions.map(|position| self.0.#get(position)).collect())),
    };
    quote!(#[doc = #doc] pub fn #name(self) -> #ty { #body })
}

fn operand_accessors(operands: &[Part], position: usize) -> TokenStream {
    let part = &operands[position];
    let positions = if is_fixed(operands, position) {
        quote!((#position..#position + 1))
    } else {
        quote!(Self::LAYOUT.operand_positions(self.0, #position))
    };
    let getter = values_getter(part, positions.clone(), quote!(operand), format!(" The operand `{}`.", part.name));
    let (setter, doc) = (format_ident!("set_{}", part.name), format!(" Changes the operand `{}`.", part.name));
    let setter = (Arity::of(part.constraint) == Arity::One).then(
        || quote!(#[doc = #doc] pub fn #setter(self, value: Value) { self.0.set_operand(#positions.start, value) }),
    );
    quote!(#getter #setter)
}

fn result_getter(results: &[Part], position: usize) -> TokenStream {
    let part = &results[position];
    let positions = match results {
        _ if is_fixed(results, position) => quote!((#position..#position + 1)),
        [_] => quote!((0..self.0.result_count())),
        _ => panic!("the result '{}' is one of several whose number is not fixed", part.key),
    };
    values_getter(part, positions, quote!(result), format!(" The result `{}`.", part.name))
}

fn region_getter(part: &Part, position: usize) -> TokenStream {
    let (name, doc) = (identifier(&part.name), format!(" The region `{}`.", part.name));
    // Upstream's regions that may lack a block, such as the `else` of `scf.if`.
    let may_be_empty = part.constraint.name() == "AnyRegion" || part.constraint.is_a("MaxSizedRegion");
    let (ty, body) = match Arity::of(part.constraint) {
        Arity::Many => (quote!(Vec<Block>), quote!(self.0.bodies_from(#position))),
        _ if may_be_empty => (quote!(Option<Block>), quote!(self.0.region(#position))),
        _ => (quote!(Block), quote!(self.0.body(#position))),
    };
    quote!(#[doc = #doc] pub fn #name(self) -> #ty { #body })
}

/// An expression for the attribute that stands for an argument named `value`, or `None` if its absence does.
fn stored_attribute(part: &Part) -> TokenStream {
    let write = Kind::of(part.constraint).write;
    match Absence::of(part.constraint) {
        Absence::False => quote!(value.then(|| #write)),
        Absence::Empty => quote!((!value.is_empty()).then(|| #write)),
        _ => quote!(Some(#write)),
    }
}

fn attribute_accessors(part: &Part) -> TokenStream {
    let (key, name, setter) = (part.key, identifier(&part.name), format_ident!("set_{}", part.name));
    let Kind { value, argument, .. } = Kind::of(part.constraint);
    let absence = Absence::of(part.constraint);
    let optional = quote!(typed::trusted(self.0, typed::optional(self.0, #key)));
    let (ty, body) = match &absence {
        Absence::Malformed => (value, quote!(typed::trusted(self.0, typed::required(self.0, #key)))),
        Absence::False | Absence::Empty => (value, quote!(#optional.unwrap_or_default())),
        Absence::Default(default) => (value, quote!(#optional.unwrap_or(#default))),
        Absence::None => (quote!(Option<#value>), optional),
    };
    let [get_doc, set_doc, remove_doc] =
        ["The", "Sets the", "Removes the"].map(|verb| format!(" {verb} attribute `{key}`."));
    let (stored, remover) = (stored_attribute(part), format_ident!("remove_{}", part.name));
    let remover = matches!(absence, Absence::None)
        .then(|| quote!(#[doc = #remove_doc] pub fn #remover(self) { self.0.remove_attr(#key) }));
    quote! {
        #[doc = #get_doc]
        pub fn #name(self) -> #ty { #body }
        #[doc = #set_doc]
        pub fn #setter(self, value: #argument) { typed::store(self.0, #key, #stored) }
        #remover
    }
}

/// The method with which a draft gets an attribute that the op may lack. An `Option` will do as its argument too.
fn draft_option(part: &Part) -> Option<TokenStream> {
    let (key, doc) = (part.key, format!(" Gives it the attribute `{}`.", part.key));
    // Every draft has a method `value` already.
    let name = identifier(if part.name == "value" { "with_value" } else { &part.name });
    let (Kind { argument, write, .. }, stored) = (Kind::of(part.constraint), stored_attribute(part));
    let is_borrowed = argument.to_string().starts_with('&');
    match Absence::of(part.constraint) {
        Absence::Malformed => None,
        Absence::None if !is_borrowed => Some(quote! {
            #[doc = #doc]
            pub fn #name(self, value: impl Into<Option<#argument>>) -> Self { self.with(#key, value.into().map(|value| #write)) }
        }),
        _ => Some(quote!(#[doc = #doc] pub fn #name(self, value: #argument) -> Self { self.with(#key, #stored) })),
    }
}

/// The views of the ops of one dialect, and `AnyOp`, which has a case for each.
pub fn views(ops: &[Record], is_ours: bool) -> TokenStream {
    let views = ops.iter().map(|&op| Definition::of(op).view(is_ours));
    let names: Vec<Ident> = ops.iter().map(|&op| view_name(op)).collect();
    let docs = ops.iter().map(|&op| format!(" `{}`.", full_name(op)));
    quote! {
        #(#views)*

        /// Any op of the dialect, to `match` on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum AnyOp { #(#[doc = #docs] #names(#names),)* }

        impl AnyOp {
            /// The view of `op`, if the dialect has one for its name.
            pub fn cast(op: Op) -> Option<AnyOp> {
                match op.name() { #(#names::NAME => Some(AnyOp::#names(#names(op))),)* _ => None }
            }

            /// Says what is wrong, unless every getter of the view can be used.
            pub fn check(self) -> Reading {
                match self { #(AnyOp::#names(view) => view.check(),)* }
            }
        }
    }
}

/// The view of each family, with those accessors whose code is the same for all of its members.
pub fn families(records: &Records) -> TokenStream {
    let family = |family: Record| {
        let (name, doc) = (identifier(family.name()), format!(" {}.", family.text("summary")));
        let members = family.records("members");
        let accessors: Vec<Vec<TokenStream>> = members.iter().map(|&op| Definition::of(op).accessors()).collect();
        let is_shared = |accessor: &&TokenStream| {
            let code = accessor.to_string();
            !code.contains("LAYOUT") && accessors.iter().all(|own| own.iter().any(|other| other.to_string() == code))
        };
        let shared = accessors[0].iter().filter(is_shared);
        let (views, full_names) = (members.iter().map(|&op| view_name(op)), members.iter().map(|&op| full_name(op)));
        quote! {
            view! { #[doc = #doc] #name, #(#full_names)|* }

            impl #name { #(#shared)* }

            #(impl From<#views> for #name { fn from(member: #views) -> Self { Self(member.0) } })*
        }
    };
    records.instances("Family").into_iter().map(family).collect()
}
