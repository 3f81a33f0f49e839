//! What a source says about the arguments and results of its entry, beyond their types.

use std::collections::BTreeMap;

use metalx_dialect::{Attr, Op};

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
                let is_main = |op: &Op| op.is("func.func") && op.string("sym_name") == "main";
                let signature = |main: Op| AnnotatedSignature {
                    arguments: strings_of(main.attr("arg_attrs"), main.body(0).arguments().len()),
                    results: strings_of(main.attr("res_attrs"), main.body(0).yielded().len()),
                };
                Ok(module.body(0).ops().into_iter().find(is_main).map(signature).unwrap_or_default())
            })
        })
    }
}

/// The strings in each of `count` dictionaries. MLIR leaves the list out when all are empty.
fn strings_of(dictionaries: Option<Attr>, count: usize) -> Vec<Annotations> {
    let strings = |dictionary: Attr| {
        let entries = dictionary.entries().into_iter();
        entries.filter_map(|(name, value)| Some((name.to_string(), value.as_str()?.to_string()))).collect()
    };
    let mut all: Vec<Annotations> = dictionaries.and_then(Attr::as_array).into_iter().flatten().map(strings).collect();
    all.resize_with(count, Annotations::new);
    all
}
