//! Cuts a program's source into the texts that Metal compiles.
//!
//! Metal compiles a library as one job, and caches it by its text. So a large program gets several, and none has
//! comments: those name the user's source lines, and moving a line of Python must not cost a compilation. Kernels
//! with tensor ops get libraries of their own, so that all others keep the language that every macOS has.

use std::collections::HashMap;

use metalx_program::Kernel;

use super::lexer::without_comments;
use super::{TENSOR_HEADERS, Unit, UserUnit};
use crate::Result;

/// The kernels' text at which a library is closed: about 2,500 lines. Each library costs a parse of Metal's headers.
/// It does not depend on the number of cores, so that a program has the same libraries on every run.
const LIBRARY_BYTES: usize = 100_000;

/// A source with some of a program's kernels, and all else that the program declares.
pub struct Library {
    pub source: String,
    /// The positions of its kernels in the program's list.
    pub kernels: Vec<usize>,
}

impl Library {
    /// Whether it needs version 4.0 of the language.
    pub fn has_tensor_ops(&self) -> bool {
        self.source.lines().any(includes_tensors)
    }
}

fn includes_tensors(line: &str) -> bool {
    line.strip_prefix("#include ").is_some_and(|header| TENSOR_HEADERS.contains(&header))
}

/// Libraries that hold `kernels` between them.
pub fn libraries(source: &str, kernels: &[Kernel]) -> Result<Vec<Library>> {
    // A user's kernel stays as it is, since errors must point at its lines.
    if UserUnit::read(source).is_some() {
        return Ok(vec![Library { source: source.to_owned(), kernels: (0..kernels.len()).collect() }]);
    }
    let source = without_comments(source);
    let lines = source.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let source: String = lines.flat_map(|line| [line, "\n"]).collect();

    // Nothing can call a kernel, so it may move after everything else.
    let unit = Unit::parse(&source)?;
    let (mut shared, mut texts, mut copied) = (String::new(), HashMap::new(), 0);
    for function in unit.functions.iter().filter(|function| function.is_kernel) {
        let (start, end) = (unit.tokens[function.start].start, unit.tokens[function.body.end].end());
        shared += source[copied..start].trim_start_matches('\n');
        texts.insert(function.name, &source[start..end]);
        copied = end;
    }
    shared += &source[copied..];

    // If a kernel is missing, Metal says so.
    let text = |position: usize| (position, texts.get(&*kernels[position].name).copied().unwrap_or_default());
    let has_tensor_ops = |text: &str| text.contains("mpp::");
    let (with, without): (Vec<_>, Vec<_>) =
        (0..kernels.len()).map(text).partition(|(_, text)| has_tensor_ops(text) || has_tensor_ops(&shared));
    let plain: String = shared.split_inclusive('\n').filter(|line| !includes_tensors(line.trim_end())).collect();
    Ok(fill(&plain, without).into_iter().chain(fill(&shared, with)).collect())
}

/// Libraries that each start with `shared`, for the positions and texts of some kernels.
fn fill(shared: &str, kernels: Vec<(usize, &str)>) -> Vec<Library> {
    // Repeating what is shared must not more than double the text.
    let full = shared.len() + LIBRARY_BYTES.max(shared.len());
    let mut libraries: Vec<Library> = Vec::new();
    for (position, text) in kernels {
        if libraries.last().is_none_or(|last| last.source.len() >= full) {
            libraries.push(Library { source: shared.to_owned(), kernels: Vec::new() });
        }
        let library = libraries.last_mut().expect("there is one with room");
        library.source.extend([text, "\n"]);
        library.kernels.push(position);
    }
    libraries
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Device;
    use crate::devices::cpu::{Cpu, Mode};

    /// Five kernels of 60 KB each, with `comment` before and within each.
    fn program(comment: &str) -> (String, Vec<Kernel>) {
        let mut source = "#include <metal_stdlib>\nuint twice(uint x) { return 2u * x; }\n".to_string();
        let kernels: Vec<_> = (0..5)
            .map(|n| Kernel { name: format!("k{n}"), threads: 1, writes: vec![true], ..Kernel::default() })
            .collect();
        for Kernel { name, .. } in &kernels {
            let padding = " ".repeat(60_000);
            source += &format!(
                "struct {name}_pair {{ uint a, b; }};\n{comment}\n[[max_total_threads_per_threadgroup(1)]]\n\
                 kernel void {name}(device uint* out [[buffer(0)]]) {{ {comment}\n#pragma unroll\n\
                 for (uint i = 0u; i < 2u; ++i) {padding} out[i] = twice(sizeof({name}_pair));\n}}\n"
            );
        }
        (source, kernels)
    }

    #[test]
    fn each_library_compiles_alone_and_has_only_its_own_kernels() {
        let ((source, kernels), cpu) = (program("// model.py:12"), Cpu::open(Mode::Plain).unwrap());
        let libraries = libraries(&source, &kernels).unwrap();
        assert_eq!(libraries.iter().map(|library| library.kernels.len()).collect::<Vec<_>>(), [2, 2, 1]);
        for Library { source, kernels: positions } in libraries {
            let kernels: Vec<_> = positions.iter().map(|&position| kernels[position].clone()).collect();
            assert_eq!(source.matches("kernel void").count(), kernels.len());
            assert_eq!(source.matches("#pragma unroll").count(), kernels.len());
            assert_eq!(cpu.compile(&source, &kernels).unwrap().len(), kernels.len());
        }
    }

    #[test]
    fn only_kernels_with_tensor_ops_get_their_headers() {
        let (source, kernels) = program("");
        let source =
            source.replacen("\n", &format!("\n#include {}\n#include {}\n", TENSOR_HEADERS[0], TENSOR_HEADERS[1]), 1);
        let libraries = libraries(&source.replace("sizeof(k1_pair)", "sizeof(mpp::x)"), &kernels).unwrap();
        let summary: Vec<_> =
            libraries.iter().map(|library| (&library.kernels[..], library.has_tensor_ops())).collect();
        assert_eq!(summary, [(&[0, 2][..], false), (&[3, 4], false), (&[1], true)]);
    }

    #[test]
    fn comments_do_not_change_the_texts() {
        let texts = |comment| {
            let (source, kernels) = program(comment);
            libraries(&source, &kernels).unwrap().into_iter().map(|library| library.source).collect::<Vec<_>>()
        };
        assert!(texts("// model.py:12") == texts("// model.py:13\n  // other.py:1"));
    }
}
