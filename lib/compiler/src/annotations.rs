//! What a source says about the arguments and results of its entry, beyond their types.

use std::collections::BTreeMap;

use metalx_dialect::Attr;
use metalx_dialect::ops::func::Func;

use crate::{Compiler, Result};

/// The attributes of one argument or result whose values are strings, such as `mhlo.memory_kind`.
pub type Annotations = BTreeMap<String, String>;

/// The [`Annotations`] of a function.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct AnnotatedSignature {
    /// One for each argument.
    pub arguments: Vec<Annotations>,
    /// One for each result.
    pub results: Vec<Annotations>,
}

impl Compiler<'_> {
    /// The annotations of the function that [`Compiler::compile`] would compile. The compiler itself ignores them.
    ///
    /// ```
    /// let source = r#"func.func @main(%x: tensor<i1>, %y: tensor<i1> {my.unit = "metres"}) { return }"#;
    /// let signature = metalx_compiler::Compiler::default().annotations(source)?;
    /// assert_eq!(signature.arguments[1]["my.unit"], "metres");
    /// # Ok::<(), metalx_compiler::Error>(())
    /// ```
    pub fn annotations(&self, source: impl AsRef<[u8]>) -> Result<AnnotatedSignature> {
        self.with_module(source.as_ref(), |module| {
            if !module.is_lowered()? {
                module.choose_entry(self.entry)?;
            }
            module.inspect(|module| {
                let signature = |main: Func| {
                    let (inputs, outputs) = main.function_type().signature();
                    AnnotatedSignature {
                        arguments: strings_of(main.arg_attrs(), inputs.len()),
                        results: strings_of(main.res_attrs(), outputs.len()),
                    }
                };
                let mut functions = module.body(0).ops().into_iter().filter_map(Func::cast);
                Ok(functions.find(|function| function.sym_name() == "main").map(signature).unwrap_or_default())
            })
        })
    }
}

/// The strings in each of `count` dictionaries. MLIR leaves the list out when all are empty.
fn strings_of(dictionaries: Option<Vec<Attr>>, count: usize) -> Vec<Annotations> {
    let strings = |dictionary: Attr| {
        let entries = dictionary.entries().into_iter();
        entries.filter_map(|(name, value)| Some((name, value.as_str()?))).collect()
    };
    let mut all: Vec<Annotations> = dictionaries.into_iter().flatten().map(strings).collect();
    all.resize_with(count, Annotations::new);
    all
}
