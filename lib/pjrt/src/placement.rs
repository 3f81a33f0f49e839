//! Where a module asks for its arguments and results to lie: in which kind of memory, and in which layout.

use metalx_compiler::{Annotations, Compiler};
use metalx_program::{Program, TensorType};

use crate::error::{Code, Error, Result};
use crate::memory::Kind;

const MEMORY_KIND: &str = "mhlo.memory_kind";
const LAYOUT: &str = "mhlo.layout_mode";

/// The kind of memory of each argument and each result of a program.
#[derive(PartialEq)]
pub struct Placement {
    pub arguments: Vec<Kind>,
    pub results: Vec<Kind>,
}

impl Placement {
    pub fn on_device(program: &Program) -> Placement {
        Placement {
            arguments: vec![Kind::Device; program.arguments.len()],
            results: vec![Kind::Device; program.results.len()],
        }
    }

    /// What `source`, which compiled to `program`, asks for. A layout that buffers cannot have is refused.
    pub fn read(source: &[u8], program: &Program) -> Result<Placement> {
        // Most modules ask for nothing, and are spared a second reading. Bytecode holds its strings as they are.
        let words = [LAYOUT, Kind::PinnedHost.name(), Kind::UnpinnedHost.name()];
        if words.iter().all(|word| memchr::memmem::find(source, word.as_bytes()).is_none()) {
            return Ok(Placement::on_device(program));
        }
        let signature = Compiler::default().annotations(source).map_err(Error::invalid)?;
        let arguments = program.arguments.iter().map(|argument| &argument.ty);
        let results = program.results.iter().map(|result| &result.ty);
        Ok(Placement {
            arguments: place_all("argument", &signature.arguments, arguments)?,
            results: place_all("result", &signature.results, results)?,
        })
    }
}

fn place_all<'a>(
    role: &str,
    annotations: &[Annotations],
    types: impl ExactSizeIterator<Item = &'a TensorType>,
) -> Result<Vec<Kind>> {
    let refusal = |cause| Error::new(Code::Unimplemented, format!("metalx: {cause}"));
    // A tuple becomes one tensor for each of its elements, so positions no longer match.
    if annotations.len() != types.len() {
        if annotations.iter().any(|each| each.contains_key(LAYOUT) || each.contains_key(MEMORY_KIND)) {
            return Err(refusal(format!("a layout or a memory kind cannot be kept where some {role} is a tuple")));
        }
        return Ok(vec![Kind::Device; types.len()]);
    }
    let placed = annotations.iter().zip(types).enumerate().map(|(position, (annotations, ty))| {
        place(annotations, ty).map_err(|cause| refusal(format!("{role} {position}, a {ty}, {cause}")))
    });
    placed.collect()
}

fn place(annotations: &Annotations, ty: &TensorType) -> Result<Kind, String> {
    // XLA lists the axes from minor to major.
    let axes: Vec<String> = (0..ty.shape.len()).rev().map(|axis| axis.to_string()).collect();
    let row_major = format!("{{{}}}", axes.join(","));
    if let Some(layout) = annotations.get(LAYOUT)
        && !["default", "auto", &row_major].contains(&layout.as_str())
    {
        return Err(format!("asks for the layout {layout}, and every buffer is row-major, {row_major}"));
    }
    let Some(name) = annotations.get(MEMORY_KIND) else { return Ok(Kind::Device) };
    Kind::named(name).ok_or_else(|| format!("asks for the unknown memory kind {name:?}"))
}
